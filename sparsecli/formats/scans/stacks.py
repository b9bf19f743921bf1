"""Arrays on disk or in memory, read one slice at a time in a fixed order of axes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError
from sparsecli.formats.faults import parsing
from sparsecli.formats.machine import require_memory

SERIES_AXES = ("repetition", "contrast", "cardiac_phase", "acquisition_set", "slice")
"""The axes along which whole images follow each other, in the order that results have."""


@dataclass(frozen=True)
class Stack:
    """`stored`, whose axes are `stored_axes`, seen as `axes`.

    The first of those is `slice`, which runs through all of `SERIES_AXES`. An axis that is not stored has
    length 1.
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
    def counts(self) -> dict[str, int]:
        """The lengths of `slice`, and of the other series axes that are longer than 1."""
        lengths = {"slice": 1} | dict(zip(self.stored_axes, self.stored.shape, strict=True))
        return {axis: lengths[axis] for axis in SERIES_AXES if axis == "slice" or lengths.get(axis, 1) != 1}

    @property
    def shape(self) -> tuple[int, ...]:
        """The lengths of `axes`."""
        lengths = dict(zip(self.stored_axes, self.stored.shape, strict=True))
        return math.prod(self.counts.values()), *(lengths.get(axis, 1) for axis in self.axes[1:])

    def __len__(self) -> int:
        return self.shape[0]

    def read(self, index: int) -> NDArray[Any]:
        """One slice. A stack that is shorter than the scan repeats."""
        counts = self.counts
        place = dict(zip(counts, np.unravel_index(index % len(self), tuple(counts.values())), strict=True))
        where = [int(place.get(axis, 0)) if axis in SERIES_AXES else slice(None) for axis in self.stored_axes]
        with parsing(self.name, "array"):
            values = np.asarray(self.stored[tuple(where)])
        present = [axis for axis in self.stored_axes if axis not in SERIES_AXES]
        order = [present.index(axis) for axis in self.axes if axis in present]
        return np.ascontiguousarray(values.transpose(order)).reshape(self.shape[1:])
