"""The range of a picture's values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Floating-point pictures that stay this near to 0…1 are taken to run from 0 to 1.
UNIT_MARGIN = 0.5
_INTEGER_TYPES = ("uint8", "uint16", "uint32", "int8", "int16", "int32")


def pixel_type_of(dtype: np.dtype[Any]) -> str:
    """The type in which an exported picture keeps values of this one."""
    return dtype.name if dtype.name in _INTEGER_TYPES else "float32"


def full_scale(dtype: np.dtype[Any]) -> int:
    """The value of opaque alpha, or of full ink."""
    return np.iinfo(dtype).max if dtype.kind in "ui" else 1


def black_and_white(pixels: NDArray[Any], pixel_type: str) -> tuple[float, float]:
    """The values that a screen shows as black and as white."""
    if pixel_type in ("uint8", "uint16"):
        return 0, np.iinfo(pixel_type).max
    low, high = float(np.nanmin(pixels)), float(np.nanmax(pixels))
    if low >= -UNIT_MARGIN and UNIT_MARGIN / 2 <= high <= 1 + UNIT_MARGIN:
        return 0, 1
    return low, high if high > low else low + 1
