"""Forecasting many series: the window, the choice of kernel, and the bound at zero."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from sparsecli.gp.auto import auto_forecast, search_periods
from sparsecli.gp.fallback import fallback_forecast, needs_fallback
from sparsecli.gp.periods import usable_periods
from sparsecli.gp.precision import solver_costs
from sparsecli.gp.series import Components, Forecast, ForecastSettings, Series
from sparsecli.gp.spectral import spectral_forecast

# A fit is quadratic in its length, so it takes the latest steps only: these, or more to hold a few seasons.
USUAL_WINDOW = 4096
MAX_WINDOW = 8192
SEASONS_IN_WINDOW = 4
# Gaps shorten the window until one evaluation of the evidence takes about this many nanoseconds.
MAX_COST = 6e7


def forecast_series(series: Sequence[Series], settings: ForecastSettings) -> list[Forecast]:
    """One forecast per series. A series that cannot be fitted gets a status, and harms no other."""
    forecasts = []
    for one in series:
        try:
            with np.errstate(over="raise", divide="raise", invalid="raise"):
                forecasts.append(_forecast(one, settings))
        except (ArithmeticError, np.linalg.LinAlgError) as error:
            forecasts.append(_failed(one, settings, f"the model could not be fitted ({error})"))
    return forecasts


def find_periods(series: Sequence[Series], settings: ForecastSettings) -> list[tuple[float, ...]]:
    """The seasons that a forecast of each series would model."""
    return [_periods(_normalised(_window(one, settings))[0], settings) for one in series]


def _failed(series: Series, settings: ForecastSettings, reason: str) -> Forecast:
    bounds = np.full((settings.horizon, len(settings.levels)), np.nan)
    nothing = Components.of_trend(bounds[:, 0])
    return Forecast(
        bounds[:, 0], bounds, bounds, nothing, "failed", reason, first_modelled=len(series.values)
    )


def _forecast(series: Series, settings: ForecastSettings) -> Forecast:
    if not len(series.values):
        return _failed(series, settings, "it has no value")
    settings = dataclasses.replace(settings, horizon=series.lead + settings.horizon)
    window, unit = _normalised(_window(series, settings))
    if needs_fallback(window.values):
        forecast = fallback_forecast(window.values, settings)
    elif settings.kernel == "auto":
        forecast = auto_forecast(window, _periods(window, settings), settings)
    else:
        forecast = spectral_forecast(window, settings)

    floor = 0.0 if not settings.allow_negative and np.fmin.reduce(series.values) >= 0 else -np.inf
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


def _periods(series: Series, settings: ForecastSettings) -> tuple[float, ...]:
    if settings.periods is not None:
        return settings.periods
    if settings.calendar_periods:
        return usable_periods(settings.calendar_periods, len(series.values))
    return () if needs_fallback(series.values) else search_periods(series)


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
    unit = math.ldexp(1.0, math.frexp(float(np.fmax.reduce(np.abs(series.values), initial=0)))[1] - 1)
    return dataclasses.replace(series, values=series.values / unit), unit
