"""Stacking arrays of unequal size."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def stack_padded(arrays: Sequence[NDArray[Any]], fill: float = 0) -> NDArray[Any]:
    """Stack along a new first axis, with `fill` after the end of each shorter array."""
    if len(arrays) == 1:
        return arrays[0][None]
    shapes = {array.shape for array in arrays}
    if len(shapes) == 1:
        return np.array(arrays)
    stacked = np.full((len(arrays), *map(max, zip(*shapes, strict=True))), fill, dtype=arrays[0].dtype)
    for row, array in zip(stacked, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return stacked
