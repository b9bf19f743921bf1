"""Scoring forecasts from earlier origins, beside the seasonal naive forecast."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.gp.series import Forecast, ForecastSettings, Series

# An origin needs this much history before it: so many points, and so many of the shortest season.
MIN_POINTS = 8
MIN_SEASONS = 2
# The intervals whose bounds, with the median, are the deciles that the quantile loss averages over.
DECILE_LEVELS = (20.0, 40.0, 60.0, 80.0)
_HALVES = np.array(DECILE_LEVELS) / 200
_DECILES = np.concatenate(([0.5], 0.5 - _HALVES, 0.5 + _HALVES))
RELATIVE_SCORES = ("bias", "wape", "quantile_loss")


@dataclass(frozen=True, eq=False)
class BacktestScores:
    """One series' mean errors over all origins and steps. They are NaN where nothing could be scored."""

    origins: int
    mae: float
    naive_mae: float
    mase: float
    naive_mase: float
    coverage: Floats
    sums: Floats
    """[4, step], over the origins: the error, the absolute error, twice the pinball loss, and |y|."""


def relative_scores(sums: Floats) -> Floats:
    """The `RELATIVE_SCORES` along the first axis, from any total of `BacktestScores.sums`."""
    result: Floats = np.divide(sums[:3], sums[3], out=np.full_like(sums[:3], np.nan), where=sums[3] > 0)
    return result


def naive_lag(periods: tuple[float, ...]) -> int:
    """The season that the naive forecast repeats: the shortest, or 1 if there is none."""
    return round(min(periods, default=1))


def rolling_origins(series: Series, horizon: int, count: int, lag: int) -> list[Series]:
    """The series as it stood at up to `count` earlier times, the latest first.

    They lie a horizon apart, or closer if the history is too short for that.
    """
    observed = np.flatnonzero(~np.isnan(series.values))
    if len(observed) <= MIN_POINTS:
        return []
    earliest = max(observed[MIN_POINTS - 1] + 1, MIN_SEASONS * lag)
    latest = len(series.values) - horizon
    spacing = int(np.clip((latest - earliest) // max(1, count - 1), 1, horizon))
    cuts = [cut for cut in range(latest, latest - count * spacing, -spacing) if cut >= earliest]
    stops = dict.fromkeys(int(observed[np.searchsorted(observed, cut) - 1]) + 1 for cut in cuts)
    return [series.between(0, stop) for stop in stops]


def seasonal_naive(values: Floats, horizon: int, lag: int) -> Floats:
    """For each future step, the latest value at its point of the season; failing that, the last value."""
    seasons = np.concatenate((np.full(-len(values) % lag, np.nan), values)).reshape(-1, lag)[::-1]
    latest = seasons[np.isnan(seasons).argmin(axis=0), np.arange(lag)]
    return np.resize(np.where(np.isnan(latest), values[-1], latest), horizon)


def score(
    series: Series,
    origins: Sequence[Series],
    forecasts: Sequence[Forecast],
    lag: int,
    settings: ForecastSettings,
) -> BacktestScores:
    """Compare each forecast with what followed. MASE divides by the naive error before the origin.

    The forecasts have the levels of `settings`, and then the `DECILE_LEVELS`.
    """
    errors, scales, hits = [], [], []
    levels, horizon, sums = len(settings.levels), settings.horizon, np.zeros((4, settings.horizon))
    for origin, forecast in zip(origins, forecasts, strict=True):
        past, (mean, median, lower, upper) = origin.values, forecast.steps
        actual = series.values[len(past) : len(past) + horizon]
        known = ~np.isnan(actual + median)
        changes = np.abs(past[lag:] - past[:-lag])
        changes = changes[~np.isnan(changes)]
        errors.append(np.abs(np.array([median, seasonal_naive(past, horizon, lag)]) - actual)[:, known])
        scales.append(np.full(known.sum(), changes.mean() if changes.any() else np.nan))
        hits.append(((lower <= actual[:, None]) & (actual[:, None] <= upper))[known, :levels])
        excess = actual[:, None] - np.column_stack((median, lower[:, levels:], upper[:, levels:]))
        pinball = np.maximum(_DECILES * excess, (_DECILES - 1) * excess).mean(axis=1)
        sums += np.where(known, [mean - actual, np.abs(median - actual), 2 * pinball, np.abs(actual)], 0)
    if not sum(map(len, scales)):
        return BacktestScores(0, np.nan, np.nan, np.nan, np.nan, np.full(levels, np.nan), sums)
    error, scale = np.concatenate(errors, axis=1), np.concatenate(scales)
    scaled = (error / scale)[:, ~np.isnan(scale)]
    mae, naive_mae = error.mean(axis=1)
    mase, naive_mase = scaled.mean(axis=1) if scaled.size else (np.nan, np.nan)
    return BacktestScores(
        len(origins), mae, naive_mae, mase, naive_mase, np.concatenate(hits).mean(axis=0), sums
    )
