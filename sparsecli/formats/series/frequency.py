"""Finding the calendar of a column of times, or making the one that `--frequency` names."""

import dataclasses
import math

import numpy as np

from sparsecli.formats.series.calendars import (
    A_MONDAY,
    DAY,
    HOUR,
    MINUTE,
    WEEK,
    Calendar,
    Clock,
    Moments,
    Months,
    NumberLine,
    month_numbers,
)
from sparsecli.formats.tables.dates import SECOND

# A step fits if this share of the distances lie within this share of a step from one of its multiples.
_MOSTLY = 0.95
_JITTER = 0.25
# A finer grid that every time lies on is taken only if it is at least this full.
_SPARSEST = 0.1
# Steps that never have a row count as closed when chance would leave them all empty less often than this.
_CHANCE = 1e-3
_ROUND_STEPS = np.array(
    [count * 10**power for power in range(6) for count in (1, 2, 5)]
    + [count * unit for unit in (SECOND, MINUTE) for count in (1, 2, 3, 5, 10, 15, 20, 30)]
    + [count * HOUR for count in (1, 2, 3, 4, 6, 8, 12)]
    + [count * DAY for count in (1, 2, 3, 5, 7, 14, 28)]
)


def infer_number_line(moments: Moments, distances: Moments) -> Calendar:
    """The grid of distinct, sorted numbers, given the distances between neighbours within each series."""
    if not len(distances):
        return NumberLine(moments[-1], 1.0)
    usual, shortest = float(np.median(distances)), float(distances.min())
    candidates = [_commonest(distances), usual, shortest]
    if (distances == np.round(distances)).all() and distances.max() < 2**62:
        candidates.append(float(np.gcd.reduce(distances.astype(np.int64))))
    step = next((step for step in candidates if _fits(step, distances)), None)
    if step is None:
        return NumberLine(moments[-1], float(f"{usual:.1g}"))
    # Rounded times, like 1949.083 for February, give their step only on average.
    average = distances.sum() / np.rint(distances / step).sum()
    exact = np.isclose(distances / step, np.rint(distances / step), rtol=0, atol=1e-6).mean() >= _MOSTLY
    return NumberLine(
        _anchor(moments, step) if exact else moments[-1], float(f"{step if exact else average:.12g}")
    )


def infer_calendar(moments: Moments, distances: Moments, *, may_close: bool) -> Calendar:
    """The calendar of distinct, sorted times. With `may_close` it skips what never has a row."""
    if not len(distances):
        return Clock(int(moments[-1]), DAY)
    if months := _infer_months(moments, distances):
        return months
    usual = float(np.median(distances))
    rounded = int(_ROUND_STEPS[np.abs(np.log(_ROUND_STEPS / usual)).argmin()])
    if usual > 1.2 * _ROUND_STEPS[-1]:
        rounded = round(usual / DAY) * DAY
    commonest = int(_commonest(distances))
    repeats = np.mean(distances == commonest) >= 0.3
    candidates = [commonest] * bool(repeats) + [int(np.gcd.reduce(distances)), rounded]
    # Jittered times share a fine grid by accident of their rounding, so a round step that fits comes first.
    if _fits(rounded, distances) and rounded > 4 * candidates[-2]:
        candidates.insert(-2, rounded)
    step = next((step for step in candidates if _fits(step, distances)), None)
    clock = _clock(moments, step or rounded)
    return _with_closed_slots(clock, moments) if may_close and step else clock


def named_calendar(count: float, unit: str, moments: Moments) -> Calendar:
    """The calendar of a `--frequency`. Times that already have that step keep their place within it."""
    if unit == "number":
        return NumberLine(moments[0], count, rounds_down=True)
    if unit == "weekday":
        return Clock(A_MONDAY, DAY, rounds_down=True, open_slots=(0, 1, 2, 3, 4))
    if months := {"month": 1, "quarter": 3, "year": 12}.get(unit):
        step, numbers = int(count * months), month_numbers(moments)
        already = len(np.unique(numbers)) == len(moments) and not (np.diff(numbers) % step).any()
        return (already and _dated_months(moments, step)) or Months(step)
    step = max(
        1, round(count * {"second": SECOND, "minute": MINUTE, "hour": HOUR, "day": DAY, "week": WEEK}[unit])
    )
    already = not (np.diff(moments) % step).any()
    return _clock(moments, step) if already else Clock(A_MONDAY, step, rounds_down=True)


def _commonest(values: Moments) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])


