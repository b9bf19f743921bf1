"""Effects that a series may have beside its linear regressors, and the choice among them by evidence."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparsecli.core.arrays import Flags, Floats, Integers
from sparsecli.core.events import Event
from sparsecli.gp.series import Series

# An event may reach this many days to each side, which covers Holy Week. A week reaches its neighbours.
REACH_DAYS = 3
# A regressor with this many different values may bend, at these quantiles.
MIN_CURVE_VALUES = 12
KNOTS = (0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 0.95)
ANY_HOLIDAY = "holidays in common"
SUNDAY = 3
"""Its remainder, for days counted from 1970."""


@dataclass(frozen=True, eq=False)
class Effect:
    """A regressor over the series' steps and the horizon, of about unit size."""

    name: str
    component: Literal["regressors", "holidays", "events"]
    row: Floats
    is_optional: bool
    """Whether it enters only if the evidence asks for it."""
    bends: int | None = None
    """The regressor whose effect it bends or delays."""


def event_effects(events: Sequence[Event], spans: Floats) -> list[Effect]:
    """For each event its own days and, as options, each day of its window and the days around that."""
    if not events:
        return []
    first = np.floor(spans[0])
    stop = np.maximum(first + 1, np.floor(spans[1]))
    length = float(np.median(stop - first))
    neighbours = range(1, REACH_DAYS + 1) if length == 1 else [7] if length == 7 else []

    def variants(event: Event) -> Iterator[tuple[Floats, bool]]:
        def cover(days: Integers) -> Floats:
            days = np.unique(days)
            return np.asarray(np.searchsorted(days, stop) - np.searchsorted(days, first), dtype=float)

        own = cover(event.days)
        yield own / max(own.max(), 1), False
        if length == 1 and 1 < len(offsets := np.unique(event.offsets)) <= 31:
            yield from ((cover(event.days[event.offsets == offset]), True) for offset in offsets)
        for distance in neighbours if event.kind != "peak" else []:
            for days in (event.days - distance, event.days + distance):
                edge = event.offsets == (
                    event.offsets.min() if days[0] < event.days[0] else event.offsets.max()
                )
                yield np.minimum(cover(days[edge]), 1) * (own == 0), True

    return [
        Effect(event.name, "holidays" if event.kind == "holiday" else "events", row, is_optional)
        for event in events
        for row, is_optional in variants(event)
        if row.any() and not row.all()
    ]


def with_shared_holiday(effects: list[Effect], series: Series) -> list[Effect]:
    """What all holidays share, which serves one that was seen rarely or never. Their own days become options.

    In daily data a holiday resembles a Sunday, so it changes a Monday more than it does a Saturday.
    """
    size = len(series.values)
    own = [effect for effect in effects if effect.component == "holidays" and not effect.is_optional]
    if len(own) < 2 or series.spans is None or not 0.99 < np.median(series.spans[1] - series.spans[0]) < 1.01:
        return effects
    holiday, weekdays = np.max([effect.row for effect in own], axis=0), series.spans[0].astype(int) % 7
    ordinary = ~np.isnan(series.values) & (holiday[:size] == 0)
    counts = np.bincount(weekdays[:size][ordinary], minlength=7)
    profile = np.bincount(weekdays[:size][ordinary], series.values[ordinary], 7) / np.maximum(counts, 1)
    shared = [Effect(ANY_HOLIDAY, "holidays", holiday, False)]
    if counts.all() and np.ptp(profile):
        shared.append(
            Effect("", "holidays", holiday * (profile[SUNDAY] - profile[weekdays]) / np.ptp(profile), False)
        )
    return shared + [
        Effect(e.name, e.component, e.row, bool(e.row[:size].any())) if e in own else e for e in effects
    ]


def curve_effects(series: Series) -> list[Effect]:
    """Options for each regressor: hinges that bend its effect, and the same one step later."""
    effects, size = [], len(series.values)
    for index, regressor in enumerate(() if series.regressors is None else series.regressors):
        rows = [regressor]
        if len(np.unique(regressor[:size])) >= MIN_CURVE_VALUES:
            knots = np.unique(np.quantile(regressor[:size], KNOTS))
            rows += [np.maximum(side * (regressor - knot), 0) for knot in knots for side in (1, -1)]
        delayed = [np.append(row[0], row[:-1]) for row in rows]
        for position, row in enumerate(rows[1:] + delayed):
            if (std := row[:size].std()) > 1e-9 * np.abs(row).max():
                bends = None if position == len(rows) - 1 else index
                effects.append(Effect("", "regressors", (row - row[:size].mean()) / std, True, bends))
    return effects


def marked_steps(effects: Sequence[Effect], size: int) -> Flags:
    """Which of the first steps lie on the own days of these holidays or events."""
    marked = np.zeros(size, dtype=bool)
    for effect in effects:
        if not effect.is_optional:
            marked |= effect.row[:size] != 0
    return marked


def explained_steps(series: Series) -> Flags:
    """The steps of the history that have an event, or the rarer value of a yes-or-no regressor."""
    size = len(series.values)
    events = [] if series.spans is None or not series.events else event_effects(series.events, series.spans)
    explained = marked_steps(events, size)
    for regressor in () if series.regressors is None else series.regressors[:, :size]:
        if len(np.unique(regressor)) == 2:
            explained |= regressor != np.median(regressor)
    return explained


def option_threshold(count: int) -> float:
    """The squared score that one of so many options must reach, as the largest of them may by chance."""
    return 4 + 2 * math.log(max(count, 1))


def select_effects(gram: Floats, scores: Floats, thresholds: Floats | float) -> dict[int, float]:
    """Add effects one at a time while the evidence rises (Tipping and Faul, AISTATS 2003).

    For candidates D, a precision P and data z, `gram` is DPDᵀ and `scores` is DPz. With s from the diagonal
    and q from the scores, the best prior variance is (q²/s − 1)/s. It is given for each that enters.
    """
    gram, scores, chosen = gram.copy(), scores.copy(), dict[int, float]()
    # What the chosen ones leave of a candidate must be more than rounding.
    floor = 1e-6 * gram.diagonal() + 1e-12
    while len(chosen) < len(scores):
        information = gram.diagonal().copy()
        ratios = np.where(information > floor, scores**2 / np.maximum(information, floor), 0)
        ratios[list(chosen)] = 0
        best = int((ratios - thresholds).argmax())
        if (ratios - thresholds)[best] <= 0:
            break
        chosen[best] = (ratios[best] - 1) / information[best]
        gain = gram[best] / (information[best] + 1 / chosen[best])
        scores -= gain * scores[best]
        gram -= np.outer(gain, gram[best])
    return chosen
