"""`sparsecli forecast` on tables of related series: new items, hierarchies, and the panel's plot."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sparsecli
from sparsecli.plots.forecast import draw

MONTHS = pd.date_range("2021-01-01", periods=45, freq="MS")
NESTED = ("--hierarchy", "state/town", "--hierarchy", "kind")


def sales(rates, counts=False):
    """A long table from each id's expected values, which end with the last month."""
    random = np.random.default_rng(0)
    return pd.concat(
        pd.DataFrame(
            {
                "item": name,
                "month": MONTHS[-len(rate) :],
                "units": random.poisson(rate) if counts else rate * random.normal(1, 0.03, len(rate)),
            }
        )
        for name, rate in rates.items()
    )


def season(peak_month):
    return 1 + 2.0 * (MONTHS.month == peak_month)


def places(counts=False):
    towns = {"north": ["Aby", "Bury"], "south": ["Cork", "Dale", "Ely"]}
    names = [f"{state} {town} {kind}" for state in towns for town in towns[state] for kind in ("tea", "jam")]
    table = sales(
        {name: (n + 1) * (0.3 if counts else 50) * season(12) for n, name in enumerate(names)}, counts
    )
    table[["state", "town", "kind"]] = table.pop("item").str.split(expand=True).to_numpy()
    return table


def assert_coherent(result):
    sums, parts = result["hierarchy/sum_index"], result["hierarchy/part_index"]
    for name in ("mean", "total/mean", "samples"):
        added = np.zeros_like(result[name])
        np.add.at(added, sums, result[name][parts])
        np.testing.assert_allclose(added[sums], result[name][sums], rtol=1e-12, atol=1e-9)


@pytest.mark.parametrize("months", [2, 7])
def test_a_new_item_takes_the_season_of_the_nearest_ids(forecast, months):
    rates = {
        f"{kind}-{n}": 100 * n * season(peak)
        for kind, peak in (("toy", 12), ("coat", 10))
        for n in range(1, 6)
    }
    table = sales(rates | {"coat-new": np.full(months, 40), "toy-new": np.full(months, 70)})
    result, _ = forecast(table, "--horizon", 3)
    found = dict(zip(result["series"], result["forecast"], strict=True))
    np.testing.assert_allclose(
        [found["coat-new"], found["toy-new"]], [[120, 40, 40], [70, 70, 210]], rtol=0.15
    )
    alone, _ = forecast(table, "--horizon", 3, "--pool", "never")
    assert alone["forecast"][-1].max() < 80
    assert not alone["borrows"].any()


def test_a_new_slow_seller_borrows_too(forecast):
    rates = {f"part {n}": 4 * season(12) for n in range(30)} | {"part new": np.full(8, 3)}
    result, summary = forecast(sales(rates, counts=True), "--horizon", 3)
    assert (result["likelihood"][-1], "shared seasonal shape" in summary) == ("counts", True)
    assert 2.3 < result["mean"][-1, 2] / result["mean"][-1, 0] < 3.7


def test_a_new_shop_gets_an_event_that_it_never_saw():
    days = pd.date_range("2024-01-01", periods=240)
    fairs = days[[30, 95, 170, 236]]
    values = (100 + 10 * (days.dayofweek == 5))[:, None] * (1 + days.isin(fairs))[:, None] * np.ones(7)
    table = pd.DataFrame(values * np.random.default_rng(0).normal(1, 0.03, values.shape), days)[:233]
    table.iloc[:200, 0] = np.nan
    result = sparsecli.forecast(table, events=pd.DataFrame({"date": fairs, "name": "fair"}))
    np.testing.assert_allclose(result["forecast"][0], values[233:, 0], rtol=0.15)


@pytest.mark.parametrize("counts", [False, True])
def test_every_level_is_forecast_and_adds_up(forecast, counts):
    result, summary = forecast(places(counts), *NESTED, "--samples", 300, "-o", "out.csv")
    assert_coherent(result)
    assert "total (1), kind (2), state (2), state/kind (4), state/town (5)" in summary
    assert result["series"][9:12].tolist() == ["south/Ely/tea", "*/*/*", "*/*/jam"]
    assert result["mean"][10, 2] == pytest.approx(
        3 * 55 * (0.3 if counts else 50), rel=0.3 if counts else 0.03
    )
    assert (result["samples"] % 1 == 0).all() == counts
    assert result["samples"].min() >= 0
    inside = (result["lower"][:, None, :, 0] <= result["samples"]) & (
        result["samples"] <= result["upper"][:, None, :, 0]
    )
    assert 0.78 < inside[10].mean() < 0.9
    exported = pd.read_csv("out.csv")
    assert exported.columns[-2:].tolist() == ["mean", "hierarchy_level"]


def test_nested_ids_get_the_flags_suggested(forecast):
    assert "add --hierarchy state/town --hierarchy kind." in forecast(places())[1]
    assert "--hierarchy" not in forecast(places().drop(columns="state"))[1]


