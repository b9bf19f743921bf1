"""What callers see of an ONNX network: the names, shapes and types at its two ends."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.network.arrays import Shape

Rearrangement = tuple[Literal["Reshape", "Transpose", "Take"], Shape]
"""A new shape or order of a row's axes, or the entries to take from a flat row. Axes omit the batch."""


@dataclass(frozen=True)
class Interface:
    """An export keeps all of this. Shapes are those of one row."""

    input_shape: Shape
    output_shape: Shape
    layout: tuple[Rearrangement, ...] = ()
    """The way from the file's input to the network's."""
    input_name: str = "input"
    output_name: str = "scores"
    input_type: str = "float32"
    output_type: str = "float32"
    both_classes: bool = False
    """Whether the network's one probability p is given out as (1 − p, p)."""
    classes: tuple[str, ...] = ()
    """The label of each score, if known."""

    def arranged(self, rows: Array) -> Array:
        """Input rows in the network's layout."""
        rows = rows.reshape(len(rows), *self.input_shape)
        for kind, axes in self.layout:
            if kind == "Reshape":
                rows = rows.reshape(len(rows), *axes)
            else:
                rows = rows.take(axes, axis=1) if kind == "Take" else rows.transpose(0, *np.add(axes, 1))
        return rows

    def typed(self, rows: Array) -> Array:
        """Input rows in the shape and type that the file takes."""
        return rows.reshape(len(rows), *self.input_shape).astype(self.input_type)

    def outputs(self, scores: Array) -> Array:
        """The network's scores [output, row] as the file gives them."""
        rows = scores.T.reshape(-1, *self.output_shape)
        return np.concatenate([1 - rows, rows], axis=1) if self.both_classes else rows
