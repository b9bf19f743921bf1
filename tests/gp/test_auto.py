"""The `auto` model on series whose future is known."""

import numpy as np
import pytest

from sparsecli.gp import auto
from sparsecli.gp.backtest import DECILE_LEVELS, relative_scores, rolling_origins, score, seasonal_naive
from sparsecli.gp.forecast import forecast_series
from sparsecli.gp.series import ForecastSettings, Series


def forecast(values, horizon=12, **settings):
    return forecast_series([Series(np.asarray(values, dtype=float))], ForecastSettings(horizon, **settings))[
        0
    ]


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def monthly(size):
    steps = np.arange(size)
    return 100 + 0.3 * steps + 10 * np.sin(2 * np.pi * steps / 12) + 4 * np.cos(2 * np.pi * steps / 4)


MONTHLY = {"calendar_periods": (12.0,)}


def test_a_clean_line_and_a_clean_season_are_continued():
    np.testing.assert_allclose(
        forecast(3 * np.arange(40.0) - 7).steps.median, 3 * np.arange(40, 52) - 7, rtol=1e-3
    )
    np.testing.assert_allclose(forecast(monthly(96)).steps.median, monthly(108)[96:], rtol=2e-3)


@pytest.mark.parametrize("size", [20, 500, 1600])
@pytest.mark.parametrize("power", [1, 2])
def test_long_series_without_noise_are_fitted(size, power):
    steps = np.arange(size + 12.0)
    for truth in (steps**power, steps % 7 + steps * (power - 1)):
        result = forecast(truth[:size], calendar_periods=(7.0, 365.25))
        assert result.explanation.status == "ok"
        assert np.abs(result.steps.median - truth[size:]).max() < 0.1 * np.ptp(truth)


def test_exponential_growth_is_continued():
    truth = 100 * np.exp(0.03 * np.arange(112))
    result = forecast(truth[:100] * (1 + 0.01 * noise(100)))
    np.testing.assert_allclose(result.steps.median, truth[100:], rtol=0.04)


@pytest.mark.parametrize("factor", [1e-9, 1e12, 1e-200, 1e200])
def test_the_unit_does_not_matter(factor):
    values = monthly(72) + noise(72)
    plain, scaled = forecast(values, **MONTHLY), forecast(values * factor, **MONTHLY)
    np.testing.assert_allclose(scaled.steps.median / factor, plain.steps.median, rtol=1e-6)
    np.testing.assert_allclose(scaled.steps.upper / factor, plain.steps.upper, rtol=1e-6)


@pytest.mark.parametrize("step", [0, 40, 94, 95])
@pytest.mark.parametrize("size", [-80, 60, 1e6])
def test_a_spike_is_discounted_and_listed(step, size):
    values = monthly(96) + noise(96)
    values[step] += size
    result = forecast(values, **MONTHLY)
    assert result.explanation.outliers.tolist() == [step]
    assert np.abs(result.steps.median - monthly(108)[96:]).max() < 3
    assert result.explanation.components.outliers[step] == pytest.approx(size, abs=5)


def test_a_spike_on_a_constant_is_discounted():
    values = np.full(50, 7.0)
    values[-1] = 100
    result = forecast(values)
    np.testing.assert_allclose(result.steps.median, 7)
    assert result.explanation.outliers.tolist() == [49]


@pytest.mark.parametrize(("value", "kind"), [(0, "stockouts"), (5, "outliers")])
def test_an_outage_is_discounted_as_a_whole(value, kind):
    values = monthly(96) + noise(96)
    values[50:54] = value
    found = forecast(values, **MONTHLY).explanation
    assert (getattr(found, kind).tolist(), found.shifts.tolist()) == ([50, 51, 52, 53], [])


@pytest.mark.parametrize("start", [48, 84, 92])
def test_a_lasting_shift_is_followed(start):
    truth = monthly(108) + 40 * (np.arange(108) >= start)
    result = forecast(truth[:96] + noise(96), **MONTHLY)
    assert (result.explanation.shifts.tolist(), result.explanation.outliers.tolist()) == ([start], [])
    assert np.abs(result.steps.median - truth[96:]).mean() < 3


def test_a_yearly_peak_is_no_outlier():
    truth = 100 + 80 * (np.arange(48) % 12 == 11)
    result = forecast(truth[:36] + noise(36), **MONTHLY)
    assert not len(result.explanation.outliers)
    np.testing.assert_allclose(result.steps.median, truth[36:], rtol=0.05)


def test_intermittent_sales_keep_their_mean_and_stay_non_negative():
    sales = np.random.default_rng(0).poisson(0.3, (40, 200))
    results = [forecast(one, calendar_periods=(7.0,)) for one in sales]
    assert min(result.steps.lower.min() for result in results) == 0
    assert np.sqrt(np.mean([(result.steps.mean - 0.3) ** 2 for result in results])) < 0.1
    assert forecast(sales[0], calendar_periods=(7.0,), allow_negative=True).steps.lower.min() < 0


def test_one_value_near_zero_does_not_blow_up_the_intervals():
    for values in ([5, 6, 1e-9, 7, 6, 5], [100, 1e-6, 120, 90]):
        assert forecast(values).steps.upper.max() < 30 * max(values)


@pytest.mark.parametrize("values", [[4.0], [4, 5], [4, 6, 5], [3.0] * 30, [0.0] * 30])
def test_short_and_constant_series_fall_back_on_their_last_value(values):
    result = forecast(values)
    assert result.explanation.status == "fallback"
    assert (result.steps.median == values[-1]).all()
    assert (result.steps.upper[:, 0] > result.steps.median).all() == (len(values) < 4)
    assert result.steps.upper.max() <= 5 * max(values)


