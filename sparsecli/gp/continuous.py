"""The Gaussian likelihood's way through a series: its window, its unit, and the choice of kernel."""

import dataclasses
import math

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.gp.auto import auto_forecast, search_periods
from sparsecli.gp.calibration import EVENT_VARIATION
from sparsecli.gp.distribution import Offset, WarpedStudent
from sparsecli.gp.effects import (
    Effect,
    curve_effects,
    event_effects,
    neighbour_effects,
    step_days,
    surrounding_effects,
    with_shared_holiday,
)
from sparsecli.gp.fallback import fallback_forecast, needs_fallback
from sparsecli.gp.peaks import recurring_peaks
from sparsecli.gp.periods import usable_periods
from sparsecli.gp.precision import solver_costs
from sparsecli.gp.series import Components, Explanation, ForecastSettings, Series
from sparsecli.gp.spectral import spectral_forecast
from sparsecli.gp.whole_days import DayEffects, daily_means, day_effects, has_short_steps

# A fit is quadratic in its length, so it takes the latest steps only: these, or more to hold a few seasons.
USUAL_WINDOW = 4096
MAX_WINDOW = 8192
SEASONS_IN_WINDOW = 4
# Gaps shorten the window until one evaluation of the evidence takes about this many nanoseconds.
MAX_COST = 6e7


def gaussian_forecast(series: Series, settings: ForecastSettings) -> tuple[WarpedStudent, Explanation]:
    """Forecast the series' window. The explanation counts its steps from `first_modelled`."""
    apart = None
    if settings.kernel == "auto" and has_short_steps(series) and not needs_fallback(series.values):
        apart = day_effects(series, with_year=settings.adds_year)
        series = dataclasses.replace(series, spans=None)
    if apart is not None:
        effect = apart.paths[:, : len(series.values)].sum(axis=0)
        series = series.with_values(
            series.values / np.exp(effect) if apart.are_factors else series.values - effect
        )

    window, unit = _normalised(_window(series, settings))
    if needs_fallback(window.values):
        distribution, explanation = fallback_forecast(window, settings.horizon)
    elif settings.kernel == "auto":
        effects = with_shared_holiday(candidate_effects(window), window)
        distribution, explanation = auto_forecast(window, effects, _periods(window, settings), settings)
    else:
        named = [] if window.spans is None else event_effects(window.events, window.spans)
        distribution, explanation = spectral_forecast(window, named, settings)

    distribution = dataclasses.replace(distribution, unit=unit)
    explanation.first_modelled = len(series.values) - len(window.values)
    explanation.components = Components(*[part * unit for part in explanation.components])
    for scaled in (explanation.spectrum, explanation.effects):
        if scaled is not None:
            scaled *= unit
    if apart is not None:
        distribution = _with_day_effects(distribution, explanation, apart, settings)
    return distribution, explanation


def candidate_effects(series: Series) -> list[Effect]:
    """The series' events, the steps around them, its recurring peaks, and the curves of its regressors."""
    effects = curve_effects(series)
    if series.spans is None:
        return effects
    events, days = series.events, step_days(series.spans)
    effects += event_effects(events, series.spans)
    if has_short_steps(series):
        effects += event_effects(recurring_peaks(*daily_means(series), events), series.spans)
    elif days == 1:
        peaks = recurring_peaks(series.values, series.spans[0].astype(np.intp), events)
        effects += event_effects(peaks, series.spans) + surrounding_effects(events, series.spans)
    elif days == 7:
        effects += neighbour_effects(events, series.spans, (-7, 7))
    return effects


def series_periods(series: Series, settings: ForecastSettings) -> tuple[float, ...]:
    """The seasons that were given, or else the calendar's, or else those found in the series' window."""
    is_searched = settings.periods is None and not settings.calendar_periods
    return _periods(_normalised(_window(series, settings))[0] if is_searched else series, settings)


def _periods(series: Series, settings: ForecastSettings) -> tuple[float, ...]:
    if settings.periods is not None:
        return settings.periods
    if settings.calendar_periods:
        return usable_periods(settings.calendar_periods, len(series.values))
    return () if needs_fallback(series.values) else search_periods(series)


def _window(series: Series, settings: ForecastSettings) -> Series:
    size = len(series.values)
    if size <= 512:
        return series
    periods = settings.calendar_periods if settings.periods is None else settings.periods
    wanted = min(MAX_WINDOW, max(USUAL_WINDOW, SEASONS_IN_WINDOW * max(periods, default=0)))
    observed = ~np.isnan(series.values[::-1][:MAX_WINDOW])
    points, counts = np.arange(1.0, len(observed) + 1), np.cumsum(observed)
    affordable = np.minimum(*solver_costs(points, points - counts)) <= MAX_COST
    length = 1 + np.flatnonzero(observed & affordable & (counts <= wanted))[-1]
    return series.between(size - int(length), size)


def _normalised(series: Series) -> tuple[Series, float]:
    """The series over a power of two near its size, which changes no digit and keeps squares in range."""
    unit = math.ldexp(1.0, math.frexp(float(np.fmax.reduce(np.abs(series.values), initial=0)))[1] - 1)
    minimum = None if series.minimum is None else series.minimum / unit
    return dataclasses.replace(
        series, values=series.values / unit, minimum=minimum, maximum=series.maximum / unit
    ), unit


def _with_day_effects(
    distribution: WarpedStudent, explanation: Explanation, apart: DayEffects, settings: ForecastSettings
) -> WarpedStudent:
    """Put the effects back: into the distribution that is returned, and into the explanation."""
    parts = explanation.components
    paths = apart.paths[:, explanation.first_modelled :][:, : len(parts.trend)]
    added: Floats = paths
    if apart.are_factors:
        fit = np.vstack(parts[:-1]).sum(axis=0)
        added = np.diff(fit * np.exp(paths.cumsum(axis=0)), axis=0, prepend=fit[None])
    explanation.components = parts._replace(holidays=added[1], events=added[2])
    explanation.calendar_effects = apart.names
    if paths[0].any() and settings.steps_per_year:
        explanation.periods += (settings.steps_per_year,)
        explanation.components = explanation.components._replace(season=np.vstack([parts.season, added[0]]))
    future = paths[:, -settings.horizon :]
    offset = Offset(future.sum(axis=0), EVENT_VARIATION * np.abs(future[1:].sum(axis=0)), apart.are_factors)
    return dataclasses.replace(distribution, offsets=(offset,))
