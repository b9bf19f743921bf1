"""Running ONNX files in onnxruntime, which is the reference for what a file computes."""

import os
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
import onnx
from onnx import helper

from sparsecli.core.arrays import Array
from sparsecli.formats.faults import parsing
from sparsecli.network.arrays import Shape

# The newest that every supported onnxruntime loads. Later versions add only types that prune does not read.
MAX_IR_VERSION = 10
_FATAL_MESSAGES_ONLY = 4


class RuntimeRefusalError(Exception):
    """onnxruntime cannot load a file, or cannot run it. The message is its own."""


def run_file(content: bytes, rows: Array, batch: int | None = None) -> Array:
    """The first output for these rows. A file with a fixed `batch` size gets that many at a time."""
    runtime, size = _runtime(), batch or len(rows)
    # The last batch is filled up with rows from the start.
    batches = np.resize(rows, (-(-len(rows) // size), size, *rows.shape[1:]))
    try:
        session = _session(runtime, content)
        outputs = [session.run(None, {session.get_inputs()[0].name: one})[0] for one in batches]
    except Exception as error:  # Its errors share no narrower base class.
        raise RuntimeRefusalError(" ".join(str(error).split())) from error
    joined = np.concatenate(outputs)
    return joined if batch is None else joined.reshape(len(batches) * size, -1)[: len(rows)]


def runnable_part(model: onnx.ModelProto, nodes: Sequence[onnx.NodeProto], output: str) -> bytes:
    """The file of a model that has only these nodes, and this one output."""
    part = _loadable_copy(model)
    for field in "node", "output", "value_info":
        part.graph.ClearField(field)
    part.graph.node.extend(nodes)
    part.graph.output.add(name=output)
    return bytes(part.SerializeToString())


def require_valid(model: onnx.ModelProto, name: str, row_shape: Shape) -> None:
    """Refuse a model as damaged if onnx finds a node invalid, or if onnxruntime cannot run it on zeros."""
    runtime, model = _runtime(), _loadable_copy(model)
    context = onnx.checker.C.CheckerContext()
    with parsing(name, "ONNX network"):
        context.ir_version = model.ir_version
        context.opset_imports = {entry.domain: entry.version for entry in model.opset_import}
        for node in model.graph.node:
            onnx.checker.check_node(node, context)
    # An opset or a type that the runtime lacks says nothing against the file.
    if not _has_opsets(model):
        return
    unimplemented = runtime.capi.onnxruntime_pybind11_state.NotImplemented
    with parsing(name, "ONNX network"):
        try:
            session = _session(runtime, model.SerializeToString())
        except unimplemented:
            return
        wanted = [entry.name for entry in session.get_inputs()]
    inputs = [
        (entry, _example_shape(entry, row_shape)) for entry in model.graph.input if entry.name in wanted
    ]
    with parsing(name, "ONNX network"):
        feeds = {
            entry.name: np.zeros(shape, helper.tensor_dtype_to_np_dtype(entry.type.tensor_type.elem_type))
            for entry, shape in inputs
        }
        session.run(None, feeds)


def _has_opsets(model: onnx.ModelProto) -> bool:
    """Whether the runtime runs the smallest of graphs under the model's opsets."""
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1])] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "probe", ends[0], ends[1])
    probe = helper.make_model(graph, opset_imports=model.opset_import, ir_version=MAX_IR_VERSION)
    try:
        run_file(probe.SerializeToString(), np.zeros(1, np.float32))
    except RuntimeRefusalError:
        return False
    return True


def _example_shape(declared: onnx.ValueInfoProto, row_shape: Shape) -> list[int]:
    """The declared shape of an input. One row of the data gives the lengths that are free."""
    lengths = [axis.dim_value for axis in declared.type.tensor_type.shape.dim] or [1, *row_shape]
    given = ((1,) * len(lengths) + row_shape)[-len(lengths) :]
    return [fixed if fixed > 0 else own for fixed, own in zip(lengths, given, strict=True)]


def _loadable_copy(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    copy.ir_version = min(model.ir_version, MAX_IR_VERSION)
    return copy


def _runtime() -> ModuleType:
    # Otherwise its import starts a thread that sends usage data over the network.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime  # type: ignore[import-untyped]

    runtime: ModuleType = onnxruntime
    return runtime


def _session(runtime: ModuleType, content: bytes) -> Any:
    options = runtime.SessionOptions()
    # With one thread the bits do not depend on the cores, and the process can still fork.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_MESSAGES_ONLY
    # Its fallback would print to standard output, and then try the CPU a second time.
    return runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"], enable_fallback=0)
