"""The time column as steps of a calendar, and steps as the times that a result shows."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError
from sparsecli.core.frequency import parse_frequency
from sparsecli.formats.series.calendars import DAY, MINUTE, Calendar, Clock, Moments, NumberLine, Steps
from sparsecli.formats.series.frequency import infer_calendar, infer_number_line, named_calendar
from sparsecli.formats.series.request import SeriesRequest
from sparsecli.formats.series.time_checks import refuse_mixed_spans
from sparsecli.formats.series.timezones import Zone
from sparsecli.formats.tables.dates import SECOND, Times, looks_like_date
from sparsecli.formats.tables.numbers import MISSING
from sparsecli.formats.tables.table import Column, Table

# Of two readings of the dates, one wins if the other leaves this many times as much of its calendar empty.
_CLEARLY_FULLER = 1.5
# Nanoseconds since 1970 fit below this, and so does any count of whole steps in 64 bits.
_MAX_NUMBER = 4e18


@dataclass(frozen=True, eq=False)
class Timeline:
    """Each row's moment, and the calendar that the moments follow."""

    moments: Moments
    calendar: Calendar
    zone: Zone | None = None
    counts_utc: bool = False
    """Whether moments are in UTC. Otherwise they are what the clock showed."""
    spelling: str = ""

    @property
    def is_dated(self) -> bool:
        """Whether the times are dates, and not plain numbers."""
        return not isinstance(self.calendar, NumberLine)

    def clock(self, moments: Moments) -> Moments:
        """What the local clock shows at these moments."""
        return moments + self.zone.offsets_at_utc(moments) if self.zone and self.counts_utc else moments

    def labels(self, moments: Moments, *, unit: str) -> NDArray[Any]:
        """ISO 8601 text as bytes of one width, down to NumPy's `unit`; or the numbers themselves."""
        if not self.is_dated:
            return moments
        distinct, positions = np.unique(moments, return_inverse=True)
        clock = self.clock(distinct)
        text = np.datetime_as_string(clock.astype("M8[us]"), unit=unit).tolist()  # type: ignore[call-overload]
        if self.zone and unit != "D":
            minutes = (
                (clock - distinct if self.counts_utc else self.zone.offsets_at_clock(clock)) // MINUTE
            ).tolist()
            text = [
                f"{t}{'-+'[m >= 0]}{abs(m) // 60:02}:{abs(m) % 60:02}"
                for t, m in zip(text, minutes, strict=True)
            ]
        return np.array(text, dtype=bytes)[positions.reshape(moments.shape)]

    def label_unit(self, moments: Moments) -> str:
        """The coarsest unit that shows these moments and all that follow them on the calendar."""
        if not self.is_dated:
            return ""
        step = self.calendar.step if isinstance(self.calendar, Clock) else DAY
        grain = np.gcd.reduce(moments, initial=step)
        return "D" if grain % DAY == 0 else "s" if grain % SECOND == 0 else "us"


def read_timeline(
    table: Table, time: Column | None, groups: NDArray[np.intp], request: SeriesRequest
) -> Timeline:
    """Read the times of rows that belong to the series `groups`. Without a column, rows are counted."""
    if time is None:
        order = np.argsort(groups, kind="stable")
        positions = np.empty(len(groups))
        positions[order] = 1 + np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
        if not groups.any() and len(groups) > 1 and np.median(np.diff(table.lines)) == 1:
            positions = 1.0 + table.lines - table.lines[0]  # An empty line among values is a missing one.
        return _on_calendar(Timeline(positions, NumberLine(0, 1)), groups, request)
    try:
        return _column_timeline(table, time, groups, request)
    except InputError:
        refuse_mixed_spans(table, time)
        raise


