"""From a graph to the network that the trainer knows, if all its operators have gradients here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparsecli.core.errors import listing
from sparsecli.formats.onnx.feeds import Feeder
from sparsecli.formats.onnx.graph import Graph, attributes_of, is_standard
from sparsecli.formats.onnx.interface import Interface
from sparsecli.formats.onnx.layers import read_layer
from sparsecli.formats.onnx.operators import JOINING_OPERATORS, OPERATORS
from sparsecli.formats.onnx.tensors import Builder, Tensor, UnsupportedError
from sparsecli.formats.onnx.weights import StoredLayer
from sparsecli.network.folding import simplified
from sparsecli.network.graph import Network

# Layers, what `free_batch` turns into Reshape, and what may compute shapes.
_OTHER_OPERATORS = {
    "Conv",
    "Gemm",
    "MatMul",
    "Flatten",
    "Squeeze",
    "Unsqueeze",
    "CastLike",
    "Expand",
    "ReduceProd",
    "Shape",
    "Slice",
}


@dataclass(frozen=True)
class Imported:
    """A network as its graph computes it."""

    network: Network
    interface: Interface
    has_branches_or_turns: bool
    """Whether it concatenates, broadcasts or transposes after a layer."""


def require_known_operators(graph: Graph) -> None:
    """The quick part of the question whether a graph can be trained."""
    if len(inputs := graph.shell.graph.input) != 1:
        raise UnsupportedError(f"it has {len(inputs)} inputs")
    foreign = [
        node.op_type
        for node in graph.nodes
        if not is_standard(node) or node.op_type not in OPERATORS.keys() | _OTHER_OPERATORS
    ]
    if foreign:
        raise UnsupportedError(f"it uses {listing(dict.fromkeys(foreign), 12)}")


def read_network(graph: Graph, layers: Sequence[StoredLayer], feeder: Feeder) -> Imported:
    """The graph has one input and one output, and constant shapes but for its free batch."""
    (name, (shape, kind)), *_ = feeder.inputs.items()
    builder, by_product = Builder(graph.opset), {layer.product: layer for layer in layers}
    known: dict[str, object] = {**graph.constants, name: Tensor.plain(0, shape, kind.name), "": None}
    for builder.node in graph.nodes:
        node, sources = builder.node, [known.get(source) for source in builder.node.input]
        if node.output[0] in known:  # The bias of a MatMul.
            continue
        if node.op_type == "Expand" and isinstance(
            sources[0], np.ndarray
        ):  # The inputs that an export takes.
            known[node.output[0]] = sources[0]
        if node.op_type == "Shape" or not any(isinstance(source, Tensor) for source in sources):
            continue
        if not known.keys() >= set(node.input):
            raise builder.refuse("computes with a shape")
        if builder.both_classes and node.op_type not in ("Identity", "Cast"):
            raise builder.refuse("computes with both classes' probabilities")
        with np.errstate(all="ignore"):
            if (layer := by_product.get(node.output[0])) and isinstance(sources[0], Tensor):
                known[layer.output] = read_layer(builder, attributes_of(node), sources[0], layer, graph)
            elif node.op_type not in OPERATORS:
                raise builder.refuse("does more than a layer with fixed weights does")
            elif node.op_type not in JOINING_OPERATORS and any(
                isinstance(one, Tensor) for one in sources[1:]
            ):
                raise builder.refuse("takes its settings from the data")
            else:
                known[node.output[0]] = OPERATORS[node.op_type](builder, attributes_of(node), *sources)
    if not isinstance(last := known.get(graph.outputs[0]), Tensor) or not builder.network.layers:
        raise UnsupportedError("it has no layer with weights between its input and its scores")
    builder.finish(last)
    interface = Interface(shape, last.shape, builder.layout, builder.both_classes)
    return Imported(simplified(builder.network), interface, builder.has_branches_or_turns)
