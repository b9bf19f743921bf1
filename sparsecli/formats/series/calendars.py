"""Calendars: regular grids of times, with each step numbered."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from sparsecli.formats.tables.dates import SECOND

MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
A_MONDAY = 4 * DAY
YEAR_DAYS = 365.25
WEEKDAY_NAMES = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")

Moments = NDArray[Any]
"""Microseconds since 1970, or plain numbers."""
Steps = NDArray[np.int64]

# A season longer than this many steps does not fit twice into what a model sees.
_MAX_PERIOD = 4096


class Calendar(Protocol):
    """A grid of times."""

    @property
    def name(self) -> str:
        """The step, as the summary says it."""

    @property
    def periods(self) -> tuple[float, ...]:
        """The seasons that such data tends to have, in steps."""

    @property
    def steps_per_year(self) -> float | None:
        """None if the times are no dates."""

    def steps(self, moments: Moments) -> Steps:
        """The step that each moment belongs to."""

    def moments(self, steps: Steps) -> Moments:
        """The time of each step."""


@dataclass(frozen=True)
class NumberLine:
    """Plain numbers at equal distances."""

    origin: float
    step: float
    rounds_down: bool = False
    periods: tuple[float, ...] = ()
    steps_per_year: None = None

    @property
    def name(self) -> str:
        return f"steps of {self.step:.6g}"

    def steps(self, moments: Moments) -> Steps:
        steps: Steps = np.floor(
            (moments - self.origin) / self.step + (1e-6 if self.rounds_down else 0.5)
        ).astype(np.int64)
        return steps

    def moments(self, steps: Steps) -> Moments:
        moments = self.origin + steps * self.step
        if float(self.origin).is_integer() and float(self.step).is_integer() and abs(self.origin) < 2**62:
            return moments.astype(np.int64)
        return np.round(moments, 9 - int(np.log10(self.step)))


@dataclass(frozen=True)
class Clock:
    """A fixed duration. With `open_slots`, only those steps of each week count, as on weekdays.

    `origin` is the first step of a week that starts on Monday.
    """

    origin: int
    step: int
    rounds_down: bool = False
    open_slots: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        units = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": MINUTE, "second": SECOND}
        unit = next((name for name, length in units.items() if self.step % length == 0), "second")
        count = self.step / units[unit]
        single = {"week": "weekly", "day": "daily", "hour": "hourly"}.get(unit, f"every {unit}")
        name = single if count == 1 else f"every {count:g} {unit}s"
        if not self.open_slots:
            return name
        days, per_day = self._open_days(), len(self.open_slots) // len(self._open_days())
        if len(days) < 7:
            name += " on " + (
                "weekdays" if days == [0, 1, 2, 3, 4] else ", ".join(WEEKDAY_NAMES[d] for d in days)
            )
        return name + (f", {per_day} steps a day" if per_day < DAY // self.step else "")

    @property
    def periods(self) -> tuple[float, ...]:
        per_week = len(self.open_slots) or WEEK / self.step
        if self.step >= DAY:
            periods = [per_week * YEAR_DAYS / 7, *([per_week] if self.step == DAY else [])]
        else:
            periods = [per_week / (len(self._open_days()) or 7), per_week]
        return tuple(sorted({float(period) for period in periods if 2 <= period <= _MAX_PERIOD}))

    @property
    def steps_per_year(self) -> float:
        return (len(self.open_slots) or WEEK / self.step) * YEAR_DAYS / 7

    def steps(self, moments: Moments) -> Steps:
        slots: Steps = (moments - self.origin + (0 if self.rounds_down else self.step // 2)) // self.step
        if not self.open_slots:
            return slots
        weeks, within = np.divmod(slots, WEEK // self.step)
        steps: Steps = (
            weeks * len(self.open_slots) + np.searchsorted(self.open_slots, within, side="right") - 1
        )
        return steps

    def moments(self, steps: Steps) -> Moments:
        if not self.open_slots:
            return self.origin + steps * self.step
        weeks, within = np.divmod(steps, len(self.open_slots))
        moments: Moments = self.origin + weeks * WEEK + np.array(self.open_slots)[within] * self.step
        return moments

    def _open_days(self) -> list[int]:
        return sorted({slot * self.step // DAY for slot in self.open_slots})


@dataclass(frozen=True)
class Months:
    """A whole number of months, dated on a day of the month. Day 31 is the last day of any month."""

    step: int
    first_month: int = 0
    day: int = 1
    time_of_day: int = 0
    off_weekend: Literal["forward", "backward"] | None = None

    @property
    def name(self) -> str:
        name = {1: "monthly", 3: "quarterly", 12: "yearly"}.get(self.step, f"every {self.step} months")
        if self.off_weekend:
            return f"{name}, on the {'first' if self.day == 1 else 'last'} weekday"
        return name + {1: "", 31: ", on the last day"}.get(self.day, f", on day {self.day}")

    @property
    def periods(self) -> tuple[float, ...]:
        return (12 / self.step,) if self.step <= 6 else ()

    @property
    def steps_per_year(self) -> float:
        return 12 / self.step

    def steps(self, moments: Moments) -> Steps:
        return (month_numbers(moments) - self.first_month) // self.step

    def moments(self, steps: Steps) -> Moments:
        months = (self.first_month + steps * self.step).astype("M8[M]")
        days = np.minimum(months.astype("M8[D]") + (self.day - 1), (months + 1).astype("M8[D]") - 1)
        if self.off_weekend:
            days = np.busday_offset(days, 0, roll=self.off_weekend)
        moments: Moments = days.astype(np.int64) * DAY + self.time_of_day
        return moments


def month_numbers(moments: Moments) -> Steps:
    """Months since January 1970."""
    return moments.astype("M8[us]").astype("M8[M]").astype(np.int64)
