"""BART's pairs of files: the dimensions in NAME.hdr, and column-major complex64 in NAME.cfl."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError

DIMENSIONS = {
    "readout": 0,
    "phase": 1,
    "partition": 2,
    "coil": 3,
    "set": 4,
    "contrast": 5,
    "acquisition_set": 6,
    "repetition": 10,
    "cardiac_phase": 11,
    "slice": 13,
}
_DIMENSION_COUNT = 16
_MAX_HEADER_BYTES = 1 << 16


def read_pair(path: Path) -> tuple[NDArray[Any], tuple[int, ...]]:
    """The array, still on disk and without its axes of length 1, and the dimensions that remain."""
    header, data = path.with_suffix(".hdr"), path.with_suffix(".cfl")
    for part in header, data:
        if not part.is_file():
            raise InputError(f"{part} does not exist. BART keeps an array in a .cfl and a .hdr of one name.")
    with header.open(encoding="ascii", errors="replace") as file:
        lines = [line.strip() for line in file.read(_MAX_HEADER_BYTES).splitlines()]
    lines = lines[lines.index("# Dimensions") :] if "# Dimensions" in lines else lines
    words = next((line.split() for line in lines if line and not line.startswith("#")), [])
    if not 0 < len(words) <= 32 or not all(word.isdigit() and len(word) < 19 and int(word) for word in words):
        raise InputError(f"{header} is not a BART header: 'Dimensions' must be a line of positive integers.")
    lengths = [int(word) for word in words]
    if (size := data.stat().st_size) != 8 * math.prod(lengths):
        raise InputError(
            f"'Dimensions' in {header} ({' '.join(words)}) need {8 * math.prod(lengths):,} bytes, "
            f"but {data} has {size:,}. Copy the pair again."
        )
    dimensions = tuple(index for index, length in enumerate(lengths) if length > 1) or (0,)
    shape = tuple(lengths[index] for index in dimensions)
    return np.memmap(data, "<c8", "r", shape=shape, order="F"), dimensions


def axis_names(dimensions: tuple[int, ...]) -> tuple[str, ...] | None:
    """What BART's dimensions mean; None if one means nothing here. Any two spatial ones are a plane."""
    names = {index: name for name, index in DIMENSIONS.items()}
    names |= zip((index for index in dimensions if index < 3), DIMENSIONS, strict=False)
    return tuple(names[index] for index in dimensions) if set(dimensions) <= set(names) else None


def write_header(shape: tuple[int, ...], axes: tuple[str, ...], path: Path) -> None:
    """The .hdr of images with these axes."""
    lengths = [1] * _DIMENSION_COUNT
    for axis, length in zip(axes, shape, strict=True):
        lengths[DIMENSIONS[axis]] = length
    path.write_text(f"# Dimensions\n{' '.join(map(str, lengths))}\n", encoding="ascii")


def write_data(images: Any, axes: tuple[str, ...], path: Path) -> None:
    """The .cfl of images [..., readout, phase], a slice at a time."""
    slowest_first = sorted(range(len(axes) - 2), key=lambda axis: -DIMENSIONS[axes[axis]])
    with path.open("wb") as file:
        for place in np.ndindex(*(images.shape[axis] for axis in slowest_first)):
            index = tuple(place[slowest_first.index(axis)] for axis in range(len(place)))
            file.write(images[index].astype("<c8").tobytes(order="F"))
