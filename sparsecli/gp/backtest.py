"""Scoring forecasts from earlier origins, beside the seasonal naive forecast."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.gp.series import Forecast, Series

# An origin needs this much history before it: so many points, and so many of the shortest season.
MIN_POINTS = 8
MIN_SEASONS = 2


@dataclass(frozen=True, eq=False)
class BacktestScores:
    """One series' mean errors over all origins and steps. They are NaN where nothing could be scored."""

    origins: int
    mae: float
    naive_mae: float
    mase: float
    naive_mase: float
    coverage: Floats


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
    series: Series, origins: Sequence[Series], forecasts: Sequence[Forecast], lag: int, levels: int
) -> BacktestScores:
    """Compare each forecast with what followed. MASE divides by the naive error before the origin."""
    errors, scales, hits = [], [], []
    for origin, forecast in zip(origins, forecasts, strict=True):
        past, horizon = origin.values, len(forecast.median)
        actual = series.values[len(past) : len(past) + horizon]
        known = ~np.isnan(actual + forecast.median)
        changes = np.abs(past[lag:] - past[:-lag])
        changes = changes[~np.isnan(changes)]
        errors.append(
            np.abs(np.array([forecast.median, seasonal_naive(past, horizon, lag)]) - actual)[:, known]
        )
        scales.append(np.full(known.sum(), changes.mean() if changes.any() else np.nan))
        hits.append(((forecast.lower <= actual[:, None]) & (actual[:, None] <= forecast.upper))[known])
    if not sum(map(len, scales)):
        return BacktestScores(0, np.nan, np.nan, np.nan, np.nan, np.full(levels, np.nan))
    error, scale = np.concatenate(errors, axis=1), np.concatenate(scales)
    scaled = (error / scale)[:, ~np.isnan(scale)]
    mae, naive_mae = error.mean(axis=1)
    mase, naive_mase = scaled.mean(axis=1) if scaled.size else (np.nan, np.nan)
    return BacktestScores(len(origins), mae, naive_mae, mase, naive_mase, np.concatenate(hits).mean(axis=0))
