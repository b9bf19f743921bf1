"""Further fills for gaps that are whole fibres, such as a station's lost day.

There CP has few fibres to learn a slice's factors from, and may extrapolate wildly. Two other views err in
other ways: CP of slices that have been brought to one size, and factor analysis of an unfolding.
"""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.tensor.table.factor_analysis import fit_factors

# An unfolding's features are the slices of a mode up to this length, and it needs so many rows for each.
MAX_FEATURES, MIN_ROWS_PER_FEATURE = 200, 4


def outage_mode(missing: Array) -> int | None:
    """The mode along which most gaps are whole fibres, in a tensor of three modes or more."""
    shares = [missing.all(axis=mode).mean() for mode in range(missing.ndim)]
    mode = int(np.argmax(shares))
    # In a short mode, whole fibres go missing by chance.
    by_chance = missing.mean() ** missing.shape[mode]
    return mode if missing.ndim > 2 and shares[mode] - by_chance > missing.mean() / 2 else None


def slice_sizes(tensor: Array, along: int) -> Array:
    """The root mean square of each slice, in the mode beside `along` where it varies most. It broadcasts."""
    candidates = []
    for mode in set(range(tensor.ndim)) - {along}:
        others = tuple(other for other in range(tensor.ndim) if other != mode)
        sums, counts = (np.nansum(part, others, keepdims=True) for part in (tensor**2, ~np.isnan(tensor)))
        candidates.append(np.sqrt((sums + np.nanmean(tensor**2)) / (counts + 1)))
    return np.asarray(max(candidates, key=lambda sizes: np.log(sizes).std()))


def unfolded_modes(shape: tuple[int, ...], along: int) -> list[int]:
    """The modes whose slices can serve as features."""
    size = np.prod(shape, dtype=float)
    lengths = enumerate(shape)
    return [
        n for n, i in lengths if n != along and 2 < i <= min(MAX_FEATURES, size / i / MIN_ROWS_PER_FEATURE)
    ]


def unfolded_fill(piece: tuple[Array, int]) -> Array:
    """A tensor's gaps, from the other slices of a mode."""
    tensor, mode = piece
    moved = np.moveaxis(tensor, mode, -1)
    matrix = moved.reshape(-1, moved.shape[-1])
    counts = (~np.isnan(matrix)).sum(axis=0) + 1
    mean = (np.nansum(matrix, axis=0) + np.nanmean(matrix)) / counts
    std = np.sqrt((np.nansum((matrix - mean) ** 2, axis=0) + np.nanvar(matrix)) / counts) + 1e-12
    matrix = (matrix - mean) / std
    fill, _ = fit_factors(matrix, np.random.default_rng(mode)).filled(matrix, 0)
    return np.asarray(np.moveaxis((mean + std * fill).reshape(moved.shape), -1, mode))
