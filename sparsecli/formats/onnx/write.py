"""From a network to an ONNX file, in standard operators and with a free batch axis."""

import dataclasses
import json
import math
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from sparsecli.core.arrays import Array
from sparsecli.core.version import __version__
from sparsecli.formats.onnx.interface import Interface
from sparsecli.network.activations import Activation, Product, Softmax, Winner
from sparsecli.network.arrays import Shape
from sparsecli.network.folding import with_all_inputs
from sparsecli.network.graph import Network
from sparsecli.network.layers import Add, Affine, Depthwise, Flatten, Layer, Operation
from sparsecli.network.pooling import AveragePool, MaxPool
from sparsecli.network.windows import Window

# The oldest opset that has all that is needed, so that old runtimes load the file too.
OPSET = 14
DILATED_AVERAGE_OPSET = 19
# Before this one, shape inference and the runtime can disagree on the size of a pooling that rounds up.
ROUNDING_UP_OPSET = 22
# Taking one input costs about as much as this many multiply-adds.
TAKE_COST = 60
# A layer is stored as its links and their places if at most this share is left, and this many are gone.
LISTED_SHARE, LISTED_ZEROS = 0.4, 256


def write_pruned(network: Network, interface: Interface, kept: Array, channels: int) -> bytes:
    """The file of a network that reads only the `kept` of its inputs. It still takes all `channels`."""
    outputs = sum(len(layer.weight) for layer in network.readers(0) if isinstance(layer, Layer))
    takes_sooner = (channels - len(kept)) * outputs > TAKE_COST * len(kept)
    # Only a layer can be given zero weights for the dropped inputs.
    must_take = len(kept) < channels and not all(isinstance(step, Layer) for step in network.readers(0))
    if len(network.input_shape) == 1 and (takes_sooner or must_take):
        layout = (*interface.layout, ("Take", tuple(kept.tolist())))
        return write_network(network, dataclasses.replace(interface, layout=layout))
    return write_network(with_all_inputs(network, kept, channels), interface)


def write_network(network: Network, interface: Interface) -> bytes:
    """The content of the ONNX file."""
    graph, shapes = _Graph(interface), network.shapes()
    x = interface.input_name
    if interface.input_type != "float32":
        x = graph.node("Cast", x, to=TensorProto.FLOAT)
    for kind, axes in interface.layout:
        if kind == "Transpose":
            x = graph.node(kind, x, perm=[0, *(axis + 1 for axis in axes)])
        else:
            x = graph.reshape(x, axes) if kind == "Reshape" else graph.take(x, axes)
    names = [x]
    for step in network.steps:
        names.append(graph.step(step.operation, shapes[step.sources[0]], *(names[at] for at in step.sources)))
    x, output_shape = names[-1], interface.output_shape
    if output_shape != shapes[-1]:
        x = graph.reshape(x, output_shape)
    if interface.both_classes:
        x, output_shape = graph.node("Concat", graph.node("Sub", 1.0, x), x, axis=1), (2,)
    if interface.output_type != "float32":
        graph.node("Cast", x, to=_type(interface.output_type))
    graph.nodes[-1].output[0] = interface.output_name

    ends = [
        [helper.make_tensor_value_info(name, _type(type), ["batch", *shape])]
        for name, type, shape in (
            (interface.input_name, interface.input_type, interface.input_shape),
            (interface.output_name, interface.output_type, output_shape),
        )
    ]
    model = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "pruned", ends[0], ends[1], graph.constants),
        opset_imports=[helper.make_opsetid("", graph.opset)],
        producer_name="sparsecli",
        producer_version=__version__,
    )
    if interface.classes:
        helper.set_model_props(model, {"sparsecli.classes": json.dumps(interface.classes)})
    return bytes(model.SerializeToString())


def _type(name: str) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(name))


