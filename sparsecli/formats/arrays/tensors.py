"""A tensor with its labels, from an array file, a picture, a table or a FROSTT file."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError
from sparsecli.formats.arrays.files import open_arrays
from sparsecli.formats.machine import require_memory
from sparsecli.formats.pictures.files import read_picture

MAX_MODES = 16
# What the commands hold for each cell of an array, from reading it to writing the result.
BYTES_PER_CELL = 120


@dataclass(frozen=True, eq=False)
class Mode:
    """An axis. Without `labels` its slices are numbered from 0."""

    name: str
    length: int
    labels: NDArray[Any] | None = None

    def label(self, position: int) -> str:
        """How a message names a slice."""
        return str(position if self.labels is None else self.labels[position])


@dataclass(frozen=True, eq=False)
class TensorFile:
    """`values` is the whole array or, with `index` [mode, entry], a list in which a cell may repeat."""

    name: str
    format: str
    modes: list[Mode]
    values: NDArray[Any]
    index: NDArray[np.int32] | None = None
    lines: NDArray[Any] | None = None
    """Where each listed entry stands in the file."""
    value_name: str = "value"
    measured: NDArray[np.bool_] | None = None
    is_picture: bool = False
    notes: list[str] = field(default_factory=list)
    colour_channels: int | None = None
    """As in `Picture`."""
    warnings: list[str] = field(default_factory=list)
    column_mode: int | None = None
    """The mode that a table's columns of values form."""

    def __post_init__(self) -> None:
        if not 2 <= len(self.modes) <= MAX_MODES:
            raise InputError(
                f"{self.name} has the shape {self.shape}. A tensor needs 2 to {MAX_MODES} modes."
            )
        if 0 in self.shape:
            raise InputError(f"{self.name} is empty: its shape is {self.shape}.")

    @property
    def shape(self) -> tuple[int, ...]:
        """The lengths of the modes."""
        return tuple(mode.length for mode in self.modes)


@dataclass(frozen=True, eq=False)
class WantedCells:
    """Cells to predict, as [mode, cell]. The position of a label that the tensor lacks is −1."""

    index: NDArray[np.int32]
    labels: NDArray[np.str_]


def array_tensor(values: NDArray[Any], name: str, kind: str = "array") -> TensorFile:
    """An array without labels."""
    if values.dtype.kind not in "biufc":
        raise InputError(f"{name} does not hold numbers.")
    return TensorFile(
        name, kind, [Mode(f"mode_{n}", length) for n, length in enumerate(values.shape)], values
    )


def read_array_tensor(path: Path, dataset: str | None) -> TensorFile:
    """netCDF's coordinates and HDF5's dimension scales become the labels."""
    with open_arrays(path) as file:
        name = file.find("tensor", chosen=dataset)
        stored, label = file.arrays[name], file.label(name)
        require_memory(BYTES_PER_CELL * math.prod(stored.shape or ()), f"{label}, of shape {stored.shape},")
        tensor = array_tensor(file.numbers(name), label, file.format)
        for number, mode in enumerate(tensor.modes):
            axis, labels = file.read_labels(name, number)
            tensor.modes[number] = Mode(axis or mode.name, mode.length, labels)
        tensor.notes.extend(file.notes)
    return tensor


def read_picture_tensor(path: Path) -> TensorFile:
    """Transparent pixels are the missing ones."""
    picture = read_picture(path)
    require_memory(BYTES_PER_CELL * picture.pixels.size, str(path))
    modes = [Mode(*axis) for axis in zip(("row", "column", "channel"), picture.pixels.shape, strict=False)]
    measured, notes = picture.measured, list(picture.notes)
    if picture.alpha is not None and not picture.alpha.all():
        visible = picture.alpha > 0
        measured = visible if measured is None else (measured.T & visible.T).T
        notes.append("Transparent pixels are missing.")
    return TensorFile(
        str(path),
        picture.format,
        modes,
        picture.pixels,
        measured=measured,
        is_picture=True,
        notes=notes,
        colour_channels=picture.colour_channels,
    )
