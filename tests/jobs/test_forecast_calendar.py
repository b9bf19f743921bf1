"""`sparsecli forecast` on what the calendar explains: peaks, holidays, events and clock changes."""

from pathlib import Path

import holidays
import numpy as np
import pandas as pd
import pytest

import sparsecli


def noisy(times, truth, horizon, std=1.0, name="day"):
    values = truth + np.random.default_rng(0).normal(0, std, len(times))
    return pd.DataFrame({name: times, "sales": values})[:-horizon]


def days_off(country, region=None, named=""):
    found = holidays.country_holidays(country, subdiv=region, years=range(2018, 2026))
    return pd.to_datetime([day for day, name in found.items() if named in name])


def around(dates, offsets):
    return pd.DatetimeIndex([date + pd.Timedelta(days=n) for date in pd.to_datetime(dates) for n in offsets])


@pytest.mark.parametrize(
    ("start", "is_peak", "name"),
    [
        ("2024-01-01", lambda days: days.day == 1, "day 1 of the month"),
        ("2024-01-01", lambda days: days.is_month_end, "the last day of the month"),
        ("2022-01-01", lambda days: (days.month == 11) & (days.day == 11), "11 November"),
    ],
)
def test_a_recurring_peak_is_an_effect_and_no_outlier(forecast, start, is_peak, name):
    days = pd.date_range(start, "2024-12-05")
    truth = 100 + 20 * (days.day_of_week == 6) + 300 * is_peak(days)
    result, summary = forecast(noisy(days, truth, 45, 3), "--horizon", 45)
    np.testing.assert_allclose(result["forecast"][0], truth[-45:], rtol=0.08)
    assert (f"calendar effects: {name}" in summary, result.metrics["outliers"]) == (True, 0)


@pytest.mark.parametrize(
    ("column", "weekday", "flags"),
    [
        ("week_starting", 0, ()),
        ("week_starting", -1, ()),
        ("week_ending", 6, ()),
        ("week", 6, ()),
        ("week", -1, ("--stamp", "start")),
    ],
)
def test_a_holiday_falls_into_its_own_week(forecast, column, weekday, flags):
    mondays = pd.date_range("2020-01-06", "2024-05-27", freq="W-MON")
    truth = 1000 - 400 * mondays.isin(around(days_off("DE", named="Ascension"), [-3]))
    table = noisy(mondays + pd.Timedelta(days=weekday), truth, 6, 10, column)
    result, _ = forecast(table, "--holidays", "DE", "--horizon", 6, *flags)
    np.testing.assert_allclose(result["forecast"][0], [1000, 1000, 600, 1000, 1000, 1000], rtol=0.05)


def test_a_country_whose_regions_keep_more_holidays_asks_for_the_region(forecast):
    days = pd.date_range("2023-01-01", "2024-04-02")
    truth = 100 - 60 * days.isin(days_off("GB", "ENG"))
    table = noisy(days, truth, 9)
    assert "Name the region: GB-ENG" in forecast(table, "--holidays", "GB")[1]
    result, summary = forecast(table, "--holidays", "GB-ENG", "--horizon", 9)
    np.testing.assert_allclose(result["forecast"][0], truth[-9:], atol=4)
    assert "warning" not in summary
    forecast(table[-30:], "--holidays", "DE-Augsburg")
    assert "Its regions are" in forecast(table, "--holidays", "GB-XX", code=2)[1]


def test_the_quiet_days_around_a_holiday_move_with_it(forecast):
    days, fridays = pd.date_range("2023-01-01", "2024-04-04"), days_off("US", "TX", "Good Friday")
    truth = 100 - 25 * days.isin(around(fridays, range(-4, 4))) - 25 * days.isin(fridays)
    result, _ = forecast(noisy(days, truth, 14, 2), "--holidays", "US-TX", "--horizon", 14)
    np.testing.assert_allclose(result["forecast"][0], truth[-14:], atol=6)


def test_an_hourly_holiday_is_learned_from_before_the_window(forecast, monkeypatch):
    monkeypatch.setattr("sparsecli.gp.continuous.USUAL_WINDOW", 700)
    hours = pd.date_range("2023-08-01", "2024-09-02 23:00", freq="h")
    is_off = (hours.day_of_week >= 5) | hours.normalize().isin(days_off("US", named="Labor"))
    truth = 130 + 470 * (hours.hour.isin((8, 17)) & ~is_off)
    result, summary = forecast(noisy(hours, truth, 24, 5), "--holidays", "US")
    assert "latest steps only" in summary
    np.testing.assert_allclose(result["forecast"][0], 130, rtol=0.2)
    assert result["upper"][0].max() < 300


