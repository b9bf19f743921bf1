"""The ONNX operators that have weights or a window."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.formats.onnx.tensors import Builder, Tensor
from sparsecli.network.arrays import Shape
from sparsecli.network.layers import Depthwise, Layer
from sparsecli.network.pooling import AveragePool, MaxPool
from sparsecli.network.windows import Window

Attributes = dict[str, Any]


def _dense(builder: Builder, attributes: Attributes, x: Any, weight: Any, bias: Any = None) -> Tensor:
    if not isinstance(x, Tensor) or isinstance(weight, Tensor) or isinstance(bias, Tensor):
        raise builder.refuse("does not multiply the data by fixed weights")
    if attributes.get("transA") or weight.ndim != 2 or math.prod(x.shape[:-1]) > 1:
        raise builder.refuse("is not a dense layer over whole rows")
    weight = attributes.get("alpha", 1.0) * (weight if attributes.get("transB") else weight.T)
    flat = x if len(x.shape) == 1 else builder.reshaped(x, (builder.batch, x.shape[-1]))
    output = builder.add(_layer(weight.reshape(len(weight), *builder.inner_shape(flat)), None), flat)
    output = builder.reshaped(output, (builder.batch, *x.shape[:-1], len(weight)))
    return output if bias is None else builder.scaled(output, 1.0, attributes.get("beta", 1.0) * bias)


def _convolution(builder: Builder, attributes: Attributes, x: Any, weight: Any, bias: Any = None) -> Tensor:
    if not isinstance(x, Tensor) or isinstance(weight, Tensor) or isinstance(bias, Tensor):
        raise builder.refuse("does not convolve the data with fixed weights")
    window, groups = _window(builder, attributes, x, weight.shape[2:]), attributes.get("group", 1)
    if groups * weight.shape[1] != x.shape[0]:
        raise builder.refuse(f"takes {groups * weight.shape[1]} channels, and gets {x.shape[0]}")
    if 1 < groups == x.shape[0] == len(weight):
        output = builder.add(Depthwise(weight[:, 0].astype(np.float32), window), x)
    else:
        if groups > 1:
            builder.notes.append("A grouped convolution becomes a plain one.")
        full = np.zeros((len(weight), x.shape[0], *weight.shape[2:]), np.float32)
        for group, (rows, part) in enumerate(
            zip(np.split(full, groups), np.split(weight, groups), strict=True)
        ):
            np.split(rows, groups, axis=1)[group][...] = part
        output = builder.add(_layer(full, window), x)
    return (
        output if bias is None else builder.scaled(output, 1.0, bias.reshape(-1, *[1] * len(window.kernel)))
    )


def _layer(weight: Array, window: Window | None) -> Layer:
    return Layer(weight.astype(np.float32, order="C"), np.zeros(len(weight), np.float32), window)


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
    rank, axes = len(x.shape) + 1, attributes.get("axes", ()) if axes is None else axes.ravel().tolist()
    if rank < 3 or sorted(axis % rank for axis in axes) != list(range(2, rank)):
        raise builder.refuse("is not a global pooling")
    pooled = _pool(builder, {}, x)
    return pooled if attributes.get("keepdims", 1) else builder.reshaped(pooled, (builder.batch, x.shape[0]))


def _window(builder: Builder, attributes: Attributes, x: Tensor, kernel: Shape) -> Window:
    """The window with its padding written out. Rounding the output's size up is more padding at the end."""
    if builder.inner_shape(x) != x.shape:
        raise builder.refuse("reads an image that was reshaped after a layer")
    axes, lengths = len(kernel), np.array(x.shape[1:])
    strides, dilations = (np.array(attributes.get(key, [1] * axes)) for key in ("strides", "dilations"))
    before, after = np.reshape(attributes.get("pads", [0] * 2 * axes), (2, axes))
    reach = dilations * (np.array(kernel) - 1) + 1
    if min(*strides, *dilations, *kernel) < 1 or min(*before, *after) < 0 or len(lengths) != axes:
        raise builder.refuse("has a window that does not fit its input")
    if (automatic := attributes.get("auto_pad", b"")).startswith(b"SAME"):
        total = np.maximum((-(-lengths // strides) - 1) * strides + reach - lengths, 0)
        before = total // 2 if automatic == b"SAME_UPPER" else total - total // 2
        after = total - before
    elif attributes.get("ceil_mode"):
        last = -(-(lengths + before + after - reach) // strides)
        last -= last * strides >= lengths + before  # No window starts in the padding.
        after = np.maximum(after, last * strides + reach - lengths - before)
    return Window(kernel, *(tuple(part.tolist()) for part in (strides, dilations, before, after)))


LAYER_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "AveragePool": _pool,
    "Conv": _convolution,
    "Gemm": _dense,
    "GlobalAveragePool": _pool,
    "GlobalMaxPool": _pool,
    "MatMul": _dense,
    "MaxPool": _pool,
    "ReduceMax": _reduce,
    "ReduceMean": _reduce,
}
