"""Targets of classes, and columns of dates and of many categories, as the command takes them."""

import numpy as np
import pandas as pd
import pytest

import sparsecli


@pytest.fixture
def regress(cli):
    def run(table, *flags, new=None):
        table.to_csv("t.csv", index=False)
        if new is not None:
            new.to_csv("new.csv", index=False)
            flags += ("--predict", "new.csv")
        finished = cli("regress", "t.csv", "-o", "r.h5", *flags)
        assert finished.code == 0, finished.err
        return sparsecli.load("r.h5"), " ".join(finished.err.split())

    return run


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def daily(days=900):
    dates, steps = pd.date_range("2021-03-01", periods=days), np.arange(days)
    truth = (
        steps / 100 + 2 * np.sin(2 * np.pi * dates.dayofyear / 365.25) + 3 * (dates.day_name() == "Friday")
    )
    table = pd.DataFrame({"day": dates, "u": noise(days, 1), "y": truth + noise(days, 1) + 0.3 * noise(days)})
    return table, np.asarray(truth + noise(days, 1))


def test_any_two_numbers_are_classes_and_more_only_when_asked(regress):
    x = noise(150)
    two = pd.DataFrame({"x": x, "y": np.where(x + noise(150, 1) > 0, 10, 2)})
    result, _ = regress(two, "--method", "ard")
    assert result["class"].tolist() == ["2", "10"]
    np.testing.assert_array_equal(result["probability"][:, 1], result["prediction"])
    assert result["coefficient"][0] > 0
    three = two.assign(y=np.digitize(x + noise(150, 1) / 2, [-0.5, 0.5]))
    for table, flags in (two, ("--task", "regress")), (two, ("--likelihood", "gaussian")), (three, ()):
        assert "class" not in regress(table, "--method", "ard", *flags)[0]
    assert regress(three, "--method", "ard", "--task", "classify")[0]["class"].tolist() == ["0", "1", "2"]


def test_named_classes_are_predicted_exported_and_drawn(regress, draft_plots):
    x = noise((150, 2))
    labels = np.array(["low", "mid", "high"])[np.digitize(x[:, 0] + x[:, 1] / 4, [-0.5, 0.5])]
    table, flags = pd.DataFrame({"x": x[:, 0], "y": labels}), ("--method", "ard", "-o", "r.csv")
    result, _ = regress(table, *flags, "--plot", "p.png", new=pd.DataFrame({"x": [-2, 0, 2]}))
    exported = pd.read_csv("r.csv")
    assert exported["prediction"].tolist() == ["low", "mid", "high"]
    assert list(exported)[-3:] == ["probability_high", "probability_low", "probability_mid"]
    np.testing.assert_allclose(exported.iloc[:, -3:], result["probability"])
    regress(table, *flags)
    slopes = pd.read_csv("r.csv", index_col=["feature", "class"])["coefficient"]["x"]
    assert slopes["low"] < slopes["mid"] < slopes["high"]


def test_dates_give_a_trend_and_a_calendar_in_any_spelling(regress):
    table, truth = daily()
    new = table[800:].assign(day=table["day"].dt.strftime("%d.%m.%Y"))
    result, summary = regress(table[:800], "--method", "ard", new=new)
    assert np.abs(result["prediction"] - truth[800:]).max() < 0.3
    effects = dict(zip(result["extended/feature"], result["extended/coefficient"], strict=True))
    assert effects["day: days since 2021-03-01"] == pytest.approx(0.01, rel=0.05)
    assert effects["day: weekday=Fri"] == pytest.approx(3, rel=0.05)
    assert result["feature"].tolist() == ["u"]
    assert "stretches of time, by day" in summary


def test_dates_alone_give_a_periodic_curve(regress, draft_plots):
    times = pd.date_range("2025-01-01", periods=200, freq="h")
    table = pd.DataFrame({"time": times, "y": 3 * np.exp(-((times.hour - 8) ** 2) / 8) + 0.2 * noise(200)})
    result, summary = regress(table, "--plot", "p.png", "-o", "r.csv")
    assert "periodic(time: time of day)" in summary
    assert result["curve_x"][0, result["curve_mean"][0].argmax()] == pytest.approx(8, abs=0.5)
    assert result["intercept"] == pytest.approx(table["y"].mean())


