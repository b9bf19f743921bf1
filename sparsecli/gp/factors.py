"""The seasonal shapes and effects of events that a panel's series share.

Their departures from their levels are a few factors plus noise, by probabilistic principal components
(Tipping and Bishop, JRSS B 61, 1999). The evidence picks the number, in its BIC form (Minka, NIPS 2000). A
factor has far less noise than a series, so its own Gaussian process finds seasons and effects that no series
shows alone.
"""

import collections
import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.gp.continuous import USUAL_WINDOW, series_periods
from sparsecli.gp.forecast import forecast_series
from sparsecli.gp.loadings import LoadingPrior, SharedShapes, departures, fit_loadings
from sparsecli.gp.periods import MIN_TURNS, usable_periods
from sparsecli.gp.series import ForecastSettings, Series
from sparsecli.gp.siblings import Siblings, learn_siblings

MIN_SERIES = 3
# Each factor costs a fit, so there is at most one for so many series.
SERIES_PER_FACTOR = 4
MAX_FACTORS = 6
# Shapes are factors on the level if this share of the series is never negative. Otherwise they are added.
NEVER_NEGATIVE_SHARE = 0.8
# A factor that repeats in less than this share of its variance is a common shock, which cannot be forecast.
MIN_REPEATING_SHARE = 0.2
# With events, a level is the mean of about this long, so that an event does not lift the level around it.
EVENT_WINDOW_YEARS = 0.2
# Rounds that fill the gaps and weigh each series by its noise.
_ROUNDS = 3
# No series counts as having less noise than this share of its variance, or it would be a factor by itself.
_MIN_NOISE_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Factors:
    """The shapes from step `start` of the table on, and the loadings that siblings have."""

    shapes: SharedShapes
    start: int
    siblings: Siblings
    typical: Floats
    """The root mean square of each factor's loadings."""

    def typical_shapes(self) -> Floats:
        """[factor, step]"""
        result: Floats = self.typical[:, None] * self.shapes.paths.sum(axis=0)
        return result

    def lend(self, series: Series, horizon: int) -> Series:
        """The series with the shapes over its own steps, if they suit it."""
        if not len(series.values) or not _suits(series, are_factors=self.shapes.are_factors):
            return series
        steps = series.start - self.start + np.arange(len(series.values) + series.lead + horizon)
        # Steps outside the shapes take those of whole seasons later or earlier.
        period, last = self.shapes.period, self.shapes.paths.shape[-1] - 1
        turns = np.ceil(np.maximum(-steps, 0) / period) - np.ceil(np.maximum(steps - last, 0) / period)
        shapes = self.shapes.at(np.clip(steps + np.rint(turns * period).astype(np.intp), 0, last))
        return dataclasses.replace(series, shapes=shapes, loadings=self.siblings.prior(series.ids))


def panel_periods(longest: Series, settings: ForecastSettings) -> tuple[float, ...]:
    """The seasons that the panel's longest series can show."""
    return usable_periods(series_periods(longest, settings), min(len(longest.values), USUAL_WINDOW))


def learn_factors(series: Sequence[Series], settings: ForecastSettings) -> Factors | None:
    """Over the steps of the longest series and its horizon. None if the series share nothing that repeats."""
    never_negative = sum(_suits(one, are_factors=True) for one in series)
    are_factors = never_negative >= NEVER_NEGATIVE_SHARE * len(series)
    if len(series := [one for one in series if _suits(one, are_factors=are_factors)]) < MIN_SERIES:
        return None
    longest = max(series, key=lambda one: len(one.values))
    size = min(len(longest.values), USUAL_WINDOW)
    longest = longest.between(len(longest.values) - size, len(longest.values))
    if not (periods := panel_periods(longest, settings)):
        return None
    period = max(periods)
    rows = np.array([_over(one, longest.start, size) for one in series])
    is_long = np.count_nonzero(~np.isnan(rows), axis=1) >= min(MIN_TURNS * period, 2 * size / 3)
    steps_needed = EVENT_WINDOW_YEARS * (settings.steps_per_year or 0) if longest.events else 0
    window = round(period * max(1, round(steps_needed / period)))
    table = departures(rows[is_long], window, are_factors=are_factors)
    varies = np.nan_to_num(table).any(axis=1)
    donors = np.flatnonzero(is_long)[varies]
    if len(donors) < MIN_SERIES:
        return None

    counts = collections.Counter(event for donor in donors for event in series[donor].events)
    events = tuple(event for event, count in counts.items() if count >= MIN_SERIES)
    plain = dataclasses.replace(
        settings, periods=periods, likelihood="gaussian", allow_negative=True, adds_year=False
    )
    paths = []
    for course in _principal_courses(table[varies]):
        first = int((~np.isnan(course)).argmax())
        factor = Series(course, lead=longest.lead, spans=longest.spans, events=events).with_values(course)
        (forecast,) = forecast_series([factor.between(first, len(factor.values))], plain)
        found, parts = forecast.explanation, forecast.explanation.components
        path = np.array([parts.season.sum(axis=0), parts.holidays + parts.events])
        if found.status != "failed" and path.sum(axis=0).var() > MIN_REPEATING_SHARE * np.nanvar(course):
            paths.append(_from_the_start(path, first + found.first_modelled, period))
    if not paths:
        return None
    shapes = SharedShapes(np.stack(paths, axis=1), period, window, are_factors)
    fits = []
    for values, variance in zip(rows[donors], np.nanmean(np.square(table[varies]), axis=1), strict=True):
        flat = LoadingPrior(np.zeros(len(paths)), np.full(len(paths), 100 * variance), 1e-6 * variance)
        fits.append(fit_loadings(values, shapes, flat))
    siblings = learn_siblings([series[donor].ids for donor in donors], fits)
    return Factors(
        shapes, longest.start, siblings, np.sqrt(np.mean([np.square(fit.mean) for fit in fits], axis=0))
    )


