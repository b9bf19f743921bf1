"""The network under construction while an ONNX graph is read, and how ONNX's tensors map to its values."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx

from sparsecli.core.arrays import Array
from sparsecli.formats.onnx.interface import Rearrangement
from sparsecli.network.arrays import Shape
from sparsecli.network.folding import leading_to
from sparsecli.network.graph import Network
from sparsecli.network.junctions import Junction
from sparsecli.network.layers import FixedAffine, Flatten, Operation


class UnsupportedError(Exception):
    """The graph is valid, but does something that the trainer cannot. The message ends a sentence."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """scale·value + shift, for a value of the network. All three are seen in the row's `shape` in ONNX.

    Until a layer has read the input, `layout` tells how it has been rearranged. After that a value keeps its
    channels and positions, and only `shape` and `order` change.
    """

    value: int
    shape: Shape
    type: str
    scale: Array
    shift: Array
    layout: tuple[Rearrangement, ...] = ()
    order: Array | None = None
    """Where each entry is in the flat value, if it has been transposed."""

    @classmethod
    def plain(cls, value: int, shape: Shape, type: str) -> "Tensor":
        """The value itself."""
        return cls(value, shape, type, np.broadcast_to(1.0, shape), np.broadcast_to(0.0, shape))

    def rearranged(self, change: Callable[[Array], Array], layout: tuple[Rearrangement, ...]) -> "Tensor":
        """The tensor whose rows have been reshaped, transposed or indexed by `change`."""
        scale, shift = change(self.scale), change(self.shift)
        order = change(np.arange(self.scale.size).reshape(self.shape) if self.order is None else self.order)
        is_plain = self.value == 0 or (np.diff(order.ravel()) == 1).all()
        return Tensor(self.value, scale.shape, self.type, scale, shift, layout, None if is_plain else order)


class Builder:
    """Adds steps to a network. Constants are carried along on tensors until a step reads them."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.network = Network(())
        self.layout: tuple[Rearrangement, ...] = ()
        self.both_classes = self.has_branches_or_turns = False
        self.node = onnx.NodeProto()
        self._shapes: list[Shape] = []
        self._values: dict[Tensor, int] = {}

    def refuse(self, what: str) -> UnsupportedError:
        """The error for a use of the current operator."""
        return UnsupportedError(f"its {self.node.op_type} '{self.node.name or self.node.output[0]}' {what}")

    def inner_shape(self, tensor: Tensor) -> Shape:
        """The channels and positions of the tensor's value."""
        value = self.value(tensor)
        return self._shapes[value]

    def channels(self, tensor: Tensor) -> Array:
        """The channel that each entry of the tensor belongs to."""
        order = np.arange(tensor.scale.size).reshape(tensor.shape) if tensor.order is None else tensor.order
        return order // math.prod(self.inner_shape(tensor)[1:])

    def value(self, tensor: Tensor) -> int:
        """The number of the value that equals the tensor, constants included."""
        if tensor.value == 0 and not self._shapes:
            self.network.input_shape, self.layout, self._shapes = tensor.shape, tensor.layout, [tensor.shape]
        if tensor.value == 0 and tensor.layout != self.layout:
            raise self.refuse("reads the input in a second arrangement")
        if (tensor.scale == 1).all() and not tensor.shift.any():
            return tensor.value
        if tensor not in self._values:
            shape = self._shapes[tensor.value]
            both = np.stack([tensor.scale, tensor.shift]).reshape(2, -1).astype(np.float32)
            both = (both if tensor.order is None else both[:, np.argsort(tensor.order, axis=None)]).reshape(
                2, *shape
            )
            first = both[(slice(None), slice(None), *[slice(1)] * (len(shape) - 1))]
            self._values[tensor] = self._append(
                FixedAffine(*(first if (both == first).all() else both)), tensor.value
            )
        return self._values[tensor]

    def add(self, operation: Operation | Junction, *sources: Tensor, keeps_shape: bool = False) -> Tensor:
        """Append a step. With `keeps_shape` its output looks like its input, flattened or not."""
        value = self._append(operation, *map(self.value, sources))
        if min(self._shapes[value]) < 1:
            raise self.refuse("has no output for rows of this size")
        if keeps_shape:
            return dataclasses.replace(
                Tensor.plain(value, sources[0].shape, sources[0].type), order=sources[0].order
            )
        return Tensor.plain(value, self._shapes[value], sources[0].type)

    def scaled(self, tensor: Tensor, scale: Array | float, shift: Array | float) -> Tensor:
        """scale·tensor + shift, for constants that ONNX would broadcast over the batch."""
        if np.broadcast_shapes(np.shape(scale), np.shape(shift), (1, *tensor.shape)) != (1, *tensor.shape):
            raise self.refuse("broadcasts the data to a larger shape")
        scale, shift = (np.broadcast_to(part, (1, *tensor.shape))[0].astype(float) for part in (scale, shift))
        return dataclasses.replace(tensor, scale=scale * tensor.scale, shift=scale * tensor.shift + shift)

    def reshaped(self, tensor: Tensor, shape: Shape) -> Tensor:
        """The tensor with another shape of a row."""
        layout = tensor.layout
        if tensor.value == 0 and shape != tensor.shape:
            layout = (*(layout[:-1] if layout and layout[-1][0] == "Reshape" else layout), ("Reshape", shape))
        return tensor.rearranged(lambda row: row.reshape(shape), layout)

    def finish(self, scores: Tensor) -> None:
        """Make the scores the network's last value, and drop the steps that they do not need."""
        if math.prod(self.inner_shape(scores)[1:]) > 1 or scores.order is not None:
            raise UnsupportedError("its output is an image or a sequence, not one vector of scores for a row")
        if np.dtype(scores.type).kind != "f":
            raise UnsupportedError(f"its scores are {scores.type}, not floating-point numbers")
        last = self.value(scores)
        if len(self.inner_shape(scores)) > 1:
            last = self._append(Flatten(), last)
        self.network = leading_to(self.network, last)

    def _append(self, operation: Operation | Junction, *sources: int) -> int:
        self._shapes.append(operation.shape(*(self._shapes[at] for at in sources)))
        return self.network.add(operation, *sources)