class _Graph:
    def __init__(self, interface: Interface) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.opset = OPSET
        # More underscores than either of the names that callers know, so that no name clashes.
        self._prefix = "_" * (
            1 + max(name.count("_") for name in (interface.input_name, interface.output_name))
        )

    def node(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Append a node, and give its output's name. An input is a name, or else a constant."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"{self._prefix}v{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def reshape(self, x: str, shape: Shape) -> str:
        return self.node("Reshape", x, np.array([-1, *shape], np.int64))

    def take(self, x: str, entries: Shape) -> str:
        """onnxruntime's Gather copies entry by entry, and would take longer than all the layers."""
        rows = self.node("Gather", self.node("Shape", x), np.array([0], np.int64))
        column = self.node("Concat", rows, np.array([1], np.int64), axis=0)
        return self.node(
            "GatherElements", x, self.node("Expand", np.array([entries], np.int32), column), axis=1
        )

    def step(self, operation: Operation, shape: Shape, x: str, *others: str) -> str:
        match operation:
            case Layer(weight, bias, None):
                flat = self.node("Flatten", x) if len(shape) > 1 else x
                return self.node("Gemm", flat, self._weights(weight.reshape(len(weight), -1).T, 0), bias)
            case Layer(weight, bias, Window() as window):
                return self.node("Conv", x, self._weights(weight, 1), bias, **_attributes(window))
            case Depthwise(kernels, window):
                return self.node("Conv", x, kernels[:, None], group=len(kernels), **_attributes(window))
            case Affine(scale, shift):
                x = self.node("Mul", x, scale)
                return self.node("Add", x, shift) if shift.any() else x
            case Flatten():
                return self.node("Flatten", x)
            case MaxPool(window):
                return self._pool("MaxPool", x, window)
            case AveragePool(window) if window.kernel == shape[1:] and not window.is_padded:
                return self.node("GlobalAveragePool", x)
            case AveragePool(window, counts_padding):
                if max(window.dilations) > 1:
                    self.opset = max(self.opset, DILATED_AVERAGE_OPSET)
                return self._pool("AveragePool", x, window, count_include_pad=int(counts_padding))
            case Add() | Product():
                return self.node("Add" if isinstance(operation, Add) else "Mul", x, *others)
            case Softmax(logarithm):
                return self.node("LogSoftmax" if logarithm else "Softmax", x, axis=1)
            case Activation("Clip", limits):
                return self.node("Clip", x, limits.get("low", -math.inf), limits.get("high", math.inf))
            case Activation("Gelu", settings):
                return self._gelu(x, by_tanh=settings.get("approximate") == "tanh")
            case Activation(name, settings):
                return self.node(name, x, **settings)
            case Winner():
                return self._winner(x, shape)
        raise TypeError(f"{operation} has no ONNX form")

    def _weights(self, weight: Array, input_axis: int) -> Array | str:
        """Runtimes spread the links out once, as they load. Few of them read ONNX's own sparse tensors."""
        places = np.flatnonzero(weight)
        # The zeros of dropped inputs do not count, so that a network pruned by nodes has plain matrices.
        by_input = np.moveaxis(weight, input_axis, 0).reshape(weight.shape[input_axis], -1)
        entries = by_input[by_input.any(axis=1)].size
        if len(places) > min(LISTED_SHARE * entries, entries - LISTED_ZEROS):
            return weight
        zeros = self.node("Expand", 0.0, np.array([weight.size], np.int64))
        scattered = self.node("ScatterElements", zeros, places.astype(np.int32), weight.ravel()[places])
        return self.node("Reshape", scattered, np.array(weight.shape, np.int64))

    def _pool(self, kind: str, x: str, window: Window, **attributes: int) -> str:
        """onnxruntime refuses a pad as long as the kernel. It comes from rounding up, and is written so."""
        after = tuple(min(pad, length - 1) for pad, length in zip(window.after, window.kernel, strict=True))
        if after != window.after:
            self.opset, attributes["ceil_mode"] = ROUNDING_UP_OPSET, 1
        return self.node(kind, x, **attributes, **_attributes(dataclasses.replace(window, after=after)))

    def _gelu(self, x: str, *, by_tanh: bool) -> str:
        if by_tanh:
            cube = self.node("Mul", self.node("Mul", self.node("Mul", x, x), x), 0.044715)
            gate = self.node("Tanh", self.node("Mul", self.node("Add", x, cube), math.sqrt(2 / math.pi)))
        else:
            gate = self.node("Erf", self.node("Div", x, math.sqrt(2)))
        return self.node("Mul", self.node("Mul", x, self.node("Add", gate, 1.0)), 0.5)

    def _winner(self, x: str, shape: Shape) -> str:
        pairs = self.reshape(x, (shape[0] // 2, 2))
        return self.reshape(self.node("Mul", pairs, self.node("Hardmax", pairs, axis=2)), shape)

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        if array.dtype.kind != "f":  # Shapes and indices are no weights.
            return self.node("Constant", value=numpy_helper.from_array(array))
        name = f"{self._prefix}c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array.astype(np.float32), name))
        return str(self.constants[-1].name)


def _attributes(window: Window) -> dict[str, Any]:
    attributes = {
        "kernel_shape": window.kernel,
        "strides": window.strides,
        "pads": window.before + window.after,
    }
    return attributes | ({"dilations": window.dilations} if max(window.dilations) > 1 else {})
