"""Forecasting many series: the window, the choice of kernel, and the bound at zero."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from sparsecli.gp.auto import Answer, Fitting, auto_forecast, search_periods
from sparsecli.gp.fallback import fallback_forecast, needs_fallback
from sparsecli.gp.periods import usable_periods
from sparsecli.gp.precision import solver_costs
from sparsecli.gp.series import Components, Forecast, ForecastSettings, Series
from sparsecli.gp.spectral import spectral_forecast
from sparsecli.gp.weights import KernelFit, fit_weights

# A fit is quadratic in its length, so it takes the latest steps only: these, or more to hold a few seasons.
USUAL_WINDOW = 4096
MAX_WINDOW = 8192
SEASONS_IN_WINDOW = 4
# Gaps shorten the window until one evaluation of the evidence takes about this many nanoseconds.
MAX_COST = 6e7

_NUMERICAL_FAILURES = (ArithmeticError, np.linalg.LinAlgError)


def forecast_series(series: Sequence[Series], settings: ForecastSettings) -> list[Forecast]:
    """One forecast per series. A series that cannot be fitted gets a status, and harms no other."""
    try:
        return _run_together([_forecast(one, settings) for one in series])
    except _NUMERICAL_FAILURES as error:
        if len(series) == 1:
            return [_failed(series[0], settings, f"the model could not be fitted ({error})")]
    middle = len(series) // 2
    return forecast_series(series[:middle], settings) + forecast_series(series[middle:], settings)


def find_periods(series: Sequence[Series], settings: ForecastSettings) -> list[tuple[float, ...]]:
    """The seasons that a forecast of each series would model."""
    return _run_together([_periods(_normalised(_window(one, settings))[0], settings) for one in series])


def _failed(series: Series, settings: ForecastSettings, reason: str) -> Forecast:
    bounds = np.full((settings.horizon, len(settings.levels)), np.nan)
    nothing = Components.of_trend(bounds[:, 0])
    return Forecast(
        bounds[:, 0], bounds, bounds, nothing, "failed", reason, first_modelled=len(series.values)
    )


def _run_together(fittings: list[Fitting[Answer]]) -> list[Answer]:
    """Advance all the generators in step, and fit what they ask for in one call."""
    answers: dict[int, Answer] = {}
    replies: dict[int, list[KernelFit] | None] = dict.fromkeys(range(len(fittings)))
    with np.errstate(over="raise", divide="raise", invalid="raise"):
        while replies:
            requests = {}
            for index, reply in replies.items():
                try:
                    requests[index] = next(fittings[index]) if reply is None else fittings[index].send(reply)
                except StopIteration as finished:
                    answers[index] = finished.value
            fits = iter(fit_weights([problem for request in requests.values() for problem in request]))
            replies = {index: [next(fits) for _ in request] for index, request in requests.items()}
    return [answers[index] for index in range(len(fittings))]


def _forecast(series: Series, settings: ForecastSettings) -> Fitting[Forecast]:
    if not len(series.values):
        return _failed(series, settings, "it has no value")
    settings = dataclasses.replace(settings, horizon=series.lead + settings.horizon)
    window, unit = _normalised(_window(series, settings))
    if needs_fallback(window.values):
        forecast = fallback_forecast(window.values, settings)
    elif settings.kernel == "auto":
        forecast = yield from auto_forecast(window, (yield from _periods(window, settings)), settings)
    else:
        forecast = spectral_forecast(window, settings)

    floor = 0.0 if not settings.allow_negative and np.nanmin(series.values) >= 0 else -np.inf
    start = len(series.values) - len(window.values)
    return dataclasses.replace(
        forecast,
        median=np.maximum(forecast.median[series.lead :] * unit, floor),
        lower=np.maximum(forecast.lower[series.lead :] * unit, floor),
        upper=np.maximum(forecast.upper[series.lead :] * unit, floor),
        first_modelled=start,
        components=Components(*(part * unit for part in forecast.components)),
        outliers=forecast.outliers + start,
        shifts=forecast.shifts + start,
        spectrum=None if forecast.spectrum is None else forecast.spectrum * unit,
        effects=None if forecast.effects is None else forecast.effects * unit,
    )


def _periods(series: Series, settings: ForecastSettings) -> Fitting[tuple[float, ...]]:
    if settings.periods is not None:
        return settings.periods
    if settings.calendar_periods:
        return usable_periods(settings.calendar_periods, len(series.values))
    return () if needs_fallback(series.values) else (yield from search_periods(series))


def _window(series: Series, settings: ForecastSettings) -> Series:
    size = len(series.values)
    periods = settings.calendar_periods if settings.periods is None else settings.periods
    wanted = min(MAX_WINDOW, max(USUAL_WINDOW, SEASONS_IN_WINDOW * max(periods, default=0)))
    if size <= 512:
        return series
    observed = ~np.isnan(series.values[::-1][:MAX_WINDOW])
    points, counts = np.arange(1.0, len(observed) + 1), np.cumsum(observed)
    affordable = np.minimum(*solver_costs(points, points - counts)) <= MAX_COST
    length = 1 + np.flatnonzero(observed & affordable & (counts <= wanted))[-1]
    return series.between(size - int(length), size)


def _normalised(series: Series) -> tuple[Series, float]:
    """The series over a power of two near its size, which changes no digit and keeps squares in range."""
    unit = math.ldexp(1.0, math.frexp(float(np.nanmax(np.abs(series.values), initial=0)))[1] - 1)
    return dataclasses.replace(series, values=series.values / unit), unit
