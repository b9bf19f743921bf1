"""The range that fills stay in."""

import math

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.tensor.cells import Cells

# An extreme value is a bound if this share of the cells has it, and this many of them.
PILED_SHARE, MIN_PILED = 0.005, 5
# So many cells without a negative one show that the quantity has none.
MIN_NONNEGATIVE = 50


def evident_bounds(cells: Cells) -> tuple[float, float]:
    """Values pile up at the ends of a scale, such as 0 and 100 percent or 1 and 5 stars."""
    values = cells.values[~np.isnan(cells.values)]
    zeros = cells.count - len(values)
    low, high = (float(end(values, initial=0) if zeros else end(values)) for end in (np.min, np.max))
    piled = [
        np.count_nonzero(values == end) + zeros * (end == 0) >= max(PILED_SHARE * cells.count, MIN_PILED)
        for end in (low, high)
    ]
    floor = 0.0 if low >= 0 and cells.count >= MIN_NONNEGATIVE else -math.inf
    return low if piled[0] else floor, high if piled[1] else math.inf


def within(mean: Array, bounds: tuple[float, float]) -> Array:
    """Complex cells have no bounds, and pass as they are."""
    return np.clip(mean, *bounds) if np.isfinite(bounds).any() else mean
