"""Series on a regular grid, as the model takes them."""

import collections
import itertools
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.arrays import Floats, Integers
from sparsecli.core.events import Event
from sparsecli.formats.series.calendars import Moments, NumberLine
from sparsecli.formats.series.regressors import Regressor
from sparsecli.formats.series.timeline import Timeline


@dataclass(frozen=True, eq=False)
class Track:
    """One series: its values from the first to the last, with NaN at gaps."""

    name: str
    ids: tuple[str, ...]
    first_step: int
    values: Floats
    regressors: Floats
    """[regressor, step], from the first value to the series' last row."""
    available: Floats
    """Over the same steps: 0 or less where nothing could be sold, and NaN where that is not said."""
    shift: int = 0
    """How far its own times lie from the table's calendar, as when its weeks end on another day."""
    lead: int = 0
    """Steps after its last value that are passed over before the forecast starts."""
    is_percentage: bool = False
    """Whether it was written with % and never passed 100."""
    events: tuple[Event, ...] = ()
    column: str = ""
    """The column of its values."""
    level: str = ""
    """In a hierarchy, the ids that it is not summed over."""
    coverage: Floats | None = None
    """For a sum whose parts start apart: at each step, the share of them that had started, by their size."""

    @property
    def stop(self) -> int:
        """The step after its last value."""
        return self.first_step + len(self.values)


@dataclass(frozen=True, eq=False)
class Panel:
    """Every series of a table or an array, on one calendar."""

    timeline: Timeline
    tracks: list[Track]
    rows: int
    id_names: tuple[str, ...] = ()
    regressors: tuple[Regressor, ...] = ()
    time_name: str | None = None
    available_name: str | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    hierarchy: tuple[tuple[str, ...], ...] = ()
    """Paths of ids, each from the coarsest to the finest."""
    members: tuple[Integers, ...] = ()
    """The last tracks are sums. For each of them, the positions of the tracks that it adds up."""

    @property
    def given(self) -> list[Track]:
        """The tracks that are no sums."""
        return self.tracks[: len(self.tracks) - len(self.members)]

    def moments(self, track: Track, start: int, stop: int) -> Moments:
        """The times of a track's steps, counted from its first value."""
        moments: Moments = (
            self.timeline.calendar.moments(track.first_step + np.arange(start, stop)) + track.shift
        )
        return moments

    def labels(self, moments: Moments) -> NDArray[Any]:
        """Times as a result shows them."""
        return self.timeline.labels(moments, unit=self._label_unit)

    @cached_property
    def _label_unit(self) -> str:
        first_step = self.timeline.calendar.moments(np.array([self.tracks[0].first_step]))
        return self.timeline.label_unit(first_step + np.array([track.shift for track in self.tracks]))


def array_panel(rows: Floats, regressors: Floats, names: list[str]) -> Panel:
    """Evenly spaced values [series, step], counted from 1. Each forecast starts after the last step."""
    steps, tracks, unsaid = rows.shape[1], [], np.full(regressors.shape[1], np.nan)
    for name, row in zip(distinct_names([(name,) for name in names]), rows, strict=True):
        known = np.flatnonzero(~np.isnan(row))
        first, stop = (int(known[0]), int(known[-1]) + 1) if len(known) else (steps, steps)
        tracks.append(
            Track(
                name, (), 1 + first, row[first:stop], regressors[:, first:], unsaid[first:], lead=steps - stop
            )
        )
    timeline = Timeline(np.arange(1.0, steps + 1), NumberLine(0, 1))
    return Panel(
        timeline, tracks, steps, regressors=tuple(Regressor(f"x{n}") for n in range(len(regressors)))
    )


def distinct_names(parts: list[tuple[str, ...]]) -> list[str]:
    """Parts joined with /. Where two names would agree, a part with a / is quoted, or a number is added."""
    counts = collections.Counter(map("/".join, parts))
    names: dict[str, None] = {}
    for key in parts:
        name = "/".join(key)
        if counts[name] > 1:
            name = "/".join(f'"{part}"' if "/" in part and len(key) > 1 else part for part in key)
        numbered = (name if n == 1 else f"{name} ({n})" for n in itertools.count(1))
        names[next(candidate for candidate in numbered if candidate not in names)] = None
    return list(names)
