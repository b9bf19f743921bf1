"""What happened to each series, noted as its forecast streams past."""

import collections
from dataclasses import dataclass, field

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.formats.series.panel import Track
from sparsecli.gp.continuous import USUAL_WINDOW
from sparsecli.gp.pooling import Pool
from sparsecli.gp.series import Explanation, Forecast
from sparsecli.jobs.forecast.read import unavailable, unexplained

PREVIEW_ROWS = 5


@dataclass
class Findings:
    """What the summary needs from the forecasts."""

    drift: float
    """The slow sellers' common change per step."""
    pool: Pool
    statuses: dict[str, list[str]] = field(default_factory=lambda: collections.defaultdict(list))
    periods: list[tuple[float, ...]] = field(default_factory=list)
    cycles: list[tuple[float, ...]] = field(default_factory=list)
    anomalies: list[tuple[int, int, str]] = field(default_factory=list)
    """The series, the step within it, and 'spike', 'shift' or 'stockout'."""
    treated: dict[str, list[tuple[Track, int]]] = field(default_factory=lambda: collections.defaultdict(list))
    """The series that got each special treatment, with the step at which it starts."""
    calendar_effects: collections.Counter[str] = field(default_factory=collections.Counter)
    outside_window: list[int] = field(default_factory=list)
    """For each series that is longer than its window, how many values lie before that."""
    unexplained: int = 0
    """Values that count as gaps because a regressor is blank."""
    thin: list[str] = field(default_factory=list)
    """The series whose forecast rests on a small part of their values."""
    effects: list[Floats] = field(default_factory=list)
    first: list[Forecast] = field(default_factory=list)

    def add(self, track: Track, forecast: Forecast) -> None:
        """Note the next series."""
        index, found = len(self.periods), forecast.explanation
        self.statuses[found.status].append(f"'{track.name}' ({found.message})")
        self.periods.append(found.periods)
        if found.cycles:
            self.cycles.append(found.cycles)
        for kind, steps in ("spike", found.outliers), ("shift", found.shifts), ("stockout", found.stockouts):
            self.anomalies += [(index, step, kind) for step in steps.tolist()]
        treatments = {
            "counts": 0 if found.likelihood == "counts" and found.discontinued is None else None,
            "launched": found.launch or None,
            "discontinued": found.discontinued,
            "returns": 0 if found.returns else None,
            "borrows": 0 if found.borrows else None,
            "clock": 0 if found.follows_clock else None,
        }
        for treatment, step in treatments.items():
            if step is not None:
                self.treated[treatment].append((track, step))
        if len(found.stockouts):
            starts = found.stockouts[np.diff(found.stockouts, prepend=-2) > 1]
            self.treated["stockout"].append((track, int(starts[-1])))
        if found.calendar_effects:
            self.calendar_effects.update(found.calendar_effects)
        if found.status != "failed" and found.discontinued is None:
            self._count_unused(track, found)
        if found.effects is not None:
            self.effects.append(found.effects)
        if len(self.first) < PREVIEW_ROWS:
            self.first.append(forecast)

    def _count_unused(self, track: Track, found: Explanation) -> None:
        first_modelled = found.first_modelled
        if not first_modelled and not len(track.regressors):
            return
        known, blank = ~np.isnan(track.values) & ~unavailable(track), unexplained(track)
        known[: found.launch] = False
        total, used = int(known.sum()), int((known & ~blank)[first_modelled:].sum())
        self.unexplained += int((known & blank)[first_modelled:].sum())
        if known[:first_modelled].any():
            self.outside_window.append(int(known[:first_modelled].sum()))
        # A long series fills the window, which is no cause for a warning. Gaps can shrink it.
        if 2 * used < min(total, USUAL_WINDOW):
            self.thin.append(f"'{track.name}' ({used:,} of {total:,})")
