"""Which channels of a graph must go together, and where each leaves a trace.

Every output of a layer gets a number, which follows it through the graph along one axis of each tensor.
Channels that meet, as in a sum or in one attention head, are joined into a node. Those that reach an output,
or an operator with no rule here, are joined to FIXED and stay.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx

from sparsecli.core.arrays import Array
from sparsecli.formats.onnx.graph import Graph, attributes_of, is_standard, sources_of
from sparsecli.formats.onnx.weights import StoredLayer
from sparsecli.network.arrays import Shape

FIXED = 0


@dataclass(frozen=True)
class Channels:
    """The number of the channel at each index along one axis."""

    axis: int
    numbers: Array


@dataclass(frozen=True)
class Trace:
    """An input of a node that changes with these channels."""

    node: onnx.NodeProto
    index: int
    channels: Channels
    is_length: bool = False
    """Whether the input lists lengths, of which that at the axis counts the channels, or has them itself."""


class ChannelTracer:
    """Follows the channels through a graph whose tensors had these shapes in one run."""

    def __init__(self, graph: Graph, layers: Sequence[StoredLayer], shapes: Mapping[str, Shape]) -> None:
        self._graph, self._shapes = (
            graph,
            {**shapes, **{name: one.shape for name, one in graph.constants.items()}},
        )
        self.of: dict[str, Channels] = {}
        self.traces: list[Trace] = []
        self.products: list[onnx.NodeProto] = []
        """The MatMuls of two tensors, as in attention."""
        self._count, self._joined = 1, list[Array]()
        by_product = {layer.product: layer for layer in layers}
        for node in graph.nodes:
            tracked = [name for name in sources_of(node) if name in self.of]
            if node.output and (layer := by_product.get(node.output[0])):
                self._layer(node, layer)
            elif tracked:
                is_known = is_standard(node) and all(name in self._shapes for name in node.output if name)
                rule = _RULES.get(node.op_type) if is_known else None
                if rule is None or not rule(self, node):
                    self.fix(*tracked)
        self.fix(*graph.outputs)

    def fix(self, *tensors: str) -> None:
        """Keep all channels of these."""
        for name in filter(self.of.__contains__, tensors):
            self._join(self.of[name].numbers, np.array(FIXED))

    def nodes(self) -> Array:
        """For each channel's number, that of its node."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        pairs = np.hstack([np.zeros((2, 1), int), *self._joined])
        links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (self._count,) * 2)
        return np.asarray(connected_components(links, directed=False)[1])

    def _join(self, first: Array, second: Array) -> None:
        self._joined.append(np.stack(np.broadcast_arrays(first, second)).reshape(2, -1))

    def _along(self, name: str, axis: int) -> Array:
        """A tensor's channels, which must lie along this axis to be of any use."""
        if name in self.of and self.of[name].axis == axis:
            return self.of[name].numbers
        self.fix(name)
        return np.full(self._shapes[name][axis], FIXED)

    def _give(self, node: onnx.NodeProto, axis: int, numbers: Array) -> bool:
        self.of[node.output[0]] = Channels(axis, numbers)
        return True

    def _layer(self, node: onnx.NodeProto, layer: StoredLayer) -> None:
        axis = 1 if layer.kind.startswith("Conv") else len(self._shapes[layer.source]) - 1
        inputs, count = self._along(layer.source, axis), self._shapes[layer.product][axis]
        outputs, self._count = self._count + np.arange(count), self._count + count
        self.of[layer.source] = self.of.get(layer.source, Channels(axis, inputs))
        self.traces.append(Trace(node, 1, Channels(int(layer.is_transposed), outputs)))
        if layer.kind != "MatMul":
            self.traces.append(Trace(node, 2, Channels(0, outputs)))
        if layer.groups == 1:
            self.traces.append(Trace(node, 1, Channels(1 - layer.is_transposed, inputs)))
        else:
            self._join(inputs.reshape(layer.groups, -1, 1), outputs.reshape(layer.groups, 1, -1))
        self._give(node, axis, outputs)

    def _elementwise(self, node: onnx.NodeProto, *, skipped_axes: int = 0) -> bool:
        """Inputs are broadcast, so their axes count from the last."""
        names, shape = [name for name in node.input if name], self._shapes[node.output[0]]
        if any(node.output[1:]) and self._graph.uses()[node.output[1]]:
            return False
        axes = {
            self.of[name].axis - len(self._shapes[name])
            for name in names
            if name in self.of and self.of[name].numbers.any()
        }
        if len(axes) != 1 or (axis := axes.pop()) >= -skipped_axes:
            return False
        numbers, length = None, shape[axis]
        for name in node.input:
            own = self._shapes.get(name, ())
            if len(own) < -axis or own[axis] != length:
                self.fix(name)
            elif name not in self._graph.constants:
                met = self._along(name, len(own) + axis)
                self._join(met, numbers := met if numbers is None else numbers)
        if numbers is None:
            return False
        for index, name in enumerate(node.input):
            if (
                name in self._graph.constants
                and len(own := self._shapes[name]) >= -axis
                and own[axis] == length
            ):
                self.traces.append(Trace(node, index, Channels(len(own) + axis, numbers)))
        return self._give(node, len(shape) + axis, numbers)

    def _product(self, node: onnx.NodeProto) -> bool:
        self.products.append(node)
        return all(len(self._shapes[name]) > 1 for name in node.input) and self._elementwise(
            node, skipped_axes=2
        )

    def _first(self, node: onnx.NodeProto) -> Channels | None:
        """The first input's channels, if no other input has any."""
        return None if any(name in self.of for name in node.input[1:]) else self.of.get(node.input[0])

    def _by_channel(self, node: onnx.NodeProto) -> bool:
        """Pooling and normalisation, whose other inputs are constants with an entry for each channel."""
        channels, others = self._first(node), range(1, len(node.input))
        if (
            channels is None
            or channels.axis != 1
            or any(node.output[1:])
            or not all(
                self._shapes.get(node.input[at]) == channels.numbers.shape
                and node.input[at] in self._graph.constants
                for at in others
            )
        ):
            return False
        self.traces += [Trace(node, index, Channels(0, channels.numbers)) for index in others]
        return self._give(node, 1, channels.numbers)

    def _axes(self, node: onnx.NodeProto, index: int, default: Sequence[int]) -> list[int] | None:
        """The axes that a node acts on, from an attribute or a constant input."""
        settings, name = attributes_of(node), [*node.input, *[""] * index][index]
        if name and name not in self._graph.constants:
            return None
        axes = np.ravel(
            self._graph.constants[name] if name else settings.get("axes", settings.get("axis", default))
        )
        return [int(axis) % len(self._shapes[node.input[0]]) for axis in axes]

    def _across(self, node: onnx.NodeProto, axes: list[int] | None) -> bool:
        """The channels pass if the node acts on other axes, which it may drop or multiply."""
        if (channels := self._first(node)) is None or not axes or channels.axis in axes:
            return False
        lost = len(self._shapes[node.input[0]]) - len(self._shapes[node.output[0]])
        axis = channels.axis - lost * sum(one < channels.axis for one in axes) // len(axes)
        self.of |= dict.fromkeys(node.output, Channels(axis, channels.numbers))
        return True

    def _shape(self, node: onnx.NodeProto) -> bool:
        """Lengths follow a cut by themselves."""
        return True

    def _reduce(self, node: onnx.NodeProto) -> bool:
        return self._across(node, self._axes(node, 1, ()))

    def _gather(self, node: onnx.NodeProto) -> bool:
        return self._across(node, self._axes(node, 2, [0]))

    def _softmax(self, node: onnx.NodeProto) -> bool:
        axes = self._axes(node, 1, [-1 if self._graph.opset >= 13 else 1]) or [0]
        return self._across(
            node, axes if self._graph.opset >= 13 else [*range(axes[0], len(self._shapes[node.input[0]]))]
        )

    def _slice(self, node: onnx.NodeProto) -> bool:
        count = len(attributes_of(node).get("starts", ())) or math.prod(self._shapes.get(node.input[1], (0,)))
        return self._across(node, self._axes(node, 3, range(count)))

    def _resized(self, node: onnx.NodeProto) -> bool:
        """Pad and Resize, if they leave the channels as they are."""
        channels, before, after = self._first(node), self._shapes[node.input[0]], self._shapes[node.output[0]]
        if channels is None or before[channels.axis] != after[channels.axis] or "axes" in attributes_of(node):
            return False
        if (
            node.op_type == "Resize"
            and len(node.input) > 3
            and math.prod(self._shapes.get(node.input[3], (0,)))
        ):
            self.traces.append(Trace(node, 3, channels, is_length=True))
        return self._give(node, channels.axis, channels.numbers)

    def _split(self, node: onnx.NodeProto) -> bool:
        channels, axes = (
            self._first(node),
            [attributes_of(node).get("axis", 0) % len(self._shapes[node.input[0]])],
        )
        if channels is None or channels.axis != axes[0]:
            return self._across(node, axes)
        lengths = [self._shapes[name][channels.axis] for name in node.output]
        parts = np.split(channels.numbers, np.cumsum(lengths)[:-1])
        if len(node.input) > 1:
            self.traces += [
                Trace(node, 1, Channels(at, part), is_length=True) for at, part in enumerate(parts)
            ]
        elif len(set(lengths)) == 1 and "split" not in attributes_of(node):
            self._join(parts[0], np.array(parts))  # Equal parts stay equal.
        else:
            return False
        self.of |= {
            name: Channels(channels.axis, part) for name, part in zip(node.output, parts, strict=True)
        }
        return True

    def _concat(self, node: onnx.NodeProto) -> bool:
        axis = attributes_of(node)["axis"] % len(self._shapes[node.output[0]])
        own = next(
            (self.of[name].axis for name in node.input if name in self.of and self.of[name].numbers.any()),
            axis,
        )
        if own != axis:
            return self._elementwise(node)
        return self._give(node, axis, np.concatenate([self._along(name, axis) for name in node.input]))

    def _transpose(self, node: onnx.NodeProto) -> bool:
        channels, rank = self.of[node.input[0]], len(self._shapes[node.input[0]])
        return self._give(
            node,
            list(attributes_of(node).get("perm", range(rank)[::-1])).index(channels.axis),
            channels.numbers,
        )

    def _reshape(self, node: onnx.NodeProto) -> bool:
        """An axis spans a range of strides. The channels move to an axis whose range overlaps theirs."""
        if (channels := self._first(node)) is None:
            return False
        before, after = self._shapes[node.input[0]], self._shapes[node.output[0]]
        low = math.prod(before[channels.axis + 1 :])
        high, strides = (
            low * len(channels.numbers),
            [math.prod(after[axis:]) for axis in range(len(after) + 1)],
        )
        met = [
            axis
            for axis in range(len(after))
            if strides[axis] > low and strides[axis + 1] < high and after[axis] > 1
        ]
        if not met or met[0] == 0 or strides[met[0]] % high or low % strides[met[-1] + 1]:
            return False
        spread = np.tile(np.repeat(channels.numbers, low // strides[met[-1] + 1]), strides[met[0]] // high)
        # Split into [head, feature], or [query or key or value, head, feature], channels go by heads.
        axis, spread = met[max(len(met) - 2, 0)], spread.reshape([after[axis] for axis in met])
        by_index = np.moveaxis(spread, met.index(axis), 0).reshape(after[axis], -1)
        self._join(by_index[:, :1], by_index)
        if node.op_type == "Reshape":
            self.traces.append(Trace(node, 1, Channels(axis, by_index[:, 0]), is_length=True))
        return self._give(node, axis, by_index[:, 0])


_ELEMENTWISE = (
    "Abs Add Cast CastLike Celu Clip Div Dropout Elu Equal Erf Exp Gelu Greater HardSigmoid HardSwish "
    "Identity IsNaN LeakyRelu Less Log Max Mean Min Mish Mul Neg PRelu Pow Reciprocal Relu Selu Sigmoid "
    "Softplus Softsign Sqrt Sub Sum Swish Tanh Where"
)
_RULES: dict[str, Callable[[ChannelTracer, onnx.NodeProto], bool]] = {
    name: rule
    for names, rule in (
        (_ELEMENTWISE, ChannelTracer._elementwise),
        ("AveragePool GlobalAveragePool GlobalMaxPool MaxPool", ChannelTracer._by_channel),
        ("BatchNormalization InstanceNormalization", ChannelTracer._by_channel),
        ("MatMul", ChannelTracer._product),
        ("LogSoftmax Softmax", ChannelTracer._softmax),
        ("ReduceMax ReduceMean ReduceMin ReduceSum", ChannelTracer._reduce),
        ("Gather", ChannelTracer._gather),
        ("Slice", ChannelTracer._slice),
        ("Pad Resize Upsample", ChannelTracer._resized),
        ("Split", ChannelTracer._split),
        ("Concat", ChannelTracer._concat),
        ("Transpose", ChannelTracer._transpose),
        ("Flatten Reshape Squeeze Unsqueeze", ChannelTracer._reshape),
        ("Shape", ChannelTracer._shape),
    )
    for name in names.split()
}
"""Each gives the channels of a node's outputs, or says that it cannot."""
