"""Holidays, events and the year, for steps shorter than a day. They are learned from the whole history.

The Gaussian process sees only a window, and a holiday changes the shape of its day as well as the level. So
the series is laid out as a table [day, time of day], and each event's effect is its mean departure from the
same weekday nearby, shrunk by the James–Stein factor. The time is linear in the length.
"""

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparsecli.core.arrays import Flags, Floats, Integers
from sparsecli.core.events import Event
from sparsecli.gp.auto import auto_forecast
from sparsecli.gp.design import fill_gaps
from sparsecli.gp.effects import (
    ANY_HOLIDAY,
    SUNDAY,
    Effect,
    event_effects,
    marked_steps,
    neighbour_effects,
    step_days,
)
from sparsecli.gp.fallback import needs_fallback
from sparsecli.gp.peaks import recurring_peaks
from sparsecli.gp.periods import usable_periods
from sparsecli.gp.series import YEAR_DAYS, ForecastSettings, Series
from sparsecli.gp.transform import MIN_VALUE_SHARE

# Weeks on each side that tell what an ordinary day looks like.
REFERENCE_WEEKS = 3
# The squared score from which a named event's own days enter.
NAMED_THRESHOLD = 2.0
# The year is fitted to the means of the latest days.
MAX_DAYS = 1461


class DayEffects(NamedTuple):
    """What to take off a series before the fit, and to put back afterwards."""

    paths: Floats
    """The year, the holidays and the events, over the series and its horizon."""
    are_factors: bool
    """Whether they are logarithms of factors, or are added."""
    names: tuple[str, ...]


def is_short_step(days: float) -> bool:
    """Whether a day holds several steps of this length, which may carry a rounding error."""
    return days < 0.51


def has_short_steps(series: Series) -> bool:
    """Whether the series is dated, and its steps are short."""
    return series.spans is not None and is_short_step(step_days(series.spans))


def daily_means(series: Series) -> tuple[Floats, Integers]:
    """The mean of each day of the history, and the days on to the end of the horizon."""
    assert series.spans is not None
    days, known = np.floor(series.spans[0]).astype(np.intp), ~np.isnan(series.values)
    past = days[: len(known)][known] - days[0]
    counts = np.bincount(past)
    is_whole = counts >= 0.9 * np.median(counts[counts > 0])
    means = np.where(is_whole, np.bincount(past, series.values[known]) / np.maximum(counts, 1), np.nan)
    return means, np.arange(days[0], days.max() + 1)


def day_effects(series: Series, *, with_year: bool) -> DayEffects | None:
    """None if the series has neither."""
    assert series.spans is not None
    means, days = daily_means(series)
    events = [*series.events, *recurring_peaks(means, days, series.events)]
    with_year = with_year and YEAR_DAYS in usable_periods((7.0, YEAR_DAYS), len(means))
    if not events and not with_year:
        return None
    size, values = len(series.values), series.values
    if are_factors := bool(np.nanmin(values) >= 0):
        values = np.log(values + MIN_VALUE_SHARE * np.nanmean(values))
    day = np.floor(series.spans[0]).astype(np.intp) - days[0]
    slot = np.unique(np.round(series.spans[0] % 1, 7), return_inverse=True)[1]
    table = np.full((len(days), slot.max() + 1), np.nan)
    table[day[:size], slot[:size]] = values

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # Days without a value have no median, and no mean.
        shapes, names = _event_shapes(table, days, events)
        year = np.zeros(len(days))
        if with_year:
            departures = table - shapes.sum(axis=0) - np.nanmean(table, axis=0)
            year = _year(np.nanmean(departures, axis=1))
    smooth_year = np.interp(series.spans[0], days + 0.5, year)
    paths = np.vstack([smooth_year, shapes[:, day, slot]])
    return DayEffects(paths, are_factors, names) if paths.any() else None


