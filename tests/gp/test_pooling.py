"""What series learn from each other, against panels whose truth is known."""

import dataclasses

import numpy as np
import pytest

import sparsecli
from sparsecli.gp.calibration import shock_variance
from sparsecli.gp.factors import learn_factors
from sparsecli.gp.series import ForecastSettings, Series
from sparsecli.gp.trials import Trial, hold_out

MONTHLY = ForecastSettings(12, calendar_periods=(12.0,))
SHAPES = np.tile(np.random.default_rng(1).normal(size=(3, 12)), 10)


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def errors(values, horizon, **options):
    """The mean absolute error of the last steps, pooled and alone."""
    results = (
        sparsecli.forecast(values[:, :-horizon], horizon=horizon, pool=p, **options)
        for p in ("auto", "never")
    )
    return [np.abs(result["forecast"] - values[:, -horizon:]).mean() for result in results]


@pytest.mark.parametrize("rank", [0, 1, 3])
def test_the_evidence_picks_the_number_of_factors(rank):
    loadings = np.random.default_rng(2).normal(size=(40, rank))
    values = 100 + 4 * loadings @ SHAPES[:rank, :60] + 2 * noise(40, 60)
    factors = learn_factors([Series(row) for row in values], MONTHLY)
    assert (len(factors.typical) if factors else 0) == rank


def test_a_common_shock_is_no_shape():
    values = 100 + 10 * np.random.default_rng(3).normal(size=96) + noise(30, 96)
    assert learn_factors([Series(row) for row in values], MONTHLY) is None


@pytest.mark.parametrize("level", [0, 100], ids=["added", "factors"])
def test_a_season_that_noise_hides_in_each_series_is_found_in_all(level):
    truth = level + 5 * SHAPES[0, :52]
    values = truth + 10 * noise(100, 52)
    pooled, alone = (sparsecli.forecast(values[:, :40], period=12, pool=pool) for pool in ("auto", "never"))
    assert (
        np.abs(pooled["forecast"] - truth[40:]).mean() < 0.75 * np.abs(alone["forecast"] - truth[40:]).mean()
    )
    parts = [pooled[f"components/{name}"] for name in ("trend", "spectral", "transient", "events")]
    total = np.sum(parts, axis=0) + pooled["components/season"].sum(axis=1)
    np.testing.assert_allclose(total.reshape(100, -1)[:, 40:], pooled["forecast"], atol=1e-6)
    assert (
        0.7
        < ((pooled["lower"][..., 0] <= values[:, 40:]) & (values[:, 40:] <= pooled["upper"][..., 0])).mean()
        < 0.9
    )


def test_levels_that_never_move_teach_each_other_so():
    pooled, alone = errors(100 + noise(150, 50), 20, period=1)
    # The best that any forecast can do is √(2/π).
    assert pooled - 0.8 < 0.7 * (alone - 0.8)


def test_unrelated_series_lose_nothing():
    random = np.random.default_rng(4)
    seasons = np.tile(random.normal(size=(80, 12)), 6) * random.uniform(0, 5, (80, 1))
    walks = random.normal(size=(80, 72)).cumsum(axis=1) * random.uniform(0, 2, (80, 1))
    pooled, alone = errors(100 + seasons + walks + noise(80, 72), 12, period=12)
    assert pooled <= 1.005 * alone


def test_never_pooling_is_forecasting_each_series_alone():
    values = 100 + 5 * SHAPES[0, :40] + 10 * noise(30, 40)
    together = sparsecli.forecast(values, period=12, pool="never")
    np.testing.assert_array_equal(together["upper"][7], sparsecli.forecast(values[7], period=12)["upper"][0])


@pytest.mark.parametrize("factor", [0.4, 1, 2.5])
def test_widths_move_towards_the_errors_and_no_further(factor):
    held_out = hold_out([Series(row) for row in 100 + noise(150, 80).cumsum(axis=1)], 8, 1000)
    trial = Trial.of(held_out, ForecastSettings(8, periods=()), map)
    medians = np.array([forecast.steps.median for forecast in trial.forecasts])
    # Only the later steps' errors change.
    scaled = medians + (trial.actual - medians) * factor ** np.linspace(0, 1, 8) ** 0.5
    widths = dataclasses.replace(trial, actual=scaled).widths(12)
    if factor == 1:
        assert widths is None or np.abs(widths - 1).max() < 0.05
    else:
        assert 0.3 < np.log(widths[7]) / np.log(factor) < 1
        assert abs(np.log(widths[0])) < 0.1
        assert (widths[7:] == widths[7]).all()


def test_shocks_that_keep_coming_widen_the_intervals_and_an_accident_does_not():
    steps = np.arange(1.0, 4)
    assert not shock_variance(np.array([1e6]), np.array([5.0, 9]), 100, steps).any()
    calm = noise(400)
    shocked = calm + 20 * (np.arange(400) % 37 == 5)
    widths = [
        np.ptp([(r := sparsecli.forecast(v, period=1, level=95))["lower"][0, 0], r["upper"][0, 0]])
        for v in (calm, shocked)
    ]
    assert 2 < widths[1] / widths[0] < 4  # The standard deviation of all values is 3.4.


def test_a_peak_that_keeps_its_week_is_not_smeared():
    weeks = np.arange(130)
    values = (
        100
        + 60 * (weeks % 52 == 20)
        + 15 * np.tile(noise(52), 3)[:130]
        + np.random.default_rng(5).normal(size=130)
    )
    forecast = sparsecli.forecast(values[:117], horizon=13, period=365.25 / 7)["forecast"][0]
    # Years of exactly 52.18 weeks mix neighbouring weeks, whose pattern has a standard deviation of 15.
    assert np.abs(forecast - values[117:]).mean() < 15 / 3


def test_three_quiet_days_after_two_steady_years_are_no_new_level():
    values = 100 + 10 * np.resize(SHAPES[1, :7], 700) + noise(700)
    values[-3:] -= 50
    assert "shift" not in sparsecli.forecast(values, period=7).datasets.get("anomalies/kind", [])
