"""Exports of a stack of magnitude images [..., row, column], which may still be on disk."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array

# A montage of more slices would be too large to open, so they are picked evenly.
MONTAGE_SLICES = 100
# This percentile is white. Below 100, a few bright pixels do not darken the rest.
WHITE_PERCENTILE = 99.8
FRAME_MILLISECONDS = 100


def write_npy(images: Any, path: Path) -> None:
    """The whole stack, a slice at a time."""
    header = {
        "descr": np.lib.format.dtype_to_descr(images.dtype),
        "fortran_order": False,
        "shape": images.shape,
    }
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for index in np.ndindex(images.shape[:-2]):
            file.write(images[index].tobytes())


def write_montage(images: Any, path: Path) -> list[str]:
    """An 8-bit PNG of the slices in a grid, all in one grey scale. Returns any warnings."""
    from PIL import Image

    *series, height, width = images.shape
    count = math.prod(series)
    picked = np.linspace(0, count - 1, min(count, MONTAGE_SLICES)).round().astype(int)
    shown = [np.unravel_index(position, series) for position in picked]
    white = max(float(np.percentile(images[index], WHITE_PERCENTILE)) for index in shown) or 1.0
    columns = math.ceil(math.sqrt(len(shown)))
    montage = Image.new("L", (columns * width, math.ceil(len(shown) / columns) * height))
    for position, index in enumerate(shown):
        grey = _grey(images[index], white)
        montage.paste(Image.fromarray(grey), (position % columns * width, position // columns * height))
    montage.save(path, format="PNG")
    return [f"The PNG shows {len(shown)} of the {count:,} slices."] if len(shown) < count else []


def write_animation(images: Any, path: Path) -> list[str]:
    """A GIF that loops through the frames of the middle slice or, without frames, through the slices."""
    from PIL import Image

    *frames, slices, height, width = images.shape
    shown = np.reshape(images[..., slices // 2, :, :] if frames else images[...], (-1, height, width))
    white = float(np.percentile(shown, WHITE_PERCENTILE)) or 1.0
    first, *rest = (Image.fromarray(_grey(image, white)) for image in shown)
    first.save(path, format="GIF", save_all=True, append_images=rest, duration=FRAME_MILLISECONDS, loop=0)
    return [f"The GIF shows slice {slices // 2} of {slices}."] if frames and slices > 1 else []


def _grey(image: Array, white: float) -> Array:
    return np.asarray(np.round(255 * np.minimum(image / white, 1)), np.uint8)
