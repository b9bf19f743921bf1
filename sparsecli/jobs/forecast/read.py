"""From a table to a panel, and from each of its series to the model's input."""

import dataclasses
import math
import zlib
from pathlib import Path

import numpy as np

from sparsecli.core.arrays import Flags, Floats
from sparsecli.core.errors import InputError, counted
from sparsecli.core.events import Event
from sparsecli.formats.series.calendars import DAY, Clock
from sparsecli.formats.series.hierarchy import with_sums
from sparsecli.formats.series.holidays import public_holidays
from sparsecli.formats.series.panel import Panel, Track
from sparsecli.formats.series.request import SeriesRequest
from sparsecli.formats.series.roles import assign_roles
from sparsecli.formats.series.side_tables import with_events, with_future
from sparsecli.formats.series.spans import step_spans, usual_stamp
from sparsecli.formats.series.table_panel import build_panel
from sparsecli.formats.tables.dates import SECOND
from sparsecli.formats.tables.table import Table
from sparsecli.gp.counts import panel_drift
from sparsecli.gp.design import fill_gaps
from sparsecli.gp.series import Forecast, ForecastSettings, Series
from sparsecli.gp.whole_days import is_short_step
from sparsecli.jobs.tables import table_of
from sparsecli.options.forecast import MAX_HORIZON, ForecastOptions

# The characters of a table that are held as Python strings at one time.
BLOCK_SIZE = 1 << 22


class UnusableSeriesError(InputError):
    """A series lacks what its forecast needs, such as its regressors' future."""


def series_request(options: ForecastOptions) -> SeriesRequest:
    """The options that say how a table holds its series."""
    return SeriesRequest(
        **{field.name: getattr(options, field.name) for field in dataclasses.fields(SeriesRequest)}
    )


def read_panel(source: Path, options: ForecastOptions) -> Panel:
    """The series in a table file."""
    request = series_request(options)
    panel = build_panel(assign_roles(table_of(source, options, block_size=BLOCK_SIZE), request), request)
    future, events = (
        table_of(path, options, is_input=False) if path else None for path in (options.future, options.events)
    )
    return with_side_tables(panel, options, future, events)


def with_side_tables(
    panel: Panel, options: ForecastOptions, future: Table | None, events: Table | None
) -> Panel:
    """The panel with what `--future` and `--events` add, and with the sums of `--hierarchy`."""
    if future is not None:
        panel = with_future(panel, future, series_request(options), options.horizon or MAX_HORIZON)
    if events is not None:
        panel = with_events(panel, events, series_request(options))
    return with_sums(panel) if panel.hierarchy else panel


def has_short_steps(panel: Panel) -> bool:
    """Whether a day holds several steps."""
    calendar = panel.timeline.calendar
    return isinstance(calendar, Clock) and is_short_step(calendar.step / DAY)


def known_future(track: Track) -> int:
    """For how many steps of its forecast all of a track's regressors are given."""
    given = ~np.isnan(track.regressors[:, len(track.values) + track.lead :]).any(axis=0)
    return int(np.append(given, False).argmin())


def unexplained(track: Track) -> Flags:
    """The steps where a regressor is blank, which count as gaps. A series' two ends must stay."""
    blank = np.asarray(np.isnan(track.regressors[:, : len(track.values)]).any(axis=0))
    blank[:1] = blank[-1:] = False
    return blank


def unavailable(track: Track) -> Flags:
    """The steps of the history at which nothing could be sold, which count as gaps."""
    return track.available[: len(track.values)] <= 0


class ModelInputs:
    """The model's input for each track, made as it is needed. One that cannot be made is an empty series."""

    def __init__(self, panel: Panel, options: ForecastOptions, settings: ForecastSettings) -> None:
        self._panel, self._options, self._horizon = panel, options, settings.horizon
        self._holidays: tuple[Event, ...] = ()
        if options.holidays:
            self._holidays, warnings = public_holidays(panel, options.holidays, settings.horizon)
            panel.warnings.extend(warnings)
        calendar = panel.timeline.calendar
        self._has_days = isinstance(calendar, Clock) and SECOND <= calendar.step <= DAY
        self.drift = panel_drift(map(self._in_stock, panel.given), settings.steps_per_year)
        self._reasons: dict[Track, str] = {}

    def series(self, index: int) -> Series:
        """The input for the track at this position."""
        track = self._panel.tracks[index]
        try:
            return self._series(track, is_sum=index >= len(self._panel.tracks) - len(self._panel.members))
        except UnusableSeriesError as error:
            self._reasons[track] = str(error)
            return Series(track.values[:0])

    def explain(self, track: Track, forecast: Forecast) -> None:
        """Count the forecast's steps as the track's, and give the reason if its input was unusable."""
        explanation = forecast.explanation
        explanation.message = self._reasons.get(track, explanation.message)
        if self._options.available and explanation.status != "failed":
            explanation.move(int((~np.isnan(self._in_stock(track))).argmax()))

    def _in_stock(self, track: Track) -> Floats:
        return np.where(unavailable(track), np.nan, track.values) if self._options.available else track.values

    def _series(self, track: Track, *, is_sum: bool) -> Series:
        if not len(track.values):
            return Series(track.values)
        options, length = self._options, len(track.values) + track.lead + self._horizon
        values, regressors, spans, closed = self._in_stock(track), None, None, None
        if len(track.regressors):
            regressors = self._regressors(track, length)
            values = np.where(unexplained(track), np.nan, values)
        if options.available:
            closed = np.append(track.available <= 0, np.zeros(length, dtype=bool))[:length]
        if (events := self._holidays + track.events) or self._has_days:
            spans = step_spans(self._panel, track, length, options.stamp or usual_stamp(self._panel, track))
        # A sum keeps to its bounds because its parts do.
        minimum, maximum = (None, None) if is_sum else (options.min, options.max)
        if maximum is None:
            maximum = 100.0 if track.is_percentage and (minimum or 0) < 100 else math.inf
        key = zlib.crc32(track.name.encode(errors="replace"))
        ids = (*track.ids, track.column)
        series = Series(
            values,
            regressors,
            track.lead,
            spans,
            events,
            closed,
            minimum,
            maximum,
            key,
            self.drift,
            track.first_step,
            ids,
            track.coverage,
        )
        if not options.available:
            return series
        if np.isnan(values).all():
            raise UnusableSeriesError("it was never available")
        series = series.with_values(values)
        return series.between(int((~np.isnan(values)).argmax()), len(series.values))

    def _regressors(self, track: Track, length: int) -> Floats:
        if (known := known_future(track)) < self._horizon:
            remedy = (
                "Add them to the --future table"
                if self._options.future
                else "Give them with --future FILE, or add rows with a blank value at the end"
            )
            raise UnusableSeriesError(
                f"--regressor needs its values for {counted(self._horizon, 'future step')}, and "
                f"'{track.name}' has them for {known}. {remedy}" + (", or lower --horizon" if known else "")
            )
        return np.array([fill_gaps(row, ~np.isnan(row)) for row in track.regressors[:, :length]])
