"""From an ONNX model to a network. Its scores are found, and whatever follows them is dropped."""

import dataclasses
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, listing
from sparsecli.formats.faults import parsing
from sparsecli.formats.machine import require_memory
from sparsecli.formats.onnx.file import BYTES_PER_WEIGHT
from sparsecli.formats.onnx.interface import Interface
from sparsecli.formats.onnx.operators import BINARY_OPERATORS, OPERATORS
from sparsecli.formats.onnx.runtime import require_valid, runnable_part
from sparsecli.formats.onnx.tensors import Builder, Tensor, UnsupportedError
from sparsecli.network.arrays import Shape
from sparsecli.network.folding import simplified
from sparsecli.network.graph import Network

# Operators that are run once, on constants and shapes.
CONSTANT_OPERATORS = frozenset(
    {"Add", "Cast", "CastLike", "Concat", "Constant", "Div", "Flatten", "Gather", "Identity", "Mul", "Neg"}
    | {"Reciprocal", "ReduceProd", "Reshape", "Shape", "Slice", "Sqrt", "Squeeze", "Sub", "Transpose"}
    | {"Expand", "ScatterElements", "Unsqueeze"}
)
# Stands for a free batch size in shape arithmetic. It is a prime that no layer's width is likely to be.
ANY_BATCH = 1_000_003
_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_OLDEST_OPSET = 7
_NO_LAYER = "it has no layer with weights between its input and its scores"


@dataclass(frozen=True)
class Imported:
    """A network as its file computes it, and what a user should know of its reading."""

    network: Network
    interface: Interface
    notes: list[str]
    regressor: bool
    """Whether the file is known to hold a regressor: scikit-learn's classifiers all list their classes."""
    file: bytes
    """The original file, cut off at the scores."""
    batch: int | None
    """The rows that the file takes at a time, if it fixes that."""
    precision: str
    """The coarsest floating-point type in which the file computes."""


def read_network(model: onnx.ModelProto, name: str, row_shape: Shape) -> Imported:
    """`row_shape` is that of the data's rows. It gives the lengths that the model leaves free."""
    try:
        with np.errstate(all="ignore"):  # Weights that are not finite are refused at the end.
            return _read(model, name, row_shape)
    except UnsupportedError as error:
        raise InputError(f"{name} cannot be pruned: {error}.") from None
    except (InputError, MemoryError):
        raise
    except Exception:
        # The reader assumes a valid graph. If onnxruntime finds it so, the error is ours and stays as it is.
        require_valid(model, name, row_shape)
        raise