def test_hourly_data_has_a_year(forecast, monkeypatch):
    monkeypatch.setattr("sparsecli.gp.continuous.USUAL_WINDOW", 700)
    hours = pd.date_range("2022-01-01", "2024-01-20", freq="h")
    year = np.cos(2 * np.pi * np.arange(len(hours)) / 8766)
    truth = (100 + 40 * year**3) * (1 + 0.2 * np.sin(2 * np.pi * hours.hour.to_numpy() / 24))
    result, _ = forecast(noisy(hours, truth, 1000), "--horizon", 1000)
    assert 8766 in result["period"][0]
    np.testing.assert_allclose(result["forecast"][0], truth[-1000:], rtol=0.05)


@pytest.mark.parametrize("end", ["2024-04-01", "2024-04-03", "2024-10-28"])
def test_a_daily_pattern_follows_the_clock(forecast, end):
    hours = pd.date_range(end=end, periods=500, freq="h", tz="Europe/Berlin")
    truth = 100 + 100 * (hours.hour == 8)
    result, _ = forecast(noisy(hours, truth, 48), "--timezone", "Europe/Berlin", "--horizon", 48)
    np.testing.assert_allclose(result["forecast"][0], truth[-48:], atol=5)


def test_a_pattern_that_kept_to_the_sun_does_not(forecast):
    hours = pd.date_range(end="2024-04-06", periods=500, freq="h", tz="Europe/Berlin")
    truth = 100 + 100 * (hours.tz_convert("UTC").hour == 11)
    result, summary = forecast(noisy(hours, truth, 24), "--timezone", "Europe/Berlin")
    np.testing.assert_allclose(result["forecast"][0], truth[-24:], atol=5)
    assert "follow the clock" not in summary


DAYS = pd.date_range("2024-01-01", periods=214)
FAIRS = ["2024-02-10", "2024-04-17", "2024-06-06", "2024-07-23"]
LIFT = 50 * DAYS.isin(around(FAIRS, range(-1, 3)))


@pytest.mark.parametrize(
    ("header", "window"),
    [("date,name,before,after", "1,2"), ("ds,holiday,lower_window,upper_window", "-1,2")],
)
def test_events_act_on_their_window_and_their_series(forecast, header, window):
    table = pd.concat(noisy(DAYS, 100 + LIFT * (store == "a"), 14).assign(store=store) for store in "ab")
    rows = [f"{date},fair,{window},a" for date in FAIRS] + ["2024-03-01,strike,0,0,c"]
    Path("events.csv").write_text("\n".join([f"{header},store", *rows]))
    result, summary = forecast(table, "--events", "events.csv", "--horizon", 14)
    np.testing.assert_allclose(result["forecast"][:] - 100, [LIFT[-14:], np.zeros(14)], atol=3)
    assert "names 'c', which no series has" in summary


def test_an_event_needs_a_past_under_its_name(forecast):
    def run(last_name):
        rows = [f"{date},Fête du vin" for date in FAIRS[:-1]] + [f"{FAIRS[-1]},{last_name}"]
        Path("events.csv").write_text("\n".join(["date,name", *rows]), encoding="utf-8")
        return forecast(noisy(DAYS, 100 + LIFT, 14), "--events", "events.csv", "--horizon", 14)

    result, summary = run("FE\u0302TE  du vin")
    np.testing.assert_allclose(result["forecast"][0], 100 + LIFT[-14:], atol=3)
    assert "warning" not in summary
    assert "'wine fair' has no date in the history" in run("wine fair")[1]


def test_the_evidence_finds_a_window_that_was_not_given():
    events = pd.DataFrame({"date": pd.to_datetime(FAIRS), "name": "fair"})
    result = sparsecli.forecast(noisy(DAYS, 100 + LIFT, 14), events=events, horizon=14)
    np.testing.assert_allclose(result["components/events"][-14:], LIFT[-14:], atol=3)


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ("name,place\nfair,town\n", "no column of times"),
        ("date,name,after\n2024-02-10,fair,-1\n", "line 2: 'after' must be a whole number"),
        ("from,to,name\n2024-02-10,2024-02-12,fair\n", "Keep one"),
        ("date,name\n01/02/2024,fair\n", "can be read as"),
    ],
)
def test_wrong_events_name_the_cause(forecast, events, message):
    Path("events.csv").write_text(events)
    assert message in forecast(noisy(DAYS, 100, 14), "--events", "events.csv", code=2)[1]
