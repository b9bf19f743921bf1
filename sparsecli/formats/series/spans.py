"""Which stretch of time each step stands for, so that a holiday falls into the right week."""

from typing import Literal

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.formats.series.calendars import A_MONDAY, DAY, WEEK, Clock, Months, month_numbers
from sparsecli.formats.series.names import words_of
from sparsecli.formats.series.panel import Panel, Track

Stamp = Literal["start", "end"]
_FRIDAY = 4


def usual_stamp(panel: Panel, track: Track) -> Stamp:
    """Whether dates start or end their step, by the column's name, and else by custom.

    Weeks that are dated Friday to Sunday end on that day, as in pandas and in retail.
    """
    calendar, words = panel.timeline.calendar, set(words_of(panel.time_name or ""))
    if isinstance(calendar, Clock) and calendar.rounds_down:
        return "start"
    if words & {"start", "starting", "begin", "beginning", "commencing"}:
        return "start"
    if words & {"end", "ending", "ended"}:
        return "end"
    date = int(panel.moments(track, 0, 1)[0])
    if isinstance(calendar, Months):
        return "end" if month_numbers(np.array(date + 4 * DAY)) > month_numbers(np.array(date)) else "start"
    is_weekly = isinstance(calendar, Clock) and calendar.step % WEEK == 0
    return "end" if is_weekly and (date - A_MONDAY) % WEEK // DAY >= _FRIDAY else "start"


def step_spans(panel: Panel, track: Track, count: int, stamp: Stamp) -> Floats:
    """[2, step]: when a track's first steps start and stop, in days since 1970 on the local clock."""
    calendar = panel.timeline.calendar
    clock = panel.timeline.clock(panel.moments(track, -1, count + 1))
    if isinstance(calendar, Clock) and calendar.step < DAY:
        starts = clock[1:-1] - calendar.step * (stamp == "end")
        return np.array([starts / DAY, (starts + calendar.step) / DAY])
    days = (clock // DAY).astype(float)
    # A day stands for itself, even if a closed weekend follows it.
    if isinstance(calendar, Clock) and calendar.step == DAY:
        return np.array([days[1:-1], days[1:-1] + 1])
    return np.array([days[1:-1], days[2:]]) if stamp == "start" else np.array([days[:-2], days[1:-1]]) + 1
