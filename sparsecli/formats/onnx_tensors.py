"""The network under construction while an ONNX graph is read, and how ONNX's tensors map to its values."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
import onnx

from sparsecli.formats.onnx_interface import Rearrangement
from sparsecli.network.arrays import Array, Shape
from sparsecli.network.graph import Network
from sparsecli.network.layers import Affine, Flatten, Operation


class UnsupportedError(Exception):
    """The graph is valid, but does something that a network cannot. The message ends a sentence."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """scale·value + shift, for a value of the network. All three are seen in the row's `shape` in ONNX.

    Until a layer has read the input, `layout` tells how it has been rearranged. After that a value keeps its
    channels and positions, and only `shape` changes.
    """

    value: int
    shape: Shape
    type: str = "float32"
    scale: Array | float = 1.0
    shift: Array | float = 0.0
    layout: tuple[Rearrangement, ...] = ()


class Builder:
    """Adds steps to a network. Constants are carried along on tensors until a step reads them."""

    def __init__(self, batch: int, opset: int, scores: str) -> None:
        self.batch, self.opset, self.scores = batch, opset, scores
        self.network = Network(())
        self.layout: tuple[Rearrangement, ...] = ()
        self.both_classes = False
        self.notes: list[str] = []
        self.node = onnx.NodeProto()
        self._shapes: list[Shape] = []
        self._values: dict[Tensor, int] = {}

    def input(self, shape: Shape, type: str) -> Tensor:
        """The graph's input."""
        return Tensor(0, shape, type)

    def refuse(self, what: str) -> UnsupportedError:
        """The error for a use of the current operator."""
        return UnsupportedError(f"its {self.node.op_type} '{self.node.name or self.node.output[0]}' {what}")

    def inner_shape(self, tensor: Tensor) -> Shape:
        """The channels and positions of the tensor's value."""
        value = self.value(tensor)
        return self._shapes[value]

    def value(self, tensor: Tensor) -> int:
        """The number of the value that equals the tensor, constants included."""
        if tensor.value == 0 and not self._shapes:
            self.network.input_shape, self.layout, self._shapes = tensor.shape, tensor.layout, [tensor.shape]
        if tensor.value == 0 and tensor.layout != self.layout:
            raise self.refuse("reads the input in a second arrangement")
        if isinstance(tensor.scale, float) and isinstance(tensor.shift, float):
            return tensor.value
        if tensor not in self._values:
            shape = self._shapes[tensor.value]
            both = np.stack([np.broadcast_to(part, tensor.shape) for part in (tensor.scale, tensor.shift)])
            both = both.reshape(2, *shape).astype(np.float32)
            first = both[(slice(None), slice(None), *[slice(1)] * (len(shape) - 1))]
            self._values[tensor] = self._append(
                Affine(*(first if (both == first).all() else both)), tensor.value
            )
        return self._values[tensor]

    def add(self, operation: Operation, *sources: Tensor, keeps_shape: bool = False) -> Tensor:
        """Append a step. With `keeps_shape` its output looks like its input, flattened or not."""
        value = self._append(operation, *map(self.value, sources))
        if min(self._shapes[value]) < 1:
            raise self.refuse("has no output for rows of this size")
        return Tensor(value, sources[0].shape if keeps_shape else self._shapes[value], sources[0].type)

    def scaled(self, tensor: Tensor, scale: Array | float, shift: Array | float) -> Tensor:
        """scale·tensor + shift, for constants that ONNX would broadcast over the batch."""
        if np.broadcast_shapes(np.shape(scale), np.shape(shift), (1, *tensor.shape)) != (1, *tensor.shape):
            raise self.refuse("broadcasts the data to a larger shape")
        scale, shift = (np.broadcast_to(part, (1, *tensor.shape))[0].astype(float) for part in (scale, shift))
        return dataclasses.replace(tensor, scale=scale * tensor.scale, shift=scale * tensor.shift + shift)

    def reshaped(self, tensor: Tensor, shape: Shape) -> Tensor:
        """The tensor in another shape, given with the batch axis first."""
        if shape[:1] != (self.batch,) or math.prod(shape[1:]) != math.prod(tensor.shape):
            raise self.refuse("mixes the rows of a batch")
        shape, layout = shape[1:], tensor.layout
        if tensor.value == 0 and shape != tensor.shape:
            layout = (*(layout[:-1] if layout and layout[-1][0] == "Reshape" else layout), ("Reshape", shape))
        scale, shift = (c if isinstance(c, float) else c.reshape(shape) for c in (tensor.scale, tensor.shift))
        return Tensor(tensor.value, shape, tensor.type, scale, shift, layout)

    def finish(self, scores: Tensor) -> None:
        """Make the scores the network's last value."""
        if self.value(scores) != len(self.network.steps) or math.prod(self.inner_shape(scores)[1:]) > 1:
            raise UnsupportedError("its output is an image or a sequence, not one vector of scores for a row")
        if len(self.inner_shape(scores)) > 1:
            self._append(Flatten(), len(self.network.steps))

    def _append(self, operation: Operation, *sources: int) -> int:
        self._shapes.append(operation.shape(self._shapes[sources[0]]))
        return self.network.add(operation, *sources)