def _suits(series: Series, *, are_factors: bool) -> bool:
    """A series that levels off below a maximum has a transform of its own."""
    return math.isinf(series.maximum) and not (are_factors and (series.values < 0).any())


def _over(series: Series, start: int, size: int) -> Floats:
    """The values at these steps of the table, with NaN where there are none and before the first sale."""
    steps = np.arange(size) + (start - series.start)
    inside = (steps >= (series.values != 0).argmax()) & (steps < len(series.values))
    return np.where(inside, series.values.take(steps, mode="clip"), np.nan)


def _from_the_start(path: Floats, missing: int, period: float) -> Floats:
    """The path, after the seasons of so many earlier steps."""
    steps = np.arange(-missing, 0)
    earlier = path.take(np.rint(steps % period).astype(np.intp), axis=1, mode="clip") * [[1], [0]]
    return np.hstack([earlier, path])


def _principal_courses(table: Floats) -> Floats:
    """The factors [factor, step] of departures [series, step]. They have variance 1, and NaN at gaps."""
    known = ~np.isnan(table)
    filled = np.nan_to_num(table)
    counts = known.sum(axis=1, keepdims=True)
    noise = total = np.square(filled).sum(axis=1, keepdims=True) / counts
    rank = 0
    for _ in range(_ROUNDS):
        scaled = filled / np.sqrt(noise)
        is_wide = len(scaled) < scaled.shape[1]
        eigenvalues, vectors = np.linalg.eigh(scaled @ scaled.T if is_wide else scaled.T @ scaled)
        if not (rank := rank or _rank(eigenvalues[::-1], *scaled.shape)):
            return table[:0]
        courses = vectors[:, : -rank - 1 : -1].T
        if is_wide:
            courses = courses @ scaled
            courses /= np.linalg.norm(courses, axis=1, keepdims=True)
        loadings = filled @ courses.T
        filled = np.where(known, table, loadings @ courses)
        left = np.square(filled - loadings @ courses).sum(axis=1, keepdims=True) / counts
        noise = np.maximum(left, _MIN_NOISE_SHARE * total)
    # A factor's sign is free, so most series get a positive loading.
    signs = np.where(np.median(loadings, axis=0) < 0, -1, 1)[:, None]
    return np.where(known.sum(axis=0) >= 2, signs * courses * math.sqrt(table.shape[1]), np.nan)


def _rank(eigenvalues: Floats, series: int, steps: int) -> int:
    """The number of factors with the highest evidence, from the eigenvalues in falling order."""
    size, samples = len(eigenvalues), max(series, steps)
    eigenvalues = np.maximum(eigenvalues, 1e-12 * eigenvalues[0])

    def nats(rank: int) -> float:
        log_det = np.log(eigenvalues[:rank]).sum() + (size - rank) * math.log(eigenvalues[rank:].mean())
        return float(samples * log_det + rank * (size - (rank - 1) / 2) * math.log(samples)) / 2

    return min(range(1 + min(MAX_FACTORS, size - 1, max(1, series // SERIES_PER_FACTOR))), key=nats)
