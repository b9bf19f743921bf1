"""Which cells or pixels were measured, from an array or a black and white picture."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError
from sparsecli.formats.arrays.files import open_arrays
from sparsecli.formats.pictures.files import is_picture, read_picture


def read_mask(path: Path) -> NDArray[Any]:
    """The mask's values. In a picture the lighter half is measured, which survives JPEG and soft brushes."""
    if is_picture(path):
        pixels = read_picture(path).pixels
        return np.asarray(pixels > np.nanmax(pixels) / 2)
    with open_arrays(path) as file:
        values = np.asarray(file.numbers(file.find("mask", "observed")))
        # A cell that a netCDF mask marks as missing was not measured.
        return np.nan_to_num(values) if file.notes else values


def fitted_mask(mask: NDArray[Any], shape: tuple[int, ...], name: str) -> NDArray[np.bool_]:
    """True where measured, in `shape`. A mask without the last axis holds for all of it, as for colours."""
    if mask.dtype.kind not in "biuf" or not np.isin(mask, (0, mask.max(initial=0))).all():
        raise InputError(f"{name} must hold two values alone: 1 or true where measured, and 0 elsewhere.")
    if mask.shape[:-1] == shape and (mask == mask[..., :1]).all():
        mask = mask[..., 0]
    if mask.shape not in (shape, shape[:-1]) or mask.ndim < 2:
        raise InputError(f"{name} has the shape {mask.shape}, and the data has {shape}.")
    return np.broadcast_to(mask != 0 if mask.shape == shape else (mask != 0)[..., None], shape)
