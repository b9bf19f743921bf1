"""Seasons that follow the local clock, in a series whose steps count elapsed time."""

import dataclasses

import numpy as np

from sparsecli.core.arrays import Floats, Integers
from sparsecli.gp.effects import step_days
from sparsecli.gp.series import Series

# The days before a change that are compared with those after it.
_DAYS_COMPARED = 7


def clock_slots(series: Series) -> Integers | None:
    """Each step's place on the clock, which skips and repeats a few; None if that is the step itself.

    It is also None if the daily pattern kept to elapsed time at past changes, as the sun's does.
    """
    if series.spans is None:
        return None
    starts, step = series.spans[0], step_days(series.spans)
    slots = np.rint((starts - starts[0]) / step).astype(np.intp)
    changes = slots - np.arange(len(slots))
    # Opening hours skip steps too, but more than an hour or two.
    if not changes.any() or np.ptp(changes) * step > 0.1 or slots.min() < 0:
        return None
    size, per_day = len(series.values), round(1 / step)
    clocked, preference = on_clock(series.values, slots), 0.0
    for lag in range(per_day, min(size, _DAYS_COMPARED * per_day + 1), per_day):
        steps = lag + np.flatnonzero(changes[lag:size] != changes[: size - lag])
        earlier = np.array([series.values[steps - lag], clocked[np.maximum(slots[steps] - lag, 0)]])
        elapsed_error, clock_error = np.abs(series.values[steps] - earlier)
        preference += np.nansum(elapsed_error - clock_error)
    return slots if preference >= 0 else None


def on_clock(values: Floats, slots: Integers) -> Floats:
    """The values by slot. A skipped slot is a gap, and a repeated one takes its later value."""
    steps = np.flatnonzero(~np.isnan(values))
    clocked = np.full(slots[steps].max() + 1, np.nan)
    clocked[slots[steps]] = values[steps]
    return clocked


def series_on_clock(series: Series, slots: Integers, horizon: int) -> tuple[Series, Integers]:
    """The series with a step for each slot, and where each step of the horizon lies in its horizon."""
    values = on_clock(series.values, slots)
    # The repeated hour may have been seen once already. The next slot then stands in for it.
    future = np.maximum(slots[len(series.values) + series.lead :][:horizon], len(values))
    every_slot = np.arange(future.max() + 1)
    steps = np.minimum(np.searchsorted(np.maximum.accumulate(slots), every_slot), len(slots) - 1)
    clocked = dataclasses.replace(series.at(steps), values=values, lead=int(future.min()) - len(values))
    if clocked.spans is not None:
        clocked.spans[:] += (every_slot - slots[steps]) * step_days(clocked.spans)
    return clocked, future - future.min()
