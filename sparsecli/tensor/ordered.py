"""Whole slices that are missing from an ordered mode, filled from their neighbours by ordinary kriging.

The variogram γ(h), half the mean squared difference of slices h apart, says whether the mode is smooth, and
how to weigh the nearest slice on each side (Cressie, Statistics for Spatial Data, 1993).
"""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.tensor.cells import Cells

# The longest distance at which γ is measured.
MAX_LAG = 24
# A mode is smooth if next slices differ by less than this share of what any two do.
SMOOTH_BELOW = 0.6
MIN_PAIRS, MIN_CELLS_TO_SMOOTH = 4, 1000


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
        for empty in np.flatnonzero(~seen).tolist():
            middle = int(np.searchsorted(places, empty))
            near = places[max(middle - 1, 0) : middle + 1]
            weights, variance = _kriging(variogram, near - empty)
            np.moveaxis(mean, mode, 0)[empty] = size * _interpolated(
                slices, seen, empty, near - empty, weights
            )
            np.moveaxis(std, mode, 0)[empty] = size * np.sqrt(
                variance + np.tensordot(weights**2, unsure[near], 1)
            )
    return mean, std, tuple(smooth)


def _interpolated(slices: Array, seen: Array, empty: int, offsets: Array, weights: Array) -> Array:
    """The weighted neighbours, smoothed along the other modes as far as that helps for observed slices."""

    def terms(place: int) -> Array:
        fill = np.tensordot(weights, slices[place + offsets], 1)
        padded = (
            np.pad(fill, [(int(n == mode),) * 2 for n in range(fill.ndim)], "edge")
            for mode in range(fill.ndim)
        )
        return np.stack([fill, *(np.diff(part, 2, mode) for mode, part in enumerate(padded))], axis=-1)

    places = np.flatnonzero(seen)
    places = places[(places + offsets.min() >= 0) & (places + offsets.max() < len(seen))]
    places = places[seen[places[:, None] + offsets].all(axis=1)]
    known = places[np.argsort(np.abs(places - empty), kind="stable")[:MAX_LAG]]
    own = terms(empty)
    if len(known) < MIN_PAIRS or len(known) * slices[0].size < MIN_CELLS_TO_SMOOTH:
        return own[..., 0]
    design = np.reshape([terms(place) for place in known], (-1, own.shape[-1]))
    slopes = np.linalg.lstsq(design[:, 1:], slices[known].ravel() - design[:, 0])[0]
    return np.asarray(own[..., 0] + own[..., 1:] @ slopes)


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
    system = np.block([[between, ones], [ones.T, 0]])
    weights = np.linalg.lstsq(system, np.append(towards, 1))[0][:-1]
    return weights, max(float(2 * weights @ towards - weights @ between @ weights), 0.1 * towards.min())
