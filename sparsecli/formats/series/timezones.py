"""Offsets from UTC: those of a named zone, or those that a file's own times showed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.formats.series.calendars import Moments


@dataclass(frozen=True, eq=False)
class Zone:
    """Without a name, each observed offset holds until the next, and the last one for good."""

    name: str | None
    changes: Moments
    offsets: Moments

    @classmethod
    def named(cls, name: str) -> "Zone":
        """A zone of the IANA database."""
        return cls(name, np.zeros(0), np.zeros(0))

    @classmethod
    def observed(cls, utc: Moments, offsets: Moments) -> "Zone":
        """The zone that these moments and their offsets describe."""
        changes, rows = np.unique(utc, return_index=True)
        return cls(None, changes, offsets[rows])

    def offsets_at_utc(self, utc: Moments) -> Moments:
        """The offset in force at each moment."""
        if self.name is None:
            return self._latest(self.changes, utc)
        clock = _index(utc).tz_localize("UTC").tz_convert(self.name).tz_localize(None)
        offsets: Moments = clock.as_unit("us").asi8 - utc
        return offsets

    def offsets_at_clock(self, clock: Moments, repeated: NDArray[np.bool_] | None = None) -> Moments:
        """The offset when the clock showed these times. `repeated` marks an hour's second coming."""
        if self.name is None:
            return self._latest(self.changes + self.offsets, clock)
        first_time = np.ones(len(clock), dtype=bool) if repeated is None else ~repeated
        utc = _index(clock).tz_localize(self.name, ambiguous=first_time, nonexistent="shift_forward")
        offsets: Moments = clock - utc.as_unit("us").asi8
        return offsets

    def _latest(self, changes: Moments, moments: Moments) -> Moments:
        offsets: Moments = self.offsets[np.maximum(np.searchsorted(changes, moments, side="right") - 1, 0)]
        return offsets


def _index(moments: Moments) -> Any:
    import pandas as pd

    return pd.DatetimeIndex(moments.astype("M8[us]"))
