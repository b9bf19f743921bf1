"""From a model as it was exported to a graph in which whatever is constant is an array."""

import copy

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.formats.faults import damaged, parsing
from sparsecli.formats.onnx.graph import Graph, attributes_of, is_standard, set_attributes, sources_of
from sparsecli.formats.onnx.runtime import Session, newest_opset

_OLDEST_OPSET = 7
# Operators that are run once if all their inputs are constant. Quantised weights stay as they are.
_FOLDED = frozenset(
    {"Add", "Cast", "CastLike", "Concat", "Constant", "Div", "Expand", "Flatten", "Gather", "Identity", "Mul"}
    | {"Neg", "Reciprocal", "ReduceProd", "Reshape", "ScatterElements", "Shape", "Slice", "Sqrt", "Squeeze"}
    | {"Sub", "Transpose", "Unsqueeze"}
)


def graph_of(model: onnx.ModelProto, name: str, warnings: list[str]) -> Graph:
    """The model is used up. Raises `RuntimeRefusalError` if its constants cannot be worked out."""
    if model.functions:
        from onnx.inliner import inline_local_functions

        with parsing(name, "ONNX network"):
            model = inline_local_functions(model)
    constants = {tensor.name: _array(tensor, name) for tensor in model.graph.initializer}
    constants |= {tensor.values.name: _array(tensor, name) for tensor in model.graph.sparse_initializer}
    nodes = []
    for node in model.graph.node:
        stored = attributes_of(node) if node.op_type == "Constant" and len(node.output) == 1 else {}
        if isinstance(
            tensor := stored.get("value", stored.get("sparse_value")), TensorProto | onnx.SparseTensorProto
        ):
            constants[node.output[0]] = _array(tensor, name)
        else:
            nodes.append(copy.deepcopy(node))
    inputs = [entry for entry in model.graph.input if entry.name not in constants]
    for field in "node", "initializer", "sparse_initializer", "value_info", "input":
        model.graph.ClearField(field)
    model.graph.input.extend(inputs)
    graph = Graph(copy.deepcopy(model), nodes, constants)
    if graph.opset < _OLDEST_OPSET:
        raise InputError(f"{name} has the opset {graph.opset}. Export it with {_OLDEST_OPSET} or later.")
    for entry in graph.shell.opset_import:
        if entry.domain in ("", "ai.onnx") and entry.version > newest_opset():
            warnings.append(
                f"onnxruntime lacks opset {entry.version}, so {name} is read and written as {newest_opset()}."
            )
            entry.version = newest_opset()
    _fold(graph)
    return graph


def to_single_precision(graph: Graph) -> None:
    """Compute in float32 between the same ends. onnxruntime has few operators for other precisions."""
    others = (TensorProto.DOUBLE, TensorProto.FLOAT16)
    for name, values in graph.constants.items():
        graph.constants[name] = values.astype(np.float32, copy=False) if values.dtype.kind == "f" else values
    for node in graph.nodes:
        if node.op_type == "Cast" and attributes_of(node).get("to") in others:
            set_attributes(node, to=TensorProto.FLOAT)
    for entry in graph.shell.graph.input:
        if entry.type.tensor_type.elem_type in others:
            readers = list(graph.nodes)
            _rename(readers, entry.name, graph.insert(readers[0], "Cast", entry.name, to=TensorProto.FLOAT))
    for entry in graph.shell.graph.output:
        if (kind := entry.type.tensor_type.elem_type) in others:
            _rename(graph.nodes, entry.name, inner := graph.unused_name(entry.name))
            graph.insert(None, "Cast", inner, to=kind)
            graph.nodes[-1].output[0] = entry.name


def _rename(nodes: list[onnx.NodeProto], old: str, new: str) -> None:
    for node in nodes:
        for names in node.input, node.output:
            names[:] = [new if name == old else name for name in names]


def _fold(graph: Graph) -> None:
    known, folded, rest = set(graph.constants), [], []
    for node in graph.nodes:
        if is_standard(node) and node.op_type in _FOLDED and known.issuperset(sources_of(node)):
            folded.append(node)
            known.update(node.output)
        else:
            rest.append(node)
    graph.nodes = rest
    if wanted := [name for name in graph.uses() if name in known and name not in graph.constants]:
        graph.constants |= Session(graph.part(folded, wanted, {}), is_optimised=False).run({})


def _array(tensor: TensorProto | onnx.SparseTensorProto, name: str) -> Array:
    with parsing(name, "ONNX network"):
        if isinstance(tensor, TensorProto):
            return numpy_helper.to_array(tensor)
    values, places = _array(tensor.values, name), _array(tensor.indices, name)
    array = np.zeros(tuple(tensor.dims), values.dtype)
    # A place is an index into the flat array, or a row of coordinates.
    try:
        array[tuple(places.T) if places.ndim == 2 else np.unravel_index(places, array.shape)] = values
    except (IndexError, TypeError, ValueError) as error:
        raise damaged(
            name, "ONNX network", f"the sparse tensor '{tensor.values.name}' does not fit its shape"
        ) from error
    return array