def _event_shapes(table: Floats, days: Integers, events: Sequence[Event]) -> tuple[Floats, tuple[str, ...]]:
    """The effects [2, day, time of day] of the holidays and of the other events, and who has one."""
    shapes = np.zeros((2, *table.shape))
    spans = np.array([days, days + 1.0])
    if not (effects := event_effects(events, spans)):
        return shapes, ()
    effects += neighbour_effects([e for e in events if e.kind != "peak"], spans, (-3, -2, -1, 1, 2, 3))
    marked = marked_steps(effects, len(days))
    usual = _usual_days(table, marked)
    residuals = table - usual
    noise = float(np.nanmean(np.square(residuals[~marked])))

    holidays = [effect for effect in effects if effect.component == "holidays" and not effect.is_optional]
    shapes[0] = _as_sundays(holidays, usual, residuals, days, noise)
    names = [ANY_HOLIDAY] if shapes.any() else []

    def departure(effect: Effect) -> tuple[Floats, float]:
        own = (residuals - shapes.sum(axis=0))[effect.row > 0]
        mean, counts = np.nan_to_num(np.nanmean(own, axis=0)), (~np.isnan(own)).sum(axis=0)
        return mean, float(np.mean(counts * np.square(mean)) / max(noise, 1e-12))

    # The largest of so many squared scores reaches 2·ln n by chance.
    threshold = 2 * (NAMED_THRESHOLD + math.log(len(effects)))
    for effect in sorted(effects, key=lambda effect: (effect.is_optional, -departure(effect)[1])):
        mean, score = departure(effect)
        if score > (threshold if effect.is_optional else NAMED_THRESHOLD):
            shapes[int(effect.component == "events"), effect.row > 0] += (1 - 1 / score) * mean
            names.append(effect.name)
    return shapes, tuple(dict.fromkeys(names))


def _as_sundays(
    holidays: list[Effect], usual: Floats, residuals: Floats, days: Integers, noise: float
) -> Floats:
    """Each holiday moves its day towards a Sunday's shape. An unseen one moves as far as the others."""
    shape, sundays = np.zeros(usual.shape), np.flatnonzero(days % 7 == SUNDAY)
    if not holidays or not len(sundays):
        return shape
    swap = np.nan_to_num(usual[sundays[np.minimum(np.arange(len(days)) // 7, len(sundays) - 1)]] - usual)
    rows = np.array([holiday.row for holiday in holidays])
    fits, squares = (
        rows @ np.nansum(swap * residuals, axis=1),
        rows @ (np.square(swap) * ~np.isnan(residuals)).sum(axis=1),
    )
    # A day's noise is correlated throughout, so the prior weighs as much as one day of it.
    prior = np.nan_to_num(noise) * usual.shape[1] + 1e-300
    common = fits.sum() / (squares.sum() + prior)
    for row, share in zip(rows > 0, (fits + prior * common) / (squares + prior), strict=True):
        shape[row] = share * swap[row]
    return shape


def _usual_days(table: Floats, marked: Flags) -> Floats:
    """The median of the same weekday in the weeks around each day, or else that of the last week with one."""
    reach = 7 * REFERENCE_WEEKS
    padded = np.pad(
        np.where(marked[:, None], np.nan, table), ((reach, reach), (0, 0)), constant_values=np.nan
    )
    others = [padded[start : start + len(table)] for start in range(0, 2 * reach + 1, 7) if start != reach]
    usual: Floats = np.nanmedian(others, axis=0)
    for day in np.flatnonzero(np.isnan(usual[7:]).any(axis=1)) + 7:
        usual[day] = np.where(np.isnan(usual[day]), usual[day - 7], usual[day])
    return usual


def _year(means: Floats) -> Floats:
    """The yearly season of the daily means, which are NaN in the horizon; zeros if the evidence sees none."""
    known = np.flatnonzero(~np.isnan(means))
    known = known[known > known[-1] - MAX_DAYS]
    first, stop, year = known[0], known[-1] + 1, np.zeros(len(means))
    values = fill_gaps(means[first:stop], ~np.isnan(means[first:stop]))
    if needs_fallback(values) or len(known) < YEAR_DAYS:
        return year
    settings = ForecastSettings(max(1, len(means) - int(stop)))
    _, fit = auto_forecast(Series((values - values.mean()) / values.std()), (), (7.0, YEAR_DAYS), settings)
    if YEAR_DAYS in fit.periods:
        year[first:] = fit.components.season[1, : len(means) - first] * values.std()
    return year
