"""Effects that a series may have beside its linear regressors."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparsecli.core.arrays import Flags, Floats, Integers
from sparsecli.core.events import Event
from sparsecli.gp.series import Series

# An event may reach this many days to each side, as Easter does in the week before and after.
REACH_DAYS = 7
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
    surrounds: Event | None = None
    """The effects that surround one event enter together, and share their prior variance."""

    @classmethod
    def of_event(cls, event: Event, row: Floats, *, is_optional: bool = True) -> "Effect":
        """Under the event's name and component."""
        return cls(event.name, "holidays" if event.kind == "holiday" else "events", row, is_optional)

    def with_variance(self, variance: float) -> "Effect":
        """A group's many members need this prior. A lone effect keeps a wide one, which shrinks it less."""
        return dataclasses.replace(self, row=self.row * variance**0.5) if self.surrounds else self


def event_effects(events: Sequence[Event], spans: Floats) -> list[Effect]:
    """For each event its own days and, in daily data, each day of its window as an option."""
    effects = []
    for event in events:
        own = _days_covered(event.days, spans)
        effects.append(Effect.of_event(event, own / max(own.max(), 1), is_optional=False))
        if 1 < len(offsets := np.unique(event.offsets)) <= 31 and step_days(spans) == 1:
            rows = (_days_covered(event.days[event.offsets == offset], spans) for offset in offsets)
            effects += [Effect.of_event(event, row) for row in rows]
    return [effect for effect in effects if np.ptp(effect.row)]


def neighbour_effects(events: Sequence[Event], spans: Floats, distances: Iterable[int]) -> list[Effect]:
    """As options, the steps that lie so many days before (negative) or after each event."""
    rows = ((event, _beside(event, spans, distance)) for distance in distances for event in events)
    return [Effect.of_event(event, row) for event, row in rows if row.any()]


def surrounding_effects(events: Sequence[Event], spans: Floats) -> list[Effect]:
    """For each event of a daily series, a Brownian bridge over the days around it, as its sine series.

    Neighbouring days move alike, so a quiet week shows even where each of its days would pass for noise.
    """
    distances, modes = range(-REACH_DAYS, REACH_DAYS + 1), np.arange(1, 2 * REACH_DAYS + 2)
    angles = np.pi * modes / (len(modes) + 1)
    basis = np.sin(np.outer(angles, modes)) * (np.sin(angles[0] / 2) / np.sin(angles / 2))[:, None]
    return [
        dataclasses.replace(Effect.of_event(event, row), surrounds=event)
        for event in events
        for row in basis @ [_beside(event, spans, distance) for distance in distances]
        if row.any()
    ]


def step_days(spans: Floats) -> float:
    """The length of a step, in days."""
    return float(spans[1, 0] - spans[0, 0])


def _days_covered(days: Integers, spans: Floats) -> Floats:
    """How many of these days lie in each step."""
    first, stop = np.floor(spans)
    counts = np.searchsorted(np.unique(days), [first, np.maximum(first + 1, stop)])
    return np.asarray(counts[1] - counts[0], dtype=float)


def _beside(event: Event, spans: Floats, distance: int) -> Floats:
    """1 at the steps so many days outside the event's window; at distance 0, in the window."""
    is_own = _days_covered(event.days, spans) > 0
    if not distance:
        return is_own.astype(float)
    edge = event.offsets == (event.offsets.min() if distance < 0 else event.offsets.max())
    return np.where(is_own, 0, _days_covered(event.days[edge] + distance, spans).clip(max=1))


def with_shared_holiday(effects: list[Effect], series: Series) -> list[Effect]:
    """What all holidays share, which serves one that was seen rarely or never. Their own days become options.

    In daily data a holiday resembles a Sunday, so it changes a Monday more than it does a Saturday. A lone
    working day between a holiday and a weekend is often taken off too.
    """
    size = len(series.values)
    own = [effect for effect in effects if effect.component == "holidays" and not effect.is_optional]
    if len(own) < 2 or series.spans is None or step_days(series.spans) != 1:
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
    is_off = (holiday > 0) | np.isin(weekdays, (SUNDAY - 1, SUNDAY))
    bridge = np.pad(is_off[:-2] & ~is_off[1:-1] & is_off[2:], 1)
    if bridge[:size].any():
        shared.append(Effect("bridge days", "holidays", bridge.astype(float), False))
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
