"""Peaks and dips of a daily series that recur on a day of the month, its last day, or a date of the year."""

import calendar
from collections.abc import Sequence

import numpy as np

from sparsecli.core.arrays import Floats, Integers
from sparsecli.core.events import Event

# Standard errors by which a typical occurrence must stand out. There are 400 candidates, and heavy tails.
MIN_SCORE = 5.0
# Each occurrence, in robust standard deviations. Less is a gentle season, which the kernels follow better.
MIN_HEIGHT = {"month": 1.0, "year": 4.0}
MIN_OCCURRENCES = {"month": 3, "year": 2}
# Days on each side that tell what an ordinary day would have been.
REACH = 5
_LAST_DAY = 31


def recurring_peaks(values: Floats, days: Integers, known: Sequence[Event] = ()) -> list[Event]:
    """The peaks that no `known` event explains. `days` runs on over the horizon, and so do the peaks."""
    if len(values) < 28 * (MIN_OCCURRENCES["month"] - 1) + REACH:
        return []
    heights = _heights(values, days[: len(values)] % 7)
    for event in known:
        heights[np.isin(days[: len(values)], event.days)] = np.nan
    months = days.astype("M8[D]").astype("M8[M]")
    day_of_month = days - months.astype("M8[D]").astype(int)
    is_last = days + 1 == (months + 1).astype("M8[D]").astype(int)
    # The last day comes before the 31st, and a day of the month before its dates, which it explains.
    groupings = [
        ("month", np.where(is_last, _LAST_DAY, -1)),
        ("month", day_of_month),
        ("year", months.astype(int) % 12 * 31 + day_of_month),
    ]
    events = []
    for cycle, keys in groupings:
        for key in _outstanding(heights, keys[: len(values)], cycle):
            own = days[keys == key]
            events.append(Event(_name(cycle, key), "peak", own, np.zeros_like(own)))
            heights[keys[: len(values)] == key] = np.nan
    return events


def _heights(values: Floats, weekdays: Integers) -> Floats:
    """How far each value lies from its neighbours and its weekday's custom, in robust standard deviations."""
    known = ~np.isnan(values)
    steps = np.arange(len(values))
    # A root evens out the noise of counts, and of sales that grow.
    filled = np.interp(steps, steps[known], values[known])
    filled = np.sqrt(filled) if filled.min() >= 0 else filled

    def local(series: Floats) -> Floats:
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(series, REACH, "reflect"), 2 * REACH + 1)
        return np.sort(windows, axis=1)[:, REACH]

    swings = filled - local(filled)
    for weekday in np.unique(weekdays[known]):
        filled[weekdays == weekday] -= np.median(swings[known & (weekdays == weekday)])
    heights = np.where(known, filled - local(filled), np.nan)
    std = max(
        np.quantile(np.abs(heights[known]), 0.9) / 1.645, 0.25 * heights[known].std(), 1e-9 * filled.std()
    )
    result: Floats = heights / (std or 1)
    return result


def _outstanding(heights: Floats, keys: Integers, cycle: str) -> list[int]:
    """The keys of which three quarters of the occurrences stand out to one side."""
    known = (keys >= 0) & ~np.isnan(heights)
    order = np.lexsort((heights[known], keys[known]))
    ordered = heights[known][order]
    names, starts, counts = np.unique(keys[known][order], return_index=True, return_counts=True)
    least = np.maximum(ordered[starts + counts // 4], -ordered[starts + counts - 1 - counts // 4])
    stands_out = (least > MIN_HEIGHT[cycle]) & (least * np.sqrt(counts) > MIN_SCORE)
    found: list[int] = names[stands_out & (counts >= MIN_OCCURRENCES[cycle])].tolist()
    return found


def _name(cycle: str, key: int) -> str:
    if cycle == "year":
        return f"{key % 31 + 1} {calendar.month_name[key // 31 + 1]}"
    return "the last day of the month" if key == _LAST_DAY else f"day {key + 1} of the month"
