"""From a table to a panel, and from each of its series to the model's input."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError, counted
from sparsecli.formats.series.holidays import Holidays
from sparsecli.formats.series.panel import Panel, Track
from sparsecli.formats.series.request import SeriesRequest
from sparsecli.formats.series.roles import assign_roles
from sparsecli.formats.series.table_panel import build_panel
from sparsecli.gp.design import fill_gaps
from sparsecli.gp.series import Forecast, ForecastSettings, Series
from sparsecli.jobs.tables import table_of
from sparsecli.options.forecast import ForecastOptions


class UnknownFutureError(InputError):
    """A series lacks the regressor values that its forecast needs."""


def series_request(options: ForecastOptions) -> SeriesRequest:
    """The options that say how a table holds its series."""
    return SeriesRequest(
        **{field.name: getattr(options, field.name) for field in dataclasses.fields(SeriesRequest)}
    )


def read_panel(source: Path, options: ForecastOptions) -> Panel:
    """The series in a table file."""
    request = series_request(options)
    return build_panel(assign_roles(table_of(source, options), request), request)


def known_future(track: Track) -> int:
    """For how many steps of its forecast all of a track's regressors are given."""
    given = ~np.isnan(track.regressors[:, len(track.values) + track.lead :]).any(axis=0)
    return int(np.append(given, False).argmin())


def unexplained(track: Track) -> NDArray[np.bool_]:
    """The steps where a regressor is blank, which count as gaps. A series' two ends must stay."""
    blank = np.asarray(np.isnan(track.regressors[:, : len(track.values)]).any(axis=0))
    blank[:1] = blank[-1:] = False
    return blank


def model_input(panel: Panel, track: Track, horizon: int, holidays: Holidays | None) -> Series:
    """The track with its regressors and holidays, over its history and the horizon."""
    if not len(track.values):
        return Series(track.values)
    size = len(track.values) + track.lead
    values, regressors = track.values, None
    if len(track.regressors):
        if (known := known_future(track)) < horizon:
            raise UnknownFutureError(
                f"--regressor needs its values for {counted(horizon, 'future step')}, and '{track.name}' has "
                f"them for {known}. Add rows with a blank value at the end"
                + (", or lower --horizon" if known else "")
            )
        given = ~np.isnan(track.regressors[:, : size + horizon])
        regressors = np.array(
            [
                fill_gaps(row[: size + horizon], known)
                for row, known in zip(track.regressors, given, strict=True)
            ]
        )
        values = np.where(unexplained(track), np.nan, values)
    edges = None if holidays is None else panel.timeline.clock(panel.moments(track, 0, size + horizon + 1))
    return Series(
        values,
        regressors,
        None if holidays is None or edges is None else holidays.indicators(edges),
        track.lead,
    )


class ModelInputs:
    """The model's input for each track, made as it is needed. One that cannot be made is an empty series."""

    def __init__(self, panel: Panel, options: ForecastOptions, settings: ForecastSettings) -> None:
        self._panel, self._horizon = panel, settings.horizon
        self._holidays = Holidays(panel, options.holidays, settings.horizon) if options.holidays else None
        self._reasons: dict[Track, str] = {}

    def __iter__(self) -> Iterator[Series]:
        for track in self._panel.tracks:
            try:
                yield model_input(self._panel, track, self._horizon, self._holidays)
            except UnknownFutureError as error:
                self._reasons[track] = str(error)
                yield Series(track.values[:0])

    def explained(self, track: Track, forecast: Forecast) -> Forecast:
        """The forecast, with the true reason if its input could not be made."""
        return (
            dataclasses.replace(forecast, message=self._reasons[track])
            if track in self._reasons
            else forecast
        )