def _read(model: onnx.ModelProto, name: str, row_shape: Shape) -> Imported:
    graph = model.graph
    opset = max((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=0)
    if opset < _OLDEST_OPSET:
        raise UnsupportedError(f"its opset is {opset}. Export it with {_OLDEST_OPSET} or later")
    known: dict[str, Any] = {tensor.name: _array(tensor, name) for tensor in graph.initializer}
    known |= {tensor.values.name: _array(tensor, name) for tensor in graph.sparse_initializer}
    inputs = [entry for entry in graph.input if entry.name not in known]
    if len(inputs) != 1:
        raise UnsupportedError(f"it has {len(inputs)} inputs ({listing(i.name for i in inputs)}), not one")
    scores, output_name = _scores(graph)
    nodes = _needed(graph.node, scores)
    if foreign := [node.op_type for node in nodes if not _is_known(node)]:
        raise UnsupportedError(f"it uses {listing(dict.fromkeys(foreign), 12)}, which prune does not know")

    batch, input_shape = _declared_shape(inputs[0], name, row_shape)
    input_type = helper.tensor_dtype_to_np_dtype(inputs[0].type.tensor_type.elem_type).name
    builder = Builder(batch, opset, scores)
    known[inputs[0].name] = Tensor.plain(0, input_shape, input_type)
    for node in nodes:
        sources = [known[source] if source else None for source in node.input]
        known[node.output[0]] = _run(node, sources, builder, name)
    last = known[scores]
    if isinstance(last, Tensor) and builder.network.layers:
        builder.finish(last)
    if not isinstance(last, Tensor) or not builder.network.layers:
        raise UnsupportedError(_NO_LAYER)

    notes = list(dict.fromkeys(builder.notes))
    if dropped := [output.name for output in graph.output if output.name != output_name]:
        notes.append(f"Only the scores '{output_name}' are kept; {listing(map(repr, dropped))} is dropped.")
    if tail := [node.op_type for node in graph.node if node.op_type in ("ArgMax", "ZipMap", "TopK")]:
        notes.append(f"The tail that turns scores into labels ({listing(dict.fromkeys(tail))}) is dropped.")
    interface = Interface(input_shape, last.shape, builder.layout, inputs[0].name, output_name, input_type)
    interface = dataclasses.replace(
        interface,
        output_type=last.type,
        both_classes=builder.both_classes,
        classes=_classes(model, known, name),
    )
    network = simplified(builder.network)
    if not all(np.isfinite(layer.weight).all() and np.isfinite(layer.bias).all() for layer in network.layers):
        raise UnsupportedError("some of its weights are NaN or infinite")
    halved = any(isinstance(tensor, Tensor) and tensor.type == "float16" for tensor in known.values())
    return Imported(
        network,
        interface,
        notes,
        regressor=model.producer_name == "skl2onnx" and not interface.classes,
        file=runnable_part(model, nodes, scores),
        batch=None if batch == ANY_BATCH else batch,
        precision="float16" if halved else "float32",
    )


def _array(tensor: onnx.TensorProto | onnx.SparseTensorProto, name: str) -> Array:
    if isinstance(tensor, onnx.TensorProto):
        with parsing(name, "ONNX network"):
            return numpy_helper.to_array(tensor)
    values, places = _array(tensor.values, name), _array(tensor.indices, name)
    array = np.zeros(tuple(tensor.dims), values.dtype)
    # A place is an index into the flat array, or a row of coordinates.
    array[tuple(places.T) if places.ndim == 2 else np.unravel_index(places, array.shape)] = values
    return array


def _is_known(node: onnx.NodeProto) -> bool:
    return node.domain in _STANDARD_DOMAINS and node.op_type in OPERATORS.keys() | CONSTANT_OPERATORS


def _run(node: onnx.NodeProto, sources: list[Any], builder: Builder, name: str) -> Any:
    attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    if node.op_type == "Shape":
        shape = (builder.batch, *sources[0].shape) if isinstance(sources[0], Tensor) else sources[0].shape
        return np.array(shape, np.int64)[attributes.get("start") : attributes.get("end")]
    if node.op_type == "CastLike" and not isinstance(sources[0], Tensor):
        return sources[0].astype(sources[1].type if isinstance(sources[1], Tensor) else sources[1].dtype)
    if any(isinstance(source, Tensor) for source in sources):
        if node.op_type not in OPERATORS:
            raise UnsupportedError(f"it uses {node.op_type} on the data, not only on shapes")
        builder.node = node
        if node.op_type not in BINARY_OPERATORS and any(isinstance(one, Tensor) for one in sources[1:]):
            raise builder.refuse("takes its settings from the data")
        if builder.both_classes and node.op_type not in ("Identity", "Cast"):
            raise builder.refuse("computes with joined branches")
        return OPERATORS[node.op_type](builder, attributes, *sources)
    if node.op_type not in CONSTANT_OPERATORS:
        raise UnsupportedError(f"it uses {node.op_type} on constants")
    if node.op_type == "Constant" and (stored := attributes.get("value", attributes.get("sparse_value"))):
        return _array(stored, name)
    if node.op_type == "Expand":  # As a view, because the batch that stands for any size is large.
        return np.broadcast_to(sources[0], np.broadcast_shapes(sources[0].shape, tuple(sources[1])))
    values = sum(np.size(source) for source in sources)
    require_memory(BYTES_PER_WEIGHT * values, f"A constant of {values:,} values in the network")
    from onnx.reference import ReferenceEvaluator

    # Given a bare node, the evaluator would ignore the opset and use the newest form of the operator.
    graph = helper.make_graph([node], "constant", [], [onnx.ValueInfoProto(name=node.output[0])])
    feeds = dict(zip(node.input, sources, strict=True))
    return ReferenceEvaluator(graph, opsets={"": builder.opset}).run(None, feeds)[0]  # type: ignore[index]


def _scores(graph: onnx.GraphProto) -> tuple[str, str]:
    """The tensor that holds the scores, and the name under which callers know them."""
    before_labels = []
    for output in graph.output:
        path = _needed(graph.node, output.name)
        if choices := [node for node in path if node.op_type in ("ArgMax", "TopK")]:
            before_labels.append(choices[0].input[0])
        elif path and path[-1].op_type == "ZipMap":
            return path[-1].input[0], output.name
        elif path and not all(node.op_type in ("Constant", "Identity") for node in path):
            return output.name, output.name
    if not before_labels:
        raise UnsupportedError(_NO_LAYER)
    return before_labels[0], before_labels[0]


def _needed(nodes: Iterable[onnx.NodeProto], tensor: str) -> list[onnx.NodeProto]:
    wanted, needed = {tensor}, []
    for node in reversed(list(nodes)):
        if not wanted.isdisjoint(node.output):
            wanted.update(filter(None, node.input))
            needed.append(node)
    return needed[::-1]


def _declared_shape(declared: onnx.ValueInfoProto, name: str, row_shape: Shape) -> tuple[int, Shape]:
    """The batch size and the shape of a row."""
    batch, *lengths = [axis.dim_value for axis in declared.type.tensor_type.shape.dim] or [0, *row_shape]
    if not lengths:
        raise UnsupportedError("its input has no batch axis. Export it with an example of several rows")
    given = (1,) * (len(lengths) - len(row_shape)) + row_shape
    shape = tuple(length if length > 0 else own for length, own in zip(lengths, given, strict=False))
    squeezed = [[length for length in one if length > 1] for one in (shape, row_shape)]
    if np.prod(shape) != np.prod(row_shape) or (min(map(len, squeezed)) > 1 and squeezed[0] != squeezed[1]):
        wanted = " × ".join(str(length or "any") for length in lengths)
        raise InputError(
            f"{name} takes rows of {wanted}, but the data's are {' × '.join(map(str, row_shape))}."
        )
    return batch if batch > 0 else ANY_BATCH, shape


def _classes(model: onnx.ModelProto, known: dict[str, Any], name: str) -> tuple[str, ...]:
    """The labels that the dropped tail looks up, or that an export of ours lists."""
    for node in model.graph.node:
        if node.op_type == "ArrayFeatureExtractor" and isinstance(known.get(node.input[0]), np.ndarray):
            return tuple(map(str, known[node.input[0]].ravel().tolist()))
    listed = [entry.value for entry in model.metadata_props if entry.key == "sparsecli.classes"]
    with parsing(name, "ONNX network"):
        labels = list(json.loads(listed[0])) if listed else []
    return tuple(map(str, labels))