@pytest.mark.parametrize(
    ("periods", "size"),
    [((7,), 120), ((12,), 100), ((17,), 200), ((52.18,), 260), ((24, 168), 900), ((), 150)],
)
def test_periods_are_found_without_a_calendar(periods, size):
    steps = np.arange(size)
    values = 50 + noise(size) + sum(4 * np.exp(np.sin(2 * np.pi * steps / period)) for period in periods)
    assert forecast(values).explanation.periods == pytest.approx(periods, rel=2e-3)


def test_a_calendar_season_that_the_data_lacks_is_dropped():
    values = 20 + 5 * np.sin(2 * np.pi * np.arange(600) / 24) + noise(600)
    assert forecast(values, calendar_periods=(24.0, 168.0)).explanation.periods == (24,)


def test_a_cycle_outside_the_calendar_earns_an_atom():
    truth = monthly(212) + 6 * np.sin(2 * np.pi * np.arange(212) / 7.3)
    result = forecast(truth[:200] + noise(200), **MONTHLY)
    assert result.explanation.cycles[0] == pytest.approx(7.3, rel=0.01)
    assert np.abs(result.steps.median - truth[200:]).mean() < 1.5


def test_components_add_up_to_the_forecast_and_fit_the_history():
    values = monthly(96) * (1 + 0.01 * noise(96))
    result = forecast(values, **MONTHLY)
    total = sum(np.atleast_2d(part).sum(axis=0) for part in result.explanation.components)
    np.testing.assert_allclose(total[96:], result.steps.median, rtol=1e-9)
    assert np.abs(total[:96] - monthly(96)).mean() < 1
    np.testing.assert_allclose(result.explanation.components.trend[:96], 100 + 0.3 * np.arange(96), atol=2.5)


def test_intervals_cover_simulated_futures():
    random = np.random.default_rng(0)
    paths = (
        monthly(132) + np.cumsum(random.normal(0, 0.5, (200, 132)), axis=1) + random.normal(size=(200, 132))
    )
    results = forecast_series([Series(path[:120]) for path in paths], ForecastSettings(12, **MONTHLY))
    hits = [
        (r.steps.lower <= p[120:, None]) & (p[120:, None] <= r.steps.upper)
        for r, p in zip(results, paths, strict=True)
    ]
    narrow, wide = np.mean(hits, axis=(0, 1))
    assert 0.72 < narrow < 0.86
    assert 0.92 < wide < 0.98


def test_a_long_series_is_fitted_on_its_latest_steps():
    values = np.tile([1.0, 5, 3, 9], 2000) + 0.1 * noise(8000)
    result = forecast(values, horizon=4, periods=(4.0,))
    assert result.explanation.first_modelled == 8000 - 4096
    np.testing.assert_allclose(result.steps.median, [1, 5, 3, 9], atol=0.1)


def test_a_series_that_cannot_be_fitted_harms_no_other(monkeypatch):
    original = auto.candidate_transforms

    def fail_on_thirteen(observed, *bounds):
        if len(observed) == 13:
            raise np.linalg.LinAlgError("singular")
        return original(observed, *bounds)

    monkeypatch.setattr(auto, "candidate_transforms", fail_on_thirteen)
    results = forecast_series(
        [Series(monthly(size)) for size in (30, 13, 40)], ForecastSettings(3, **MONTHLY)
    )
    assert [result.explanation.status for result in results] == ["ok", "failed", "ok"]


@pytest.mark.parametrize("kernel", ["auto", "gsm", "sm", "ss"])
def test_awkward_series_all_get_finite_ordered_intervals(kernel):
    random = np.random.default_rng(0)
    makers = [
        lambda n: random.normal(size=n),
        lambda n: random.standard_cauchy(n).cumsum(),
        lambda n: np.exp(3 * random.normal(size=n)),
        lambda n: random.poisson(0.1, n),
        lambda n: np.arange(n) ** 2,
        lambda n: np.arange(n) % 2,
        lambda n: 5 + (np.arange(n) > n / 2),
        lambda n: 1e9 + 1e-3 * random.normal(size=n),
        lambda n: 0.5 ** np.arange(n),
        lambda n: -np.abs(np.arange(n) - n / 3),
    ]
    series = []
    for size in (4, 5, 13, 30, 150) if kernel == "auto" else (4, 16):
        for make in makers:
            values = make(size).astype(float)
            holed = values.copy()
            holed[1:-1][random.random(size - 2) < 0.5] = np.nan
            series += [Series(values), Series(holed)]
    for result in forecast_series(series, ForecastSettings(6, kernel=kernel)):
        assert result.explanation.status != "failed", result.explanation.message
        ordered = np.column_stack((result.steps.lower[:, ::-1], result.steps.median, result.steps.upper))
        assert np.isfinite(ordered).all()
        assert (np.diff(ordered) >= 0).all()


def test_backtest_scores_by_hand():
    values = np.array([1.0, 2, 3, 5, 5, 6, 7, 9, 9, 10, 12, 20])
    assert seasonal_naive(np.array([1, 2, 3, np.nan, 5]), 3, 2).tolist() == [2, 5, 2]
    origins = rolling_origins(Series(values), horizon=2, count=5, lag=2)
    assert origins == [10, 9, 8]

    constant = forecast([11.0] * 9, horizon=2, levels=(80, 95, *DECILE_LEVELS))
    scores = score(Series(values), origins[0], constant, 2, ForecastSettings(2))
    means = scores.means()
    assert (means["mae"], means["naive_mae"]) == (5, 6.5)
    assert means["mase"] == pytest.approx(5 / (16 / 8))
    assert means["coverage"].tolist() == [0, 0]
    bias, wape, quantile_loss = relative_scores(scores.sums)
    np.testing.assert_allclose([-bias, wape, quantile_loss], [[1 / 12, 9 / 20]] * 3)
