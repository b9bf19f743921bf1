"""What the operators that have weights or a window add to the trainer's network."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sparsecli.formats.onnx.graph import Graph
from sparsecli.formats.onnx.tensors import Builder, Tensor
from sparsecli.formats.onnx.weights import StoredLayer, plain_weights
from sparsecli.formats.onnx.windows import window_of
from sparsecli.network.arrays import Shape
from sparsecli.network.layers import Depthwise, Layer
from sparsecli.network.pooling import AveragePool, MaxPool
from sparsecli.network.windows import Window

Attributes = dict[str, Any]


def read_layer(
    builder: Builder, attributes: Attributes, x: Tensor, stored: StoredLayer, graph: Graph
) -> Tensor:
    """A convolution, or a dense layer over whole rows."""
    weight, bias = (
        np.array(part, np.float32, order="C")
        for part in (stored.weights(graph), graph.constants[stored.bias])
    )
    if stored.kind == "Conv":
        window = _window(builder, attributes, x, weight.shape[2:])
        if stored.groups > 1 and weight.shape[:2] == (x.shape[0], 1):
            output = builder.add(Depthwise(weight[:, 0], window), x)
            return builder.scaled(output, 1.0, bias.reshape(-1, *[1] * len(window.kernel)))
        return builder.add(Layer(plain_weights(weight, stored.groups), bias, window, stored.product), x)
    if math.prod(x.shape[:-1]) > 1:
        raise builder.refuse("is not a dense layer over whole rows")
    flat, columns = builder.reshaped(x, x.shape[-1:]), slice(None) if x.order is None else x.order.ravel()
    ordered = np.empty_like(weight)
    ordered[:, columns] = weight
    layer = Layer(
        ordered.reshape(len(weight), *builder.inner_shape(flat)), bias, None, stored.product, columns
    )
    return builder.reshaped(builder.add(layer, flat), (*x.shape[:-1], len(weight)))


def _pool(builder: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    kernel = tuple(attributes.get("kernel_shape", x.shape[1:]))
    window = _window(builder, attributes, x, kernel)
    if "Max" in builder.node.op_type:
        return builder.add(MaxPool(window), x)
    counts_padding = bool(attributes.get("count_include_pad"))
    unrounded = _window(builder, attributes | {"ceil_mode": 0}, x, kernel)
    if counts_padding and window != unrounded and unrounded.is_padded:
        raise builder.refuse("both counts its padding and rounds its size up")
    return builder.add(AveragePool(window, counts_padding and window == unrounded), x)


def _reduce(builder: Builder, attributes: Attributes, x: Tensor, axes: Any = None) -> Tensor:
    axes = attributes.get("axes", ()) if axes is None else axes.ravel().tolist()
    axes, inner = tuple(axis % (len(x.shape) + 1) - 1 for axis in axes), builder.inner_shape(x)
    channels = builder.channels(x)
    left = (
        channels.max(axes, keepdims=bool(attributes.get("keepdims", 1)))
        if axes and min(axes) >= 0
        else channels
    )
    if len(inner) < 2 or left is channels or left.ravel().tolist() != list(range(inner[0])):
        raise builder.refuse("is not a global pooling")
    kind = MaxPool if "Max" in builder.node.op_type else AveragePool
    return builder.reshaped(builder.add(kind(Window.plain(inner[1:])), x), left.shape)


def _window(builder: Builder, attributes: Attributes, x: Tensor, kernel: Shape) -> Window:
    if builder.inner_shape(x) != x.shape or x.order is not None:
        raise builder.refuse("reads an image that was reshaped after a layer")
    return window_of(attributes, x.shape[1:], kernel)


POOLING_OPERATORS: dict[str, Callable[..., Tensor]] = {
    **dict.fromkeys(("AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool"), _pool),
    **dict.fromkeys(("ReduceMax", "ReduceMean"), _reduce),
}