def test_the_time_between_two_dates_is_a_feature(regress):
    minutes = np.random.default_rng(0).integers(5, 60, 100)
    start = pd.Timestamp("2025-05-01") + pd.to_timedelta(np.arange(100) * 411, "min")
    table = pd.DataFrame(
        {"start": start, "end": start + pd.to_timedelta(minutes, "min"), "y": minutes / 2 + noise(100)}
    )
    result, _ = regress(table, "--method", "ard")
    effects = dict(zip(result["extended/feature"], result["extended/coefficient"], strict=True))
    assert effects["end: days after start"] == pytest.approx(24 * 60 / 2, rel=0.05)


def test_folds_in_time_are_not_flattered_by_neighbouring_rows(regress):
    walks = pd.DataFrame(noise((200, 21)).cumsum(axis=0)).add_prefix("w").rename(columns={"w0": "y"})
    dated = walks.assign(day=pd.date_range("2025-01-01", periods=200)).sample(frac=1, random_state=0)
    in_time, at_random = (regress(t, "--method", "ridge")[0].metrics["holdout_rmse"] for t in (dated, walks))
    assert in_time > 1.5 * at_random


def test_intervals_between_known_days_are_not_those_of_a_forecast(regress):
    walk = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=400), "u": noise(400, 1).cumsum()})
    walk["y"] = noise(400).cumsum() + noise(400, 2)
    between, later = (
        regress(walk[:380:2], "--method", "gp", new=new)[0] for new in (walk[1:380:2], walk[380:])
    )
    assert between.metrics["holdout_rmse"] < later.metrics["holdout_rmse"]
    np.testing.assert_array_equal(between["coefficient"], later["coefficient"])


def test_dates_that_cannot_be_used_warn_and_do_not_stop_the_fit(regress):
    table, _ = daily(60)
    _, summary = regress(table, "--method", "ard", new=table[["u"]])
    assert "lacks 'day', so the model does without it" in summary
    table["day"] = table["day"].astype(str).mask(table.index == 7, "2021-02-30")
    assert "line 9: '2021-02-30' is not a date" in regress(table, "--method", "ard")[1]


def test_many_categories_get_shrunken_effects_that_do_not_fit_noise(regress):
    codes, effects = np.random.default_rng(2).integers(0, 150, 900), noise(150, 3)
    table = pd.DataFrame({"shop": [f"s{code:03}" for code in codes], "u": noise(900, 1)})
    seen = np.unique(codes)
    new = pd.DataFrame({"shop": [*(f"s{code:03}" for code in seen), "other"], "u": 0.0})
    y = effects[codes] + noise(900)
    result, summary = regress(table.assign(y=y), "--method", "ard", new=new)
    means = pd.Series(y).groupby(codes).mean()
    for estimates in result["prediction"][:-1], result["category_effect"] + y.mean():
        assert np.mean((estimates - effects[seen]) ** 2) < np.mean((means - effects[seen]) ** 2)
    assert result["prediction"][-1] == pytest.approx(y.mean(), abs=0.2)
    assert "1 new category of shop" in summary
    assert result["feature"].tolist() == ["u"]
    assert (
        regress(table.assign(y=noise(900)), "--method", "ard")[0].metrics["holdout_rmse"]
        > 0.97 * noise(900).std()
    )


def test_an_idle_category_does_not_give_away_a_rows_class(regress):
    random = np.random.default_rng(5)
    shops, labels = random.integers(0, 80, 600), random.choice(["low", "middle", "high"], 600)
    table = pd.DataFrame({"shop": [f"s{code}" for code in shops], "u": noise(600, 1), "y": labels})
    result, _ = regress(table, "--method", "ridge")
    assert np.mean(result["held_out/prediction"] == result["held_out/target"]) < 0.4
