"""Fits that are judged on cells hidden from them, in the pattern of the tensor's own gaps."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.search import RankSearch, normalised
from sparsecli.tensor.settings import TensorSettings

# More hidden cells judge better, and leave a fit that is less like the one on all of them.
HIDDEN_SHARE = 0.1
# Fewer hidden cells than this decide nothing.
MIN_HIDDEN_CELLS = 50
# These fits stop early: averaging several gains more than finishing one.
FIRST_SWEEPS, FURTHER_SWEEPS = 38, 8


def like_the_gaps(missing: Array, random: np.random.Generator) -> Array:
    """Observed cells to hide. Outages are harder than single cells, so fibres lend their gaps to others."""
    mode = max(range(missing.ndim), key=lambda n: _share_in_runs(np.moveaxis(missing, n, 0)))
    along = np.moveaxis(missing, mode, -1)
    fibres = along.reshape(-1, along.shape[-1])
    patterns = fibres[fibres.any(axis=1)] if missing.any() else random.random(fibres.shape) < HIDDEN_SHARE
    takers = random.random(len(fibres)) < HIDDEN_SHARE / max(patterns.mean(), 1e-9)
    lent = patterns[random.integers(len(patterns), size=len(fibres))] & takers[:, None]
    return np.moveaxis(lent.reshape(along.shape), -1, mode) & ~missing


def _share_in_runs(missing: Array) -> float:
    return float((missing[1:] & missing[:-1]).sum() / max(missing[1:].sum(), 1))


@dataclass(frozen=True, eq=False)
class Estimate:
    """The signal's mean and variance in every cell, and the noise's variance."""

    mean: Array
    variance: Array
    noise: float

    def plus(self, other: "Estimate", weight: float) -> "Estimate":
        """A step of a weighted average."""
        mean, variance = self.mean + weight * other.mean, self.variance + weight * other.variance
        return Estimate(mean, variance, self.noise + weight * other.noise)


@dataclass(frozen=True, eq=False)
class HoldoutFit:
    """A quick fit to `tensor` without its `hidden` cells."""

    tensor: Array
    hidden: Array
    settings: TensorSettings
    ranks: tuple[int, ...]
    seed: tuple[int, ...]
    then_with_all: bool = False


def fit_with_holdout(trial: HoldoutFit) -> list[Estimate]:
    """The estimate without the hidden cells and, if asked for, after going on with them."""
    random, seen = np.random.default_rng(trial.seed), np.where(trial.hidden, np.nan, trial.tensor)
    cells, scale = normalised(Cells.of(seen))
    search = RankSearch(cells, trial.settings, trial.ranks, random, scale)
    search.settle(FIRST_SWEEPS)

    def estimate(data: Cells) -> Estimate:
        mean, variance = search.model.completed_by(data).predict()
        return Estimate(scale * mean, scale**2 * variance, scale**2 / search.model.noise.precision)

    estimates = [estimate(cells)]
    if trial.then_with_all:
        search.model.observe(whole := Cells.of(trial.tensor / scale))
        search.settle(FURTHER_SWEEPS)
        estimates.append(estimate(whole))
    return estimates
