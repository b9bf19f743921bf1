"""Whole slices that are missing from an ordered mode, filled from their neighbours by ordinary kriging.

The variogram γ(h), half the mean squared difference of slices h apart, says whether the mode is smooth and how
to weigh the neighbours (Cressie, Statistics for Spatial Data, 1993).
"""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.tensor.cells import Cells

# Slices on each side that a fill may draw on, and the longest distance at which γ is measured.
NEIGHBOURS, MAX_LAG = 3, 24
# A mode is smooth if next slices differ by less than this share of what any two do.
SMOOTH_BELOW = 0.6
MIN_PAIRS = 4


def with_smooth_slices(cells: Cells, mean: Array, std: Array) -> tuple[Array, Array, tuple[int, ...]]:
    """The whole tensor's `mean` and `std` with empty slices interpolated, and the modes where they were."""
    smooth = []
    for mode in range(len(cells.shape)):
        if (seen := cells.counts(mode) > 0).all():
            continue
        tensor = cells.dense()
        size = np.nanmax(np.abs(tensor)) or 1
        slices = np.moveaxis(np.where(np.isnan(tensor), mean, tensor), mode, 0) / size
        if (variogram := _variogram(slices, seen)) is None:
            continue
        smooth.append(mode)
        mean, std, places = mean.copy(), std.copy(), np.flatnonzero(seen)
        # What the neighbours' own fills may be off by is not in the variogram.
        unsure = np.moveaxis(np.where(np.isnan(tensor), std / size, 0), mode, 0) ** 2
        for empty in np.flatnonzero(~seen):
            middle = int(np.searchsorted(places, empty))
            near = places[max(middle - NEIGHBOURS, 0) : middle + NEIGHBOURS]
            weights, variance = _kriging(variogram, near - empty)
            np.moveaxis(mean, mode, 0)[empty] = size * np.tensordot(weights, slices[near], 1)
            np.moveaxis(std, mode, 0)[empty] = size * np.sqrt(variance + np.tensordot(weights**2, unsure[near], 1))
    return mean, std, tuple(smooth)


def _variogram(slices: Array, seen: Array) -> Array | None:
    """γ from distance 0 on, whose last value holds for all longer ones. None if the mode is not smooth."""
    lags, values, far = [0], [0.0], float(slices[seen].var(axis=0).mean())
    for lag in range(1, min(MAX_LAG, len(seen) // 2) + 1):
        if len(pairs := np.flatnonzero(seen[lag:] & seen[:-lag])) >= MIN_PAIRS:
            lags.append(lag)
            values.append(float(np.mean(np.abs(slices[pairs + lag] - slices[pairs]) ** 2)) / 2)
    if len(lags) < 2 or values[1] >= SMOOTH_BELOW * far:
        return None
    return np.interp(np.arange(2 * lags[-1] + 1), [*lags, 2 * lags[-1]], [*values, max(far, *values)])


def _kriging(variogram: Array, offsets: Array) -> tuple[Array, float]:
    """The weights of slices at these distances, which add up to 1, and the variance of their error."""
    between = variogram[np.minimum(np.abs(offsets[:, None] - offsets), len(variogram) - 1)]
    towards = variogram[np.minimum(np.abs(offsets), len(variogram) - 1)]
    ones = np.ones((len(offsets), 1))
    # A measured variogram need not be a valid one. A little white noise keeps the weights moderate.
    system = np.block([[between - 0.05 * towards.min() * np.eye(len(offsets)), ones], [ones.T, 0]])
    weights = np.linalg.lstsq(system, np.append(towards, 1))[0][:-1]
    return weights, max(float(2 * weights @ towards - weights @ between @ weights), 0.1 * towards.min())
