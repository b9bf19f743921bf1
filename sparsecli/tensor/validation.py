"""Fits that are judged on cells hidden from them, in the pattern of the tensor's own gaps."""

import functools
import math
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
# With fewer fibres, as in a table of few columns, all take some runs of gaps, and none takes a whole pattern.
MIN_FIBRES = 50
# More than this would tell nothing new.
MAX_HIDDEN_CELLS = 2_000_000
# These fits stop early: averaging several gains more than finishing one.
FIRST_SWEEPS, FURTHER_SWEEPS = 38, 8


def like_the_gaps(missing: Array, random: np.random.Generator, share: float = HIDDEN_SHARE) -> Array:
    """Observed cells to hide. Outages are harder than single cells, so fibres lend their gaps to others."""
    # Slices without any data have no pattern to lend.
    lendable = missing & ~_in_empty_slices(missing)
    mode = max(range(missing.ndim), key=lambda n: _share_in_runs(np.moveaxis(lendable, n, 0)))
    along = np.moveaxis(lendable, mode, -1)
    fibres = along.reshape(-1, along.shape[-1])
    patterns = fibres[fibres.any(axis=1)] if lendable.any() else random.random(fibres.shape) < share
    chance = share / max(patterns.mean(), 1e-9)
    takers = random.random((len(fibres), 1)) < chance
    lent = patterns[random.integers(len(patterns), size=len(fibres))]
    if len(fibres) < MIN_FIBRES:
        lent = np.roll(lent, random.integers(lent.shape[1]), axis=1)
        runs = np.cumsum(np.diff(lent, prepend=False) & lent).reshape(lent.shape)
        takers = (random.random(runs.max() + 1) < chance)[runs]
    lent &= takers
    return np.moveaxis(lent.reshape(along.shape), -1, mode) & ~missing


def cells_like_the_gaps(cells: Cells, share: float, random: np.random.Generator, *, is_dense: bool) -> Cells:
    """The same as a list. The gaps of a tensor that is mostly gaps have no pattern."""
    if not is_dense or cells.is_thin_matrix:
        return cells.sample(min(round(share * cells.count), MAX_HIDDEN_CELLS), random)
    tensor = cells.dense()
    return _chosen(tensor, like_the_gaps(np.isnan(tensor), random, share))


def whole_slices(cells: Cells, share: float, random: np.random.Generator) -> Cells | None:
    """The cells of some slices to hide, if most gaps are whole slices too."""
    empty = [np.mean(cells.counts(mode) == 0) for mode in range(len(cells.shape))]
    mode = int(np.argmax(empty))
    seen = np.flatnonzero(cells.counts(mode))
    if 2 * empty[mode] <= 1 - cells.count / cells.size or len(seen) < 3:
        return None
    tensor, hidden = cells.dense(), np.zeros(cells.shape, bool)
    count = min(math.ceil(share * len(seen)), len(seen) - 2)
    np.moveaxis(hidden, mode, 0)[random.choice(seen, count, replace=False)] = True
    return _chosen(tensor, hidden & ~np.isnan(tensor))


def _chosen(tensor: Array, mask: Array) -> Cells:
    return Cells(tensor.shape, np.array(np.nonzero(mask), np.int32), tensor[mask])


def _in_empty_slices(missing: Array) -> Array:
    modes = range(missing.ndim)
    empty = (np.asarray(missing.all(tuple(n for n in modes if n != mode), keepdims=True)) for mode in modes)
    return functools.reduce(np.logical_or, empty)


def _share_in_runs(missing: Array) -> float:
    return float((missing[1:] & missing[:-1]).sum() / max(missing[1:].sum(), 1))


@dataclass(frozen=True, eq=False)
class Estimate:
    """The signal's mean and variance in every cell, and the noise's variance."""

    mean: Array
    variance: Array
    noise: Array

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
    sizes: Array
    """What the tensor is divided by for the fit."""


def fit_with_holdout(trial: HoldoutFit) -> list[Estimate]:
    """The estimate without the hidden cells and after going on with them."""
    random, seen = (
        np.random.default_rng(trial.seed),
        np.where(trial.hidden, np.nan, trial.tensor / trial.sizes),
    )
    cells, scale = normalised(Cells.of(seen))
    search = RankSearch(cells, trial.settings, trial.ranks, random, scale)
    search.settle(FIRST_SWEEPS)

    def estimate(data: Cells) -> Estimate:
        mean, variance = search.model.completed_by(data).predict()
        unit = scale * trial.sizes
        return Estimate(unit * mean, unit**2 * variance, unit**2 / search.model.noise.precision)

    without = estimate(cells)
    search.model.observe(whole := Cells.of(trial.tensor / trial.sizes / scale))
    search.settle(FURTHER_SWEEPS)
    return [without, estimate(whole)]
