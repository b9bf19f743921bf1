"""A better fill than one fit gives: the mean of several, corrected by the residuals around each cell.

The fits first leave some cells out. The errors there teach the correction, and set the width of `std`.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.scores import variance_scale
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.residuals import neighbourhood_means, relative_noise
from sparsecli.tensor.search import normalised
from sparsecli.tensor.settings import TensorSettings
from sparsecli.tensor.transforms import transformed, untransformed
from sparsecli.tensor.validation import (
    MIN_HIDDEN_CELLS,
    Estimate,
    HoldoutFit,
    fit_with_holdout,
    like_the_gaps,
)

TrialMap = Callable[[Callable[[HoldoutFit], list[Estimate]], Iterable[HoldoutFit]], Iterator[list[Estimate]]]

# Fits to average. Those of a picture start alike, so there one is enough.
FITS = 5
# With fewer hidden cells than this for each coefficient, no correction is learned.
CELLS_PER_COEFFICIENT = 20


@dataclass(frozen=True, eq=False)
class Refined:
    """The mean and standard deviation of a new observation in every cell, in the data's units."""

    mean: Array
    std: Array
    fits: int


def refine(
    cells: Cells,
    transforms: tuple[str, ...],
    settings: TensorSettings,
    ranks: tuple[int, ...],
    seed: int,
    map_trials: TrialMap,
) -> Refined:
    """Fit real data several times under each transform, and weigh the transforms by their precision."""
    fits = 1 if settings.model == "picture" else math.ceil(FITS / len(transforms))
    fills = []
    for transform in transforms:
        unit, scale = normalised(transformed(cells, transform))
        moments = _averaged(unit.dense(), settings.in_units_of(scale), ranks, fits, seed, map_trials)
        fills.append(untransformed(*moments, scale, transform))
    means, stds = map(np.array, zip(*fills, strict=True))
    least = stds.min(axis=0)
    weights = np.divide(least, stds, out=np.ones_like(stds), where=stds > 0) ** 2
    # The fills share their data and so their errors: averaging them narrows nothing.
    std = least / np.sqrt(weights.mean(axis=0))
    return Refined(np.average(means, axis=0, weights=weights), std, fits * len(transforms))


def _averaged(
    tensor: Array,
    settings: TensorSettings,
    ranks: tuple[int, ...],
    fits: int,
    seed: int,
    map_trials: TrialMap,
) -> tuple[Array, Array]:
    hidden = like_the_gaps(np.isnan(tensor), np.random.default_rng(seed))
    trials = (HoldoutFit(tensor, hidden, settings, ranks, (seed, n), then_with_all=True) for n in range(fits))
    without = whole = Estimate(np.zeros(()), np.zeros(()), 0.0)
    for first, second in map_trials(fit_with_holdout, trials):
        without, whole = without.plus(first, 1 / fits), whole.plus(second, 1 / fits)

    errors, residual = (tensor - without.mean)[hidden], np.where(hidden, np.nan, tensor - without.mean)
    design = np.transpose([part[hidden] for part in neighbourhood_means(residual)])
    enough = len(errors) >= CELLS_PER_COEFFICIENT * design.shape[1]
    weights = np.linalg.lstsq(design, errors, rcond=1e-3)[0] if enough else np.zeros(design.shape[1])
    scale = 1.0
    if len(errors) >= MIN_HIDDEN_CELLS:
        scale = variance_scale(errors - design @ weights, _variance(without, residual)[hidden])

    residual = tensor - whole.mean
    correction = sum(
        weight * part for weight, part in zip(weights, neighbourhood_means(residual), strict=True)
    )
    return whole.mean + correction, scale * _variance(whole, residual)


def _variance(estimate: Estimate, residual: Array) -> Array:
    return np.asarray(estimate.variance + estimate.noise * relative_noise(residual))
