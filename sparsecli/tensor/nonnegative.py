"""Rows that cannot be negative: each entry's posterior is a normal truncated at zero.

The model is that of Cheng, Tong, Wang, Wu and Poor (IEEE Trans. Signal Processing 68, 2020).
"""

import numpy as np
from scipy.special import erfcx, log_ndtr

from sparsecli.core.arrays import Array
from sparsecli.tensor.gaussians import FactorRows

# Passes over the columns for each update. They cost far less than the sums over cells that precede them.
PASSES = 3
# Beyond this many deviations below zero, the closed form cancels and the exponential limit is exact enough.
FAR_BELOW = 300.0


def solve_nonnegative(precision: Array, target: Array, start: Array) -> FactorRows:
    """Coordinate ascent from the means `start`, on exp(−aᵀ·precision·a/2 + targetᵀa) for a ≥ 0."""
    mean = start.copy()
    diagonal = np.broadcast_to(np.einsum("irr->ir", precision), mean.shape)
    deviation = diagonal**-0.5
    z = np.empty_like(mean)
    for _ in range(PASSES):
        for column in range(mean.shape[1]):
            mean[:, column] = 0
            z[:, column] = (target[:, column] - np.vecdot(mean, precision[:, column])) * deviation[:, column]
            mean[:, column] = _standard_mean(z[:, column]) * deviation[:, column]
    near = np.maximum(z, -FAR_BELOW)
    shifted = _standard_mean(near)
    hazard, stretch = shifted - near, _stretch(z)
    variance = (1 - hazard * shifted) * (stretch * deviation) ** 2
    # The prior is half a normal, and so twice as dense.
    log_volume = 2 * (np.log(2 * stretch * deviation) + log_ndtr(near)) - near * hazard
    return FactorRows(mean, variance[:, :, None] * np.eye(mean.shape[1]), log_volume.sum())


def _standard_mean(z: Array) -> Array:
    """The mean of N(z, 1) truncated at zero."""
    near = np.maximum(z, -FAR_BELOW)
    return np.asarray((near + np.sqrt(2 / np.pi) / erfcx(-near / np.sqrt(2))) * _stretch(z))


def _stretch(z: Array) -> Array:
    """Far below zero the law is exponential of rate −z: that at −FAR_BELOW, narrowed by this factor."""
    return np.asarray(FAR_BELOW / np.maximum(-z, FAR_BELOW))
