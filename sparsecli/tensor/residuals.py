"""What a low rank leaves over. In real data it is like that of neighbouring cells, and uneven in size."""

from collections.abc import Iterator

import numpy as np

from sparsecli.core.arrays import Array

# How fast a neighbour's weight falls with each step: from the next cell alone to the whole fibre.
DECAYS = (0.2, 0.6, 0.9, 1.0)
# Slices are compared with each other in modes up to this length.
MAX_SLICES_COMPARED = 2000
# Deviations from white Gaussian noise that count: in standard errors, and in size.
SIGNIFICANT, MIN_CORRELATION, MIN_KURTOSIS = 5.0, 0.02, 0.5


def look_like_noise(residual: Array) -> bool:
    """Whether residuals, with NaN in the gaps, are Gaussian and unlike their neighbours."""
    observed = ~np.isnan(residual)
    unit = np.nan_to_num(residual) / (np.sqrt(np.nanmean(residual**2)) or 1)
    if np.mean(unit[observed] ** 4) - 3 > max(MIN_KURTOSIS, SIGNIFICANT * np.sqrt(24 / observed.sum())):
        return False
    for mode in range(residual.ndim):
        values, seen = np.moveaxis(unit, mode, 0), np.moveaxis(observed, mode, 0)
        pairs = np.count_nonzero(seen[1:] & seen[:-1])
        if np.sum(values[1:] * values[:-1]) > max(MIN_CORRELATION * pairs, SIGNIFICANT * np.sqrt(pairs)):
            return False
    return True


def neighbourhood_means(residual: Array) -> Iterator[Array]:
    """For every cell, averages of the other residuals in its fibres: by distance, and by likeness."""
    values, observed = np.nan_to_num(residual), (~np.isnan(residual)).astype(float)
    for mode, length in enumerate(residual.shape):
        for decay in DECAYS:
            # The cell counts as a neighbour with no residual, so that one far neighbour counts for little.
            yield _both_ways(values, decay, mode) / (_both_ways(observed, decay, mode) + 1)
        if length <= MAX_SLICES_COMPARED:
            slices = np.moveaxis(values, mode, 0).reshape(length, -1)
            lengths = np.linalg.norm(slices, axis=1, keepdims=True)
            unit = slices / np.where(lengths > 0, lengths, 1)
            likeness = (unit @ unit.T) * (1 - np.eye(length))
            yield np.moveaxis(np.tensordot(likeness, values, (1, mode)), 0, mode)


def relative_noise(residual: Array) -> Array:
    """Each cell's noise variance over the average, as a product of one factor for each of its slices."""
    observed = ~np.isnan(residual)
    squares = np.nan_to_num(residual) ** 2 / (np.nanmean(residual**2) or 1)
    level = np.ones((1,) * residual.ndim)
    for mode in range(residual.ndim):
        others = tuple(other for other in range(residual.ndim) if other != mode)
        total, count = (part.sum(axis=others, keepdims=True) for part in (squares / level, observed))
        level = level * (total + 1) / (count + 1)
    return level


def _both_ways(values: Array, decay: float, mode: int) -> Array:
    """Σ decay^(|k| − 1)·values[i + k] over k ≠ 0."""
    slices = np.moveaxis(values, mode, 0)
    forward, backward = np.zeros(slices.shape), np.zeros(slices.shape)
    forward[1:], backward[:-1] = slices[:-1], slices[1:]
    # Each pass doubles the number of terms. Importing scipy.signal's filter would take longer than they do.
    reach = 1
    while reach < len(slices) and (weight := decay**reach) > 1e-16:
        forward[reach:] += weight * forward[:-reach]
        backward[:-reach] += weight * backward[reach:]
        reach *= 2
    return np.moveaxis(forward + backward, 0, mode)
