"""What each ONNX operator adds to the trainer's network, given its attributes and its inputs."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import helper

from sparsecli.formats.onnx.layers import POOLING_OPERATORS, Attributes
from sparsecli.formats.onnx.tensors import Builder, Tensor
from sparsecli.network.activations import FUNCTIONS, Activation, Softmax
from sparsecli.network.junctions import Add, Concat, Product
from sparsecli.network.layers import Flatten

_IN_TRAINING_MODE = "is in training mode. Export the network after model.eval()"


def _activation(builder: Builder, attributes: Attributes, x: Tensor, *limits: Any) -> Tensor:
    settings = {
        key: value.decode() if isinstance(value, bytes) else value for key, value in attributes.items()
    }
    if builder.node.op_type == "Clip":
        ends = dict(zip(("low", "high"), limits or (settings.get("min"), settings.get("max")), strict=False))
        settings = {key: float(np.asarray(end).item()) for key, end in ends.items() if end is not None}
    return builder.add(Activation(builder.node.op_type, settings), x, keeps_shape=True)


def _parametric_relu(builder: Builder, attributes: Attributes, x: Tensor, slope: Any) -> Tensor:
    rectified = builder.scaled(builder.add(Activation("Relu"), x, keeps_shape=True), 1 - slope, 0.0)
    return builder.add(Add(), rectified, builder.scaled(x, slope, 0.0), keeps_shape=True)


def _softmax(builder: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    axis = attributes.get("axis", -1 if builder.opset >= 13 else 1) % (len(x.shape) + 1)
    shape = builder.inner_shape(x)
    if axis == 0 or x.shape[axis - 1] != shape[0] or math.prod(shape[1:]) > 1:
        raise builder.refuse("is not taken over a vector of scores")
    if len(shape) > 1:
        x = builder.add(Flatten(), x, keeps_shape=True)
    return builder.add(Softmax(builder.node.op_type == "LogSoftmax"), x, keeps_shape=True)


def _arithmetic(builder: Builder, attributes: Attributes, left: Any, right: Any) -> Tensor:
    kind = builder.node.op_type
    if isinstance(left, Tensor) and isinstance(right, Tensor):
        if kind == "Mul" and left.shape != right.shape:
            return _gated(builder, *sorted((left, right), key=lambda tensor: -tensor.scale.size))
        is_alike = builder.inner_shape(left) == builder.inner_shape(right) and left.shape == right.shape
        if kind == "Div" or not is_alike or not np.array_equal(left.order, right.order):  # type: ignore[arg-type]
            raise builder.refuse("joins two branches, other than by a sum or product of equal shapes")
        right = builder.scaled(right, -1.0, 0.0) if kind == "Sub" else right
        return builder.add(Product() if kind == "Mul" else Add(), left, right, keeps_shape=True)
    first = isinstance(left, Tensor)
    x, constant = (left, right.astype(float)) if first else (right, left.astype(float))
    if kind == "Div" and (not first or not constant.all()):
        raise builder.refuse("divides by the data, or by zero")
    if kind == "Div" and np.dtype(x.type).kind != "f":
        raise builder.refuse("divides whole numbers, and drops the remainder")
    if kind in ("Mul", "Div"):
        return builder.scaled(x, constant if kind == "Mul" else 1 / constant, 0.0)
    if kind == "Sub":
        return builder.scaled(x, 1.0, -constant) if first else builder.scaled(x, -1.0, constant)
    return builder.scaled(x, 1.0, constant)


def _gated(builder: Builder, x: Tensor, gate: Tensor) -> Tensor:
    channels, gates = builder.channels(x), builder.channels(gate)
    is_by_channel = (
        gates.ndim == channels.ndim
        and gates.size == builder.inner_shape(x)[0] == builder.inner_shape(gate)[0]
    )
    if not is_by_channel or (channels != gates).any():
        raise builder.refuse("broadcasts other than one gate for each channel")
    builder.has_branches_or_turns = True
    return builder.add(Product(), x, gate, keeps_shape=True)


def _batch_normalisation(builder: Builder, attributes: Attributes, x: Tensor, *constants: Any) -> Tensor:
    if attributes.get("training_mode") or len(builder.node.output) > 1:
        raise builder.refuse(_IN_TRAINING_MODE)
    gain, offset, mean, variance = (c.astype(float).reshape(-1, *[1] * (len(x.shape) - 1)) for c in constants)
    scale = gain / np.sqrt(variance + attributes.get("epsilon", 1e-5))
    return builder.scaled(x, scale, offset - scale * mean)


def _scaler(builder: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    scale = np.array(attributes.get("scale", 1.0))
    x = dataclasses.replace(x, type="float32")  # It gives float32, whatever it takes.
    return builder.scaled(x, scale, -scale * np.array(attributes.get("offset", 0.0)))


def _cast(builder: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    to = helper.tensor_dtype_to_np_dtype(attributes["to"])
    if to.kind != "f":
        raise builder.refuse(f"turns the data into {to.name}")
    return x if to.name == x.type else dataclasses.replace(x, type=to.name)


def _reshape(builder: Builder, attributes: Attributes, x: Tensor, target: Any) -> Tensor:
    return builder.reshaped(x, tuple(target[1:].tolist()))


def _transpose(builder: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    batch_axis, *order = attributes.get("perm", range(len(x.shape), -1, -1))
    if batch_axis != 0:
        raise builder.refuse("moves the batch axis")
    builder.has_branches_or_turns |= x.value != 0
    axes = tuple(axis - 1 for axis in order)
    return x.rearranged(lambda row: row.transpose(axes), (*x.layout, ("Transpose", axes)))


def _take(builder: Builder, attributes: Attributes, x: Any, indices: Any) -> Tensor:
    if isinstance(indices, Tensor):
        raise builder.refuse("looks the data up in a table, as an embedding does")
    if builder.node.op_type == "GatherElements" and len(indices) == 1:
        indices = indices[0]
    if x.value != 0 or len(x.shape) != 1 or indices.ndim != 1 or attributes.get("axis", 0) not in (1, -1):
        raise builder.refuse("does more than choose some of the inputs")
    entries = tuple(np.arange(x.shape[0])[indices].tolist())
    taken: Tensor = x.rearranged(lambda row: row[indices], (*x.layout, ("Take", entries)))
    return taken


def _concatenate(builder: Builder, attributes: Attributes, *parts: Any) -> Tensor:
    if not all(isinstance(part, Tensor) for part in parts):
        raise builder.refuse("joins the data with a constant")
    no, yes, axis = parts[0], parts[-1], attributes["axis"] % (len(parts[0].shape) + 1) - 1
    is_pair = len(parts) == 2 and no.shape == yes.shape == (1,) and axis == 0
    if is_pair and (no.value, no.scale, no.shift) == (yes.value, -yes.scale, 1 - yes.shift):
        builder.both_classes = True
        assert isinstance(yes, Tensor)
        return yes
    shapes = [builder.inner_shape(part) for part in parts]
    if axis < 0 or len({shape[1:] for shape in shapes}) > 1:
        raise builder.refuse("joins other than channels")
    builder.has_branches_or_turns, start, places = True, 0, []
    for part in parts:
        places.append(
            start + (np.arange(part.scale.size).reshape(part.shape) if part.order is None else part.order)
        )
        start += part.scale.size
    order, joined = np.concatenate(places, axis), builder.add(Concat(), *parts)
    return joined.rearranged(lambda row: row.ravel()[order], ())


def _unchanged(builder: Builder, attributes: Attributes, x: Tensor, *settings: Any) -> Tensor:
    if len(settings) == 2 and settings[1]:
        raise builder.refuse(_IN_TRAINING_MODE)
    return x


OPERATORS: dict[str, Callable[..., Tensor]] = {
    **POOLING_OPERATORS,
    **dict.fromkeys(FUNCTIONS, _activation),
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), _arithmetic),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _softmax),
    **dict.fromkeys(("Identity", "Dropout"), _unchanged),
    **dict.fromkeys(("Gather", "GatherElements"), _take),
    "BatchNormalization": _batch_normalisation,
    "Cast": _cast,
    "Concat": _concatenate,
    "PRelu": _parametric_relu,
    "Reshape": _reshape,
    "Scaler": _scaler,
    "Transpose": _transpose,
}
JOINING_OPERATORS = {"Add", "Sub", "Mul", "Div", "Concat", "Gather", "GatherElements"}
"""Those that look at the data in any of their inputs. The others take it only as their first."""