def _column_timeline(
    table: Table, time: Column, groups: NDArray[np.intp], request: SeriesRequest
) -> Timeline:
    filled = [cell for cell in time.distinct if cell not in MISSING]
    if time.kind == "number" and not request.date_format and not all(map(looks_like_date, filled)):
        table.require_filled(time)
        numbers = table.numbers(time)
        if len(huge := np.flatnonzero(np.abs(numbers) > _MAX_NUMBER)):
            raise InputError(f"{table.place(huge)}: '{time.cells[huge[0]]:.40}' is too large to be a time.")
        return _on_calendar(Timeline(numbers, NumberLine(0, 1)), groups, request)

    readings = table.dates(time, request.date_format)
    zone = request.timezone or time.zone
    timelines = [
        _on_calendar(_localised(times, zone, groups, request), groups, request) for times in readings
    ]
    if len(timelines) == 1:
        return timelines[0]
    spans = [_steps_per_time(timeline) for timeline in timelines]
    best, runner_up = sorted(range(len(spans)), key=spans.__getitem__)[:2]
    if spans[runner_up] < _CLEARLY_FULLER * spans[best] and not spans[best] == 1 < spans[runner_up]:
        first, second = sorted((best, runner_up))
        raise InputError(
            f"{table.name}: dates like {time.cells[0]} in the column '{time.name}' can be read in two ways, "
            f"{timelines[first].calendar.name} or {timelines[second].calendar.name}. Choose with "
            f"--date-format {readings[first].spelling} or --date-format {readings[second].spelling}."
        )
    return timelines[best]


def _steps_per_time(timeline: Timeline) -> float:
    """1 for times that are perfectly regular; more with gaps, and with times off the grid."""
    moments = np.unique(timeline.moments)
    steps: Steps = timeline.calendar.steps(moments)
    off_grid = np.mean(timeline.calendar.moments(steps) != moments)
    return float((np.ptp(steps) + 1) / len(np.unique(steps)) * (1 + off_grid))


def _localised(
    times: Times, zone_name: str | None, groups: NDArray[np.intp], request: SeriesRequest
) -> Timeline:
    """Steps shorter than a day are counted in UTC, so that they stay even across a clock change."""
    timeline = Timeline(times.clock, Clock(0, DAY), spelling=times.spelling)
    if zone_name is not None:
        zone = Zone.named(zone_name)
        offsets = (
            zone.offsets_at_clock(times.clock, _is_repeat(times.clock, groups))
            if times.offsets is None
            else times.offsets
        )
    elif times.offsets is not None:
        zone, offsets = Zone.observed(times.clock - times.offsets, times.offsets), times.offsets
    else:
        return timeline
    in_utc = Timeline(
        times.clock - offsets, timeline.calendar, zone, counts_utc=True, spelling=times.spelling
    )
    on_clock = dataclasses.replace(in_utc, moments=in_utc.clock(in_utc.moments), counts_utc=False)
    if request.frequency is not None:
        count, unit = parse_frequency(request.frequency)
        return in_utc if unit in ("second", "minute") or (count, unit) == (1, "hour") else on_clock
    distances = _distances(in_utc.moments, groups)
    return in_utc if len(distances) and np.median(distances) <= 90 * MINUTE else on_clock


def _is_repeat(clock: Moments, groups: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whether a row's series showed the same clock earlier in time. A file may run backwards."""
    direction = -1 if clock[0] > clock[-1] else 1
    order = np.lexsort((direction * np.arange(len(clock)), clock, groups))
    repeats = np.zeros(len(clock), dtype=bool)
    repeats[order[1:]] = (np.diff(clock[order]) == 0) & (np.diff(groups[order]) == 0)
    return repeats


def _on_calendar(timeline: Timeline, groups: NDArray[np.intp], request: SeriesRequest) -> Timeline:
    distinct = np.unique(timeline.moments)
    if request.frequency is not None:
        count, unit = parse_frequency(request.frequency)
        if (unit != "number") != timeline.is_dated:
            kind, example = (
                ("dates", "a unit, as in 2day") if timeline.is_dated else ("plain numbers", "a number")
            )
            raise InputError(
                f"--frequency {request.frequency}: the times are {kind}, so the step needs to be {example}."
            )
        calendar = named_calendar(count, unit, distinct)
    else:
        distances = _distances(timeline.moments, groups)
        distances = distances if len(distances) else np.diff(distinct)
        if timeline.is_dated:
            calendar = infer_calendar(distinct, distances, may_close=request.absent == "gap")
        else:
            calendar = infer_number_line(distinct, distances)
    return dataclasses.replace(timeline, calendar=calendar)


def _distances(moments: Moments, groups: NDArray[np.intp]) -> Moments:
    """The time from each moment to the next of its series."""
    order = np.lexsort((moments, groups))
    is_within = np.diff(groups[order]) == 0
    distances = np.diff(moments[order])
    result: Moments = distances[is_within & (distances > 0)]
    return result
