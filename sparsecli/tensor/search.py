"""Learning the ranks of any tensor model.

1. Fit from too many components. The model's own sweeps drop those whose means collapse to zero.
2. Try deleting one more, and keep the deletion as soon as a refit's ELBO passes the fit's. Repeat from there
   until none does, and only then settle again.
3. If all components stayed, start again from a higher rank.
"""

import copy
import math
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.counts import CountCP
from sparsecli.tensor.model import TensorModel
from sparsecli.tensor.noise import NoisePrecision
from sparsecli.tensor.settings import TensorSettings

# Sweeps of CP in which the noise is held low, so that every component can find a direction.
WARM_UP = 36
# The ELBO has settled when a sweep gains less than this for each observed cell.
TOLERANCE, PICTURE_TOLERANCE = 5e-5, 6e-3
MAX_SWEEPS = 400
# Sweeps that a deletion, or a thawed copy, gets to prove itself in.
TRIAL_SWEEPS = 30
GROWTH = 1.5
# Above this noise precision a fit is tried against a thawed copy.
FROZEN_ABOVE = 50


@dataclass(frozen=True, eq=False)
class TensorFit:
    """A fitted `model` of the data divided by `scale`."""

    model: TensorModel
    scale: float
    start: tuple[int, ...]
    """The ranks that it started from."""
    converged: bool
    crowded: bool
    """Whether a higher start, which was not allowed, might have kept more."""
    elbo: Array
    """After each sweep from the end of the warm-up on."""
    ranks: Array
    """[sweep, mode or bond]."""


def normalised(cells: Cells) -> tuple[Cells, float]:
    """The cells divided by their root mean square, and that number."""
    largest = float(np.nanmax(np.abs(cells.values), initial=0)) or 1.0
    scale = largest * math.sqrt(cells.with_values(cells.values / largest).energy / cells.count) or 1.0
    return cells.with_values(cells.values / scale), scale


def fit(cells: Cells, settings: TensorSettings, seed: int, progress: Progress = no_progress) -> TensorFit:
    """Fit the model, and learn its ranks unless they are given."""
    cells, scale = normalised(cells)
    start, full = settings.starting_ranks(cells), settings.full_ranks(cells.shape)
    while True:
        search = RankSearch(cells, settings, start, np.random.default_rng(seed), scale, progress)
        converged = search.run()
        while isinstance(search.model, CountCP) and search.model.raise_dispersion():
            converged = search.run()
        kept = zip(search.model.ranks, start, full, strict=True)
        grows = not settings.rank and settings.model != "picture"
        crowded = [grows and rank >= began and began < most for rank, began, most in kept]
        wanted = tuple(
            math.ceil(GROWTH * began) if grow else min(began, rank + 2)
            for began, grow, rank in zip(start, crowded, search.model.ranks, strict=True)
        )
        higher = settings.limited(wanted, cells.shape)
        if not any(crowded) or all(np.less_equal(higher, start)) or any(np.less(higher, search.model.ranks)):
            break
        start = higher
    elbo, ranks = map(np.array, zip(*search.history, strict=True))
    return TensorFit(search.model.completed_by(cells), scale, start, converged, any(crowded), elbo, ranks)


class RankSearch:
    """One fit from one random start."""

    def __init__(
        self,
        cells: Cells,
        settings: TensorSettings,
        ranks: tuple[int, ...],
        random: np.random.Generator,
        scale: float,
        progress: Progress = no_progress,
    ) -> None:
        self.model = settings.build(cells, ranks, random, scale)
        self.history: list[tuple[float, tuple[int, ...]]] = []
        self._tolerance = cells.count * (PICTURE_TOLERANCE if settings.model == "picture" else TOLERANCE)
        self._progress, self._sweeps = progress, 0
        self._may_thaw = not settings.rank and not self.model.noise.fixed
        for _ in range(WARM_UP if settings.model == "cp" else 0):
            self._sweep(self.model, warming=True)

    def run(self) -> bool:
        """Settle, and delete components while that raises the ELBO. Returns whether it converged."""
        converged = self.settle(TRIAL_SWEEPS)
        frozen = self._may_thaw and self.model.noise.precision > FROZEN_ABOVE
        if frozen and self._beats_the_model(thawed := self._thawed()):
            self.model, converged = thawed, False
            self.history.append((thawed.elbo, thawed.ranks))
        converged = converged or self.settle(MAX_SWEEPS)
        while (better := next(filter(self._beats_the_model, self.model.smaller()), None)) is not None:
            self.model, converged = better, False
            self.history.append((better.elbo, better.ranks))
        return converged or self.settle(MAX_SWEEPS)

    def settle(self, max_sweeps: int) -> bool:
        """Sweep until little is gained. Returns whether that happened."""
        previous = -math.inf
        for _ in range(max_sweeps):
            ranks = self.model.ranks
            self._sweep(self.model)
            self.history.append((self.model.elbo, ranks))
            if self.model.elbo - previous < self._tolerance and self.model.ranks == ranks:
                return True
            previous = self.model.elbo
        return False

    def _thawed(self) -> TensorModel:
        """With little noise, twin components take for ever to merge. A copy that assumes more lets them."""
        trial = copy.copy(self.model)
        trial.noise = NoisePrecision(fixed=True)
        for _ in range(TRIAL_SWEEPS):
            self._sweep(trial)
        trial.noise = NoisePrecision()
        return trial

    def _beats_the_model(self, trial: TensorModel) -> bool:
        previous = -math.inf
        for remaining in reversed(range(TRIAL_SWEEPS)):
            self._sweep(trial)
            # Gains shrink from sweep to sweep, so a trial that cannot catch up at this rate is lost.
            if not 0 < self.model.elbo - trial.elbo <= (remaining + 1e-9) * (trial.elbo - previous):
                break
            previous = trial.elbo
        return trial.elbo > self.model.elbo

    def _sweep(self, model: TensorModel, *, warming: bool = False) -> None:
        model.sweep(warming=warming)
        self._sweeps += 1
        # The number of sweeps is not known ahead, so the bar slows down as they add up.
        self._progress(self._sweeps, self._sweeps + TRIAL_SWEEPS)
