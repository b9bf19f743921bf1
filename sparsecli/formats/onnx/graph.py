"""An ONNX graph in a form that is easy to edit: a list of nodes, and its constants as arrays."""

import collections
import copy
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from sparsecli.core.arrays import Array

# The newest that every supported onnxruntime loads. Before the oldest, a constant had to be an input too.
MIN_IR_VERSION, MAX_IR_VERSION = 4, 10


@dataclass
class Graph:
    """The nodes are in an order in which they can run. Constants are replaced, and never changed in place."""

    shell: onnx.ModelProto
    """The model with its inputs, outputs, opsets and metadata, and nothing else."""
    nodes: list[onnx.NodeProto]
    constants: dict[str, Array]

    @property
    def opset(self) -> int:
        return max(
            (int(one.version) for one in self.shell.opset_import if one.domain in ("", "ai.onnx")), default=0
        )

    @property
    def outputs(self) -> list[str]:
        return [output.name for output in self.shell.graph.output]

    def copy(self) -> "Graph":
        """One whose edits leave this one as it is."""
        return Graph(copy.deepcopy(self.shell), copy.deepcopy(self.nodes), dict(self.constants))

    def uses(self) -> collections.Counter[str]:
        """How often each tensor is read. Being an output counts."""
        return collections.Counter(
            [*itertools.chain.from_iterable(map(sources_of, self.nodes)), *self.outputs]
        )

    def unused_name(self, stem: str) -> str:
        """A name for a new tensor."""
        taken = {*self.constants, *(entry.name for entry in self.shell.graph.input)}
        taken.update(name for node in self.nodes for name in node.output)
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(1)))
        return next(name for name in names if name not in taken)

    def constant(self, stem: str, values: Any) -> str:
        """Add a constant, and give its name."""
        self.constants[name := self.unused_name(stem)] = np.asarray(values)
        return name

    def insert(self, before: onnx.NodeProto | None, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node before another, or at the end. An input is a name, or else a constant."""
        names = [one if isinstance(one, str) else self.constant(f"{kind}_input", one) for one in inputs]
        node = helper.make_node(kind, names, [name := self.unused_name(kind)], **attributes)
        self.nodes.insert(len(self.nodes) if before is None else self.place(before), node)
        return name

    def place(self, node: onnx.NodeProto) -> int:
        """Its position among the nodes."""
        return next(at for at, other in enumerate(self.nodes) if other is node)

    def drop_unused(self) -> None:
        """Remove what no output depends on."""
        self.nodes, uses = leading_to(self.nodes, self.outputs), self.uses()
        self.constants = {name: values for name, values in self.constants.items() if name in uses}

    def serialised(self) -> bytes:
        """The content of its file."""
        return self.part(leading_to(self.nodes, self.outputs))

    def part(
        self,
        nodes: Sequence[onnx.NodeProto],
        outputs: Iterable[str] | None = None,
        inputs: Mapping[str, Array] | None = None,
    ) -> bytes:
        """The file of some nodes, perhaps with other outputs, or with inputs of the types of these arrays."""
        model = copy.deepcopy(self.shell)
        model.ir_version = min(max(model.ir_version, MIN_IR_VERSION), MAX_IR_VERSION)
        graph = model.graph
        if outputs is not None:
            graph.ClearField("output")
            graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        if inputs is not None:
            graph.ClearField("input")
            for name, values in inputs.items():
                kind = helper.np_dtype_to_tensor_dtype(values.dtype)
                graph.input.append(helper.make_tensor_value_info(name, kind, [None] * values.ndim))
        graph.node.extend(nodes)
        read = {
            *itertools.chain.from_iterable(map(sources_of, nodes)),
            *(output.name for output in graph.output),
        }
        graph.initializer.extend(
            numpy_helper.from_array(values, name) for name, values in self.constants.items() if name in read
        )
        return bytes(model.SerializeToString())


def sources_of(node: onnx.NodeProto) -> list[str]:
    """The tensors that a node reads, also from within its branches and loops."""
    inner = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
    nested = [name for graph in inner for step in graph.node for name in sources_of(step)]
    return [
        name for name in (*node.input, *nested, *(o.name for graph in inner for o in graph.output)) if name
    ]


def leading_to(nodes: Sequence[onnx.NodeProto], tensors: Iterable[str]) -> list[onnx.NodeProto]:
    """The nodes that these tensors depend on."""
    wanted, needed = set(tensors), []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.output):
            wanted.update(sources_of(node))
            needed.append(node)
    return needed[::-1]


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    """By name, as Python values."""
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def set_attributes(node: onnx.NodeProto, **values: Any) -> None:
    """A value of None removes the attribute."""
    kept = [attribute for attribute in node.attribute if attribute.name not in values]
    added = [helper.make_attribute(name, value) for name, value in values.items() if value is not None]
    node.ClearField("attribute")
    node.attribute.extend([*kept, *added])


def is_standard(node: onnx.NodeProto) -> bool:
    """Whether its name means what ONNX says."""
    return node.domain in ("", "ai.onnx", "ai.onnx.ml")