def test_ragged_parts_are_forecast_from_one_month_and_backtested(forecast):
    table = places()
    is_late = (table["town"] == "Aby") & (table["month"] > MONTHS[-3])
    is_new = (table["town"] == "Ely") & (table["month"] < MONTHS[-4])
    flags = "--hierarchy", "state", "--samples", 5, "--horizon", 3, "--backtest", 2, "--max", 1000
    result, summary = forecast(table[~is_late & ~is_new & (table["month"] != MONTHS[9])], *flags)
    assert_coherent(result)
    assert set(result["time"][:, 0]) == {"2024-10-01"}
    assert "'north/Aby/jam', 'north/Aby/tea' ended before the rest" in summary
    assert result["upper"][:10].max() == 1000 < result["forecast"][10, 0]
    assert result["backtest/origins"].tolist() == [2] * 8 + [1] * 2 + [2] * 3


def test_a_new_store_is_no_growth_of_the_total(forecast):
    table = sales({f"shop {n}": 100 * season(12) for n in range(3)} | {"new": np.full(4, 300)})
    result, _ = forecast(table, "--hierarchy", "item")
    np.testing.assert_allclose(result["mean"][-1], 600 * np.roll(season(12)[:12], 3), rtol=0.1)
    assert result["history/value"][-5] == pytest.approx(300, rel=0.1)


def test_a_sum_fails_with_its_part_and_the_others_add_up(forecast):
    table = places().assign(price=lambda rows: 1.0 + rows["month"].dt.month % 2)
    table.loc[table["month"] == MONTHS[-1], "units"] = np.nan
    table = table[(table["town"] != "Aby") | (table["month"] < MONTHS[-1])]
    result, summary = forecast(table, *NESTED, "--regressor", "price", "--samples", 5, code=3)
    status = dict(zip(result["series"], result["status"], strict=True))
    assert [status[name] for name in ("*/*/*", "north/*/*", "south/*/*")] == ["failed", "failed", "ok"]
    assert "'north/Aby/jam' has them for 0" in summary
    assert_coherent(result)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("town/state",), "as in state/town"),
        (("state/twon",), "no column 'twon'"),
        (("state", "--hierarchy", "state/town"), "'state' twice"),
        (("state", "--value", "state"), "two roles"),
    ],
)
def test_a_wrong_hierarchy_is_named(forecast, flags, message):
    assert message in forecast(places(), "--hierarchy", *flags, code=2)[1]


def test_workers_blocks_and_the_python_function_give_the_same_bits(forecast, monkeypatch):
    table = places().round(2)
    expected = sparsecli.forecast(table, hierarchy=["state/town", "kind"], samples=3)
    monkeypatch.setattr("sparsecli.gp.pieces._PIECE_WORK", 400)
    monkeypatch.setattr("sparsecli.jobs.forecast.read.BLOCK_SIZE", 2000)
    result, _ = forecast(table, *NESTED, "--samples", 3, "--workers", 2)
    for name in ("samples", "upper", "series"):
        np.testing.assert_array_equal(result[name], expected[name])


def test_a_backtest_learns_nothing_from_after_its_origin(forecast):
    table = sales({f"shop {n}": 100 * season(12) for n in range(12)} | {"new": np.full(16, 100)})
    is_late = table["month"] > MONTHS[-4]
    flags = "--horizon", 3, "--period", 12, "--backtest", 1
    biases = []
    for factor in (1, 5):
        changed = table.assign(
            units=table["units"].mask(is_late & (table["item"] != "shop 0"), factor * table["units"])
        )
        biases.append(forecast(changed, *flags)[0]["backtest/bias"][1:3])
    assert biases[0][0] == biases[1][0]
    assert biases[1][1] < biases[0][1] - 0.5


def test_the_plot_has_the_total_the_seasons_and_the_series_that_need_a_look(forecast):
    rates = {f"shop {n}": 100 * n * season(12) for n in range(1, 10)} | {"new": np.full(5, 30)}
    rates["closed"] = 50 * (MONTHS < "2024-01-01")
    result, _ = forecast(sales(rates, counts=True))
    figure = draw(result)
    titles = [axes.get_title() for axes in figure.axes]
    assert titles[:3] == [
        "total of 11 series, and the mean of its forecast",
        "shared seasons",
        "closed (discontinued)",
    ]
    np.testing.assert_allclose(figure.axes[0].lines[1].get_ydata(), result["mean"].sum(axis=0))
    assert "own seasons" in draw(forecast(places(), "--pool", "never")[0]).axes[1].get_title()


def test_a_plan_without_the_availability_column_is_said_to_mean_open(forecast):
    table = sales({"tea": 100 * season(12)}).assign(price=np.arange(45) % 3, open=1)
    Path("plan.csv").write_text("month,price\n2024-10-01,1\n")
    _, summary = forecast(table, "--regressor", "price", "--available", "open", "--future", "plan.csv")
    assert "plan.csv has no column 'open', so its steps count as available" in summary
