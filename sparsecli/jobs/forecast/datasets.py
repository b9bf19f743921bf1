"""The datasets of a forecast result."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.gp.arrays import Floats
from sparsecli.gp.auto import MOST_SEARCHED_PERIODS
from sparsecli.gp.backtest import Scores
from sparsecli.gp.series import Components, Forecast, Settings
from sparsecli.gp.spectrum import SPECTRUM_FREQUENCIES

Dataset = tuple[str, NDArray[Any], tuple[str, ...]]
"""A name, the values, and the names of their axes."""


def season_count(settings: Settings) -> int:
    """The length of the axis `season`: the most that one series can have, and at least 1."""
    if settings.periods is not None:
        return max(1, len(settings.periods))
    return len(settings.calendar_periods) or MOST_SEARCHED_PERIODS


def forecast_datasets(forecasts: Sequence[Forecast], settings: Settings) -> Iterator[Dataset]:
    """What has one entry per series."""
    yield "forecast", np.array([forecast.median for forecast in forecasts]), ("series", "step")
    yield "lower", np.array([forecast.lower for forecast in forecasts]), ("series", "step", "level")
    yield "upper", np.array([forecast.upper for forecast in forecasts]), ("series", "step", "level")
    yield "status", np.array([forecast.status for forecast in forecasts]), ("series",)
    yield "message", np.array([forecast.message for forecast in forecasts]), ("series",)
    periods = np.full((len(forecasts), season_count(settings)), np.nan)
    spectra = np.full((len(forecasts), len(SPECTRUM_FREQUENCIES)), np.nan)
    for row, forecast in enumerate(forecasts):
        periods[row, : len(forecast.periods)] = forecast.periods
        if forecast.spectrum is not None:
            spectra[row] = forecast.spectrum
    yield "period", periods, ("series", "season")
    yield "spectrum", spectra, ("series", "frequency")


def component_datasets(
    forecasts: Sequence[Forecast], settings: Settings, first_index: int = 0
) -> Iterator[Dataset]:
    """The components of one series after another, each over its modelled steps and the horizon."""
    lengths = np.array([len(forecast.components.trend) for forecast in forecasts])
    indices = np.arange(first_index, first_index + len(forecasts), dtype=np.int32)
    yield "components/series_index", np.repeat(indices, lengths), ("point",)
    seasons = np.zeros((lengths.sum(), season_count(settings)))
    for forecast, end, length in zip(forecasts, np.cumsum(lengths), lengths, strict=True):
        seasons[end - length : end, : len(forecast.periods)] = forecast.components.season.T
    yield "components/season", seasons, ("point", "season")
    for name in Components._fields:
        if name != "season":
            parts = [getattr(forecast.components, name) for forecast in forecasts]
            yield f"components/{name}", np.concatenate(parts), ("point",)


def backtest_datasets(scores: Sequence[Scores]) -> Iterator[Dataset]:
    """One dataset per score."""
    for field in dataclasses.fields(Scores):
        values = np.array([getattr(entry, field.name) for entry in scores])
        yield f"backtest/{field.name}", values, ("series", "level")[: values.ndim]


def backtest_metrics(scores: Sequence[Scores], levels: tuple[float, ...]) -> dict[str, float]:
    """The means over the series that have a score."""
    columns: dict[str, Floats] = {
        name: np.array([getattr(entry, name) for entry in scores])
        for name in ("mase", "naive_mase", "mae", "naive_mae")
    }
    coverage = np.array([entry.coverage for entry in scores])
    columns |= {f"coverage_{level:g}": coverage[:, position] for position, level in enumerate(levels)}
    return {f"backtest_{name}": float(np.nanmean(v)) for name, v in columns.items() if not np.isnan(v).all()}
