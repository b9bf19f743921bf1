"""A better fill than one fit gives: the mean of several, corrected by the residuals around each cell.

The fits first leave some cells out. The errors there teach the correction, and set the width of `std`.
"""

import math
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import OrderedMap
from sparsecli.core.scores import variance_scale
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.outages import outage_mode, slice_sizes, unfolded_fill, unfolded_modes
from sparsecli.tensor.residuals import neighbourhood_means, relative_noise
from sparsecli.tensor.search import normalised
from sparsecli.tensor.settings import TensorSettings
from sparsecli.tensor.units import Units
from sparsecli.tensor.validation import (
    MIN_HIDDEN_CELLS,
    Estimate,
    HoldoutFit,
    fit_with_holdout,
    like_the_gaps,
)

# Fits to average. Those of a picture start alike, so there one is enough.
FITS = 5
# With fewer hidden cells than this for each coefficient, no correction is learned.
CELLS_PER_COEFFICIENT = 20
# How fast the weight of a fill falls with its error.
SHARPNESS = 4


@dataclass(frozen=True, eq=False)
class Refined:
    """The mean and standard deviation of a new observation in every cell, in the data's units."""

    mean: Array
    std: Array
    fits: int
    held_out: tuple[Array, Array]
    """The same from before the fits saw the hidden cells."""


def refine(
    cells: Cells,
    all_units: tuple[Units, ...],
    settings: TensorSettings,
    ranks: tuple[int, ...],
    seed: int,
    map_trials: OrderedMap,
) -> Refined:
    """Fit real data several times in each of the units, and weigh those by their precision."""
    fits = 1 if settings.model == "picture" else math.ceil(FITS / len(all_units))
    fills = []
    for units in all_units:
        unit, scale = normalised(units.applied(cells))
        both = _averaged(unit.dense(), settings.in_units_of(scale), ranks, fits, seed, map_trials)
        fills.append(
            [units.restored(scale * mean, scale * np.sqrt(variance), None) for mean, variance in both]
        )
    held_out, (mean, std) = map(_by_precision, zip(*fills, strict=True))
    return Refined(mean, std, fits * len(all_units), held_out)


def _by_precision(fills: tuple[tuple[Array, Array], ...]) -> tuple[Array, Array]:
    means, stds = map(np.array, zip(*fills, strict=True))
    least = stds.min(axis=0)
    weights = np.divide(least, stds, out=np.ones_like(stds), where=stds > 0) ** 2
    # The fills share their data and so their errors: averaging them narrows nothing.
    return np.average(means, axis=0, weights=weights), least / np.sqrt(weights.mean(axis=0))


def _averaged(
    tensor: Array,
    settings: TensorSettings,
    ranks: tuple[int, ...],
    fits: int,
    seed: int,
    map_trials: OrderedMap,
) -> list[tuple[Array, Array]]:
    """The mean and variance without the hidden cells, and with them."""
    hidden = like_the_gaps(np.isnan(tensor), np.random.default_rng(seed))
    along = outage_mode(np.isnan(tensor)) if settings.model != "picture" and not settings.noise else None
    sizes = np.ones(()) if along is None else slice_sizes(tensor, along)
    trials = (
        HoldoutFit(tensor, hidden, settings, ranks, (seed, n), sizes ** (1 - n % 2)) for n in range(fits)
    )
    without = whole = Estimate(np.zeros(()), np.zeros(()), np.zeros(()))
    for first, second in map_trials(fit_with_holdout, trials):
        without, whole = without.plus(first, 1 / fits), whole.plus(second, 1 / fits)
    if along is not None and (modes := unfolded_modes(tensor.shape, along)):
        pair = np.where(hidden, np.nan, tensor), tensor
        views = list(map_trials(unfolded_fill, ((part / sizes, mode) for part in pair for mode in modes)))
        early, late = sizes * np.reshape(views, (2, len(modes), *tensor.shape))
        shares = _shares(np.array([without.mean[hidden], *early[:, hidden]]) - tensor[hidden])
        for estimate, fills, known in zip((without, whole), (early, late), pair, strict=True):
            # The views repeat the observed cells, whose residuals must stay those of the fits.
            gaps = np.isnan(known)
            estimate.mean[gaps] = shares @ [estimate.mean[gaps], *fills[:, gaps]]

    errors, residual = (tensor - without.mean)[hidden], np.where(hidden, np.nan, tensor - without.mean)
    design = np.transpose([part[hidden] for part in neighbourhood_means(residual)])
    enough = len(errors) >= CELLS_PER_COEFFICIENT * design.shape[1]
    weights = np.linalg.lstsq(design, errors, rcond=1e-3)[0] if enough else np.zeros(design.shape[1])
    scale = 1.0
    if len(errors) >= MIN_HIDDEN_CELLS:
        scale = variance_scale(errors - design @ weights, _variance(without, residual)[hidden])
    without.mean[hidden] += design @ weights
    held_out = without.mean, scale * _variance(without, residual)

    residual = tensor - whole.mean
    correction = sum(
        weight * part for weight, part in zip(weights, neighbourhood_means(residual), strict=True)
    )
    return [held_out, (whole.mean + correction, scale * _variance(whole, residual))]


def _shares(errors: Array) -> Array:
    """Weights for fills with these errors [fill, cell]. Outages are too few to learn correlations."""
    weights = (np.abs(errors).sum(axis=1) + 1e-12) ** -SHARPNESS
    return np.asarray(weights / weights.sum())


def _variance(estimate: Estimate, residual: Array) -> Array:
    return np.asarray(estimate.variance + estimate.noise * relative_noise(residual))
