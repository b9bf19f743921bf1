"""The array types of the whole package."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


Floats = NDArray[np.float64]


Integers = NDArray[np.intp]


Flags = NDArray[np.bool_]


def padded_rows(rows: list[Array]) -> Array:
    """Rows of unequal length as one table, with NaN after the end of each."""
    table = np.full((len(rows), max(map(len, rows))), np.nan)
    for target, row in zip(table, rows, strict=True):
        target[: len(row)] = row
    return table
