"""`sparsecli forecast` with regressors as planners keep them, and with `--future`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

WEEKS = pd.date_range("2022-01-03", periods=112, freq="W-MON")
KINDS = np.append(np.random.default_rng(0).choice(3, 104, p=[0.75, 0.15, 0.1]), [0, 1, 2, 0, 0, 2, 1, 0])


def table_of(truth, **regressors):
    units = np.append((truth + np.random.default_rng(1).normal(0, 3, 112))[:104], [np.nan] * 8)
    return pd.DataFrame({"week": WEEKS, "units": units, **regressors})


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["", "1", "1"], [100, 250, 250]),
        (["", "yes", "yes"], [100, 250, 250]),
        (["", "10", "20"], [100, 150, 200]),
        (["none", "leaflet", "display"], [100, 180, 300]),
        (["", "leaflet", "display"], [100, 180, 300]),
        (["regular", "leaflet", "display"], [100, 180, 300]),
    ],
)
def test_promotions_as_marks_amounts_or_categories(forecast, cells, levels):
    truth = np.array(levels)[KINDS]
    result, summary = forecast(table_of(truth, promo=np.array(cells)[KINDS]), "--regressor", "promo")
    np.testing.assert_allclose(result["forecast"][0], truth[104:], rtol=0.05)
    assert "Skipped" not in summary


def test_a_blank_price_is_unknown_and_not_zero(forecast):
    price = np.random.default_rng(2).uniform(4, 6, 112)
    table = table_of(300 - 30 * price, price=np.where(np.arange(112) % 40 == 20, np.nan, price))
    result, summary = forecast(table, "--regressor", "price")
    np.testing.assert_allclose(result["forecast"][0], 300 - 30 * price[104:], atol=5)
    assert "Skipped 3 values where a regressor is blank" in summary


def test_load_rises_with_heat_and_with_cold(forecast):
    temperature = np.append(np.random.default_rng(2).uniform(0, 36, 104), np.linspace(2, 34, 8))
    truth = 200 + 5 * np.abs(temperature - 18)
    result, summary = forecast(table_of(truth, temperature=temperature), "--regressor", "temperature")
    np.testing.assert_allclose(result["forecast"][0], truth[104:], atol=8)
    assert "a curve in 'temperature'" in summary


def test_a_column_that_looks_like_a_regressor_is_forecast_with_a_warning(forecast):
    table = table_of(100 + 50 * (KINDS > 0), flyer=1 * (KINDS > 0))[:104]
    result, summary = forecast(table)
    assert result["series"].tolist() == ["units", "flyer"]
    assert "add --regressor flyer" in summary
    assert "--regressor" not in forecast(table, "--value", "units", "--value", "flyer")[1]


@pytest.fixture
def stores():
    table = table_of(np.array([100, 180, 300])[KINDS], promo=np.array(["", "leaflet", "display"])[KINDS])
    return pd.concat([table.assign(store="a"), table.assign(store="b")])


def test_the_future_in_a_file_is_the_future_in_the_last_rows(forecast, stores):
    expected, _ = forecast(stores, "--regressor", "promo")
    ahead = stores[stores["units"].isna()].drop(columns="units")
    for plan in (ahead[::-1], ahead[:8].drop(columns="store").rename(columns={"week": "date"})):
        plan.to_csv("plan.csv", index=False)
        result, _ = forecast(stores.dropna(), "--regressor", "promo", "--future", "plan.csv")
        np.testing.assert_allclose(result["forecast"], expected["forecast"], rtol=1e-9)


def test_a_series_own_row_beats_the_row_for_all(forecast, stores):
    Path("plan.csv").write_text(
        "week,store,promo\n2024-01-01,,leaflet\n2024-01-01,b,display\n2024-01-08,,tv\n"
    )
    result, summary = forecast(stores.dropna(), "--regressor", "promo", "--future", "plan.csv")
    np.testing.assert_allclose(result["forecast"], [[180, 100], [300, 100]], rtol=0.05)
    assert "was never 'tv' in the history" in summary


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ("week,deal\n2024-01-01,leaflet\n", "'promo'"),
        ("week,promo\n2023-01-02,leaflet\n", "no row of plan.csv is for a step after"),
        ("week,promo\n2024-01-01,leaflet\n2024-01-01,display\n", "lines 2, 3: different values"),
    ],
)
def test_a_wrong_plan_names_the_cause(forecast, stores, plan, message):
    Path("plan.csv").write_text(plan)
    assert message in forecast(stores.dropna(), "--regressor", "promo", "--future", "plan.csv", code=2)[1]
