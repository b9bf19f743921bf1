"""The way from a file's input to the trainer's network, and from its scores to the file's output."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.formats.onnx.feeds import Feeder
from sparsecli.network.arrays import Shape

Rearrangement = tuple[Literal["Reshape", "Transpose", "Take"], Shape]
"""A new shape or order of a row's axes, or the entries to take from a flat row. Axes omit the batch."""


@dataclass(frozen=True)
class Interface:
    """Shapes are those of one row."""

    input_shape: Shape
    output_shape: Shape
    layout: tuple[Rearrangement, ...] = ()
    """The way from the file's input to the network's."""
    both_classes: bool = False
    """Whether the network's one probability p is given out as (1 − p, p)."""

    @property
    def arranged_shape(self) -> Shape:
        """That of a row in the network's layout."""
        return self.arranged(np.empty((1, *self.input_shape))).shape[1:]

    def arranged(self, rows: Array) -> Array:
        """Input rows in the network's layout."""
        rows = rows.reshape(len(rows), *self.input_shape)
        for kind, axes in self.layout:
            if kind == "Reshape":
                rows = rows.reshape(len(rows), *axes)
            else:
                rows = rows.take(axes, axis=1) if kind == "Take" else rows.transpose(0, *np.add(axes, 1))
        return rows

    def feeder(self) -> Feeder:
        """For the file of a network that was made here."""
        return Feeder({"input": (self.input_shape, np.dtype(np.float32))}, None, "The network")

    def outputs(self, scores: Array) -> Array:
        """The network's scores [output, row] as the file gives them."""
        rows = scores.T.reshape(-1, *self.output_shape)
        return np.concatenate([1 - rows, rows], axis=1) if self.both_classes else rows