def _fits(step: float, distances: Moments) -> bool:
    multiples = distances / step
    near = (np.abs(multiples - np.rint(multiples)) <= _JITTER) & (multiples > 0.5)
    return bool(near.mean() >= _MOSTLY and np.median(multiples) <= 1 / _SPARSEST)


def _anchor(moments: Moments, step: float) -> float:
    """One of the moments that lies on the grid which most of them share."""
    phases = np.round((moments - moments[-1]) / step % 1, 6) % 1
    return float(moments[phases == _commonest(phases)][-1])


def _clock(moments: Moments, step: int) -> Clock:
    phases = (moments - A_MONDAY) % step
    commonest = int(_commonest(phases))
    if np.mean(phases == commonest) < 0.3:
        # Jittered times: their mean phase on the circle, rounded to a quarter of a step.
        turn = np.angle(np.exp(2j * np.pi * phases / step).mean()) / (2 * np.pi)
        grain = DAY if step > DAY else step // 4 or 1
        commonest = round(turn * step / grain) * grain % step
        if step >= DAY and not (moments % DAY).any():
            commonest -= commonest % DAY
    return Clock(A_MONDAY + commonest, step)


def _infer_months(moments: Moments, distances: Moments) -> Months | None:
    if np.mean(distances >= 24 * DAY) < _MOSTLY:
        return None
    step = int(np.gcd.reduce(np.maximum(np.rint(distances / (30.436875 * DAY)), 1).astype(np.int64)))
    if dated := _dated_months(moments, step):
        return dated
    # Readings taken about once a month, unless they keep a fixed distance such as four weeks.
    numbers = month_numbers(moments)
    if np.mean(distances == _commonest(distances)) > 0.8 or len(np.unique(numbers)) < _MOSTLY * len(numbers):
        return None
    return Months(step, int(numbers[-1] % step), int(np.median(_days_of_month(moments))))


def _dated_months(moments: Moments, step: int) -> Months | None:
    """The rule of dating that most of the moments follow, if there is one."""
    numbers = month_numbers(moments)
    if (numbers % step != numbers[-1] % step).any():
        step = math.gcd(step, *np.diff(numbers).tolist())
    plain = Months(step, int(numbers[-1] % step), time_of_day=int(_commonest(moments % DAY)))
    rules = [
        dataclasses.replace(plain, day=31),
        dataclasses.replace(plain, day=int(_commonest(_days_of_month(moments)))),
        dataclasses.replace(plain, day=31, off_weekend="backward"),
        dataclasses.replace(plain, day=1, off_weekend="forward"),
    ]
    shares = [np.mean(rule.moments(rule.steps(moments)) // DAY == moments // DAY) for rule in rules]
    return rules[int(np.argmax(shares))] if max(shares) >= 0.8 else None


def _days_of_month(moments: Moments) -> Moments:
    days = moments.astype("M8[us]").astype("M8[D]")
    numbers: Moments = (days - days.astype("M8[M]")).astype(np.int64) + 1
    return numbers


def _with_closed_slots(clock: Clock, moments: Moments) -> Clock:
    if clock.step > DAY or DAY % clock.step or clock.step < MINUTE:
        return clock
    per_day = DAY // clock.step
    slots = np.unique(clock.steps(moments))
    open_days = np.isin(np.arange(7), slots // per_day % 7)
    open_times = np.isin(np.arange(per_day), slots % per_day)
    # How often each slot of the week came round between the first and the last moment.
    week = np.arange(7 * per_day)
    visits = ((slots[-1] - week) // len(week) - (slots[0] - 1 - week) // len(week)).reshape(7, per_day)
    seen = visits[np.ix_(open_days, open_times)].sum()
    empty = (seen - len(slots) + 1) / (seen + 2)

    def closed(chances: Moments) -> Moments:
        """Of slots without a row, those that came round so often that they would have had one."""
        result: Moments = empty**chances < _CHANCE
        return result

    closed_days = ~open_days & closed(visits[:, open_times].sum(axis=1)) & (visits.min(axis=1) >= 2)
    if open_days[:5].all() and not open_days[5:].any() and visits[5:].min() >= 1:
        closed_days[5:] = True
    closed_times = ~open_times & closed(visits[open_days].sum(axis=0)) & (visits[open_days].sum(axis=0) >= 3)
    is_open = np.outer(~closed_days, ~closed_times).ravel()
    return clock if is_open.all() else dataclasses.replace(clock, open_slots=tuple(week[is_open].tolist()))
