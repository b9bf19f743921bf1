"""Scoring forecasts from earlier origins, beside the seasonal naive forecast."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.gp.series import Forecast, ForecastSettings, Series, Summary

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
    """One series' errors, summed over origins and steps."""

    origins: int
    points: Floats
    """How many steps were scored, and how many of them have a scale for MASE."""
    errors: Floats
    """[2, 2]: absolute and scaled; of the forecast and of the naive forecast."""
    hits: Floats
    """For each level, the steps within its interval."""
    sums: Floats
    """[4, step]: the error, the absolute error, twice the pinball loss, and |y|."""

    @classmethod
    def empty(cls, settings: ForecastSettings) -> "BacktestScores":
        """Before the first origin."""
        return cls(
            0, np.zeros(2), np.zeros((2, 2)), np.zeros(len(settings.levels)), np.zeros((4, settings.horizon))
        )

    def __add__(self, other: "BacktestScores") -> "BacktestScores":
        return BacktestScores(
            *(getattr(self, f.name) + getattr(other, f.name) for f in dataclasses.fields(self))
        )

    def means(self) -> dict[str, Floats]:
        """Each score by its name. It is NaN where nothing could be scored."""
        points = np.where(self.points > 0, self.points, np.nan)
        errors = map(np.asarray, (self.errors / points[:, None]).ravel())
        return dict(zip(("mae", "naive_mae", "mase", "naive_mase"), errors, strict=True)) | {
            "coverage": self.hits / points[0]
        }


def relative_scores(sums: Floats) -> Floats:
    """The `RELATIVE_SCORES` along the first axis, from any total of `BacktestScores.sums`."""
    result: Floats = np.divide(sums[:3], sums[3], out=np.full_like(sums[:3], np.nan), where=sums[3] > 0)
    return result


def naive_lag(periods: tuple[float, ...]) -> int:
    """The season that the naive forecast repeats: the shortest, or 1 if there is none."""
    return round(min(periods, default=1))


def pinball_loss(steps: Summary, actual: Floats) -> Floats:
    """The mean over the deciles at each step, for a forecast whose last levels are the `DECILE_LEVELS`."""
    last = slice(-len(DECILE_LEVELS), None)
    excess = actual[:, None] - np.column_stack((steps.median, steps.lower[:, last], steps.upper[:, last]))
    result: Floats = np.maximum(_DECILES * excess, (_DECILES - 1) * excess).mean(axis=1)
    return result


def rolling_origins(series: Series, horizon: int, count: int, lag: int) -> list[int]:
    """Up to `count` earlier steps of the panel from which to forecast the series, the latest first.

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
    return [series.start + stop for stop in stops]


def seasonal_naive(values: Floats, horizon: int, lag: int) -> Floats:
    """For each future step, the latest value at its point of the season; failing that, the last value."""
    seasons = np.concatenate((np.full(-len(values) % lag, np.nan), values)).reshape(-1, lag)[::-1]
    latest = seasons[np.isnan(seasons).argmin(axis=0), np.arange(lag)]
    return np.resize(np.where(np.isnan(latest), values[~np.isnan(values)][-1], latest), horizon)


def score(
    series: Series, origin: int, forecast: Forecast, lag: int, settings: ForecastSettings
) -> BacktestScores:
    """Compare a forecast with what followed its origin. MASE divides by the naive error before the origin.

    The forecast has the levels of `settings`, and then the `DECILE_LEVELS`.
    """
    size, horizon, levels = max(0, origin - series.start), settings.horizon, len(settings.levels)
    mean, median, lower, upper = forecast.steps
    past, actual = series.values[:size], np.append(series.values[size:], np.full(horizon, np.nan))[:horizon]
    if not (known := ~np.isnan(actual + median)).any():
        return BacktestScores.empty(settings)
    changes = np.abs(past[lag:] - past[:-lag])
    changes = changes[~np.isnan(changes)]
    errors = np.abs(np.array([median, seasonal_naive(past, horizon, lag)]) - actual)[:, known].sum(axis=1)
    inverse_scale = 1 / changes.mean() if changes.any() else 0
    hits = ((lower <= actual[:, None]) & (actual[:, None] <= upper))[known, :levels].sum(axis=0)
    terms = [mean - actual, np.abs(median - actual), 2 * pinball_loss(forecast.steps, actual), np.abs(actual)]
    points = known.sum() * np.array([1.0, inverse_scale > 0])
    return BacktestScores(1, points, np.outer([1, inverse_scale], errors), hits, np.where(known, terms, 0))
