"""Arrays in HDF5 files, .npy files or memory, read one slice at a time in a fixed order of axes."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError
from sparsecli.formats.hdf5 import find_dataset, open_hdf5
from sparsecli.formats.machine import require_memory


@dataclass(frozen=True)
class Stack:
    """`stored`, whose axes are `stored_axes`, seen as `axes`. The first of those is `slice`.

    An axis that is not stored has length 1.
    """

    stored: Any
    stored_axes: tuple[str, ...]
    axes: tuple[str, ...]
    name: str
    """What messages call it."""

    def __post_init__(self) -> None:
        if 0 in self.shape:
            raise InputError(f"{self.name} is empty: its shape is {self.stored.shape}.")
        size = math.prod(self.shape[1:]) * self.stored.dtype.itemsize
        require_memory(size, f"One slice of {self.name}, of shape {self.shape[1:]},")

    @property
    def shape(self) -> tuple[int, ...]:
        """The lengths of `axes`."""
        lengths = dict(zip(self.stored_axes, self.stored.shape, strict=True))
        return tuple(lengths.get(axis, 1) for axis in self.axes)

    def __len__(self) -> int:
        return self.shape[0]

    def read(self, index: int) -> NDArray[Any]:
        """One slice. An array without that axis serves every slice."""
        where = tuple(index if axis == "slice" else slice(None) for axis in self.stored_axes)
        try:
            values = np.asarray(self.stored[where])
        except OSError as error:
            raise InputError(f"{self.name} is truncated, damaged or unreadable ({error}).") from error
        present = [axis for axis in self.stored_axes if axis != "slice"]
        order = [present.index(axis) for axis in self.axes if axis in present]
        return np.ascontiguousarray(values.transpose(order)).reshape(self.shape[1:])


@contextlib.contextmanager
def open_array(path: Path, *usual_names: str) -> Iterator[Any]:
    """The array of a .npy file, or the dataset of an HDF5 file, still on disk."""
    if path.suffix.lower() == ".npy":
        try:
            array = np.lib.format.open_memmap(path, mode="r")
        except (OSError, ValueError) as error:
            raise InputError(f"{path} is not a readable .npy file of numbers ({error}).") from error
        yield array
    else:
        with open_hdf5(path) as file:
            yield find_dataset(file, *usual_names)


def describe(stored: Any, role: str) -> str:
    """How a message names an array: by its place in a file, if it has one."""
    if isinstance(stored, h5py.Dataset):
        return f"'{str(stored.name).lstrip('/')}' in {stored.file.filename}"
    return f"The {role} in {stored.filename}" if isinstance(stored, np.memmap) else f"The {role}"
