"""Scales on which counts and other positive data may be of lower rank, with more even noise."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.tensor.cells import Cells

# A variance on the log scale beyond this only says that nothing is known, and would overflow.
_MAX_LOG_VARIANCE = 30.0


def transformed(cells: Cells, transform: str) -> Cells:
    """Both transforms keep zero at zero."""
    if transform == "none":
        return cells
    return cells.with_values({"sqrt": np.sqrt, "log": np.log1p}[transform](cells.values))


def untransformed(mean: Array, variance: Array, scale: float, transform: str) -> tuple[Array, Array]:
    """The median and standard deviation in the data's units, from moments of transformed data / `scale`."""
    if transform == "none":  # Squaring the scale could overflow.
        return scale * mean, scale * np.sqrt(variance)
    mean, variance = np.maximum(scale * mean, 0), scale**2 * variance
    if transform == "sqrt":
        return mean**2, np.sqrt(4 * mean**2 * variance + 2 * variance**2)
    variance = np.minimum(variance, _MAX_LOG_VARIANCE)
    return np.expm1(mean), np.exp(mean + variance / 2) * np.sqrt(np.expm1(variance))
