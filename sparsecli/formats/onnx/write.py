"""Putting the trainer's weights into a graph: the one that they came from, or a new one."""

import json
from collections.abc import Sequence

import numpy as np
from onnx import TensorProto, helper

from sparsecli.core.arrays import Array
from sparsecli.core.version import __version__
from sparsecli.formats.onnx.editor import GraphEditor
from sparsecli.formats.onnx.ends import CLASSES_KEY
from sparsecli.formats.onnx.graph import Graph
from sparsecli.formats.onnx.interface import Interface
from sparsecli.formats.onnx.weights import StoredLayer, find_layers
from sparsecli.network.activations import Winner
from sparsecli.network.graph import Network
from sparsecli.network.layers import Layer
from sparsecli.network.nodes import Nodes, kept_inputs

# The oldest opset that has all that is needed, so that old runtimes load the file too.
OPSET = 14
# Taking one input costs about as much as this many multiply-adds. The operators came with the opset.
TAKE_COST, TAKE_OPSET = 60, 11
# A layer is stored as its links and their places if at most this share is left, and this many are gone.
LISTED_SHARE, LISTED_ZEROS = 0.4, 256


def own_file(
    network: Network, interface: Interface, kept: Array, means: Array | None, classes: Sequence[str]
) -> bytes:
    """A network that was made here. It reads only the `kept` inputs, after subtracting any `means` of all."""
    shapes = network.shapes()
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape])]
        for name, shape in (("input", interface.input_shape), ("scores", shapes[-1]))
    ]
    shell = helper.make_model_gen_version(
        helper.make_graph([], "pruned", ends[0], ends[1]),
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="sparsecli",
        producer_version=__version__,
    )
    graph, x = Graph(shell, [], {}), "input"
    for kind, axes in interface.layout:
        if kind == "Transpose":
            x = graph.insert(None, kind, x, perm=[0, *(axis + 1 for axis in axes)])
        else:
            x = graph.insert(None, kind, x, np.array([-1, *axes]))
    x = x if means is None else graph.insert(None, "Sub", x, means.astype(np.float32))
    for step, shape in zip(network.steps, shapes[1:], strict=True):
        if isinstance(layer := step.operation, Layer):
            weight = layer.weight
            if step.sources == (0,):
                weight = np.zeros((len(weight), interface.arranged_shape[0], *weight.shape[2:]), np.float32)
                weight[:, kept] = layer.weight
            x = _insert_layer(graph, x, weight, layer)
        elif isinstance(step.operation, Winner):
            pairs = graph.insert(None, "Reshape", x, np.array([-1, shape[0] // 2, 2, *shape[1:]]))
            winners = graph.insert(None, "Mul", pairs, graph.insert(None, "Hardmax", pairs, axis=2))
            x = graph.insert(None, "Reshape", winners, np.array([-1, *shape]))
        else:
            x = graph.insert(None, "Relu", x)
    graph.nodes[-1].output[0] = "scores"
    layers = find_layers(graph)
    return _finished_file(graph, layers, [layer for layer in layers if layer.kind == "Gemm"], classes)


def _insert_layer(graph: Graph, x: str, weight: Array, layer: Layer) -> str:
    if window := layer.window:
        pads = window.before + window.after
        return graph.insert(None, "Conv", x, weight, layer.bias, strides=window.strides, pads=pads)
    x = graph.insert(None, "Flatten", x) if weight.ndim > 2 else x
    return graph.insert(None, "Gemm", x, weight.reshape(len(weight), -1).T, layer.bias)


def put_back(editor: GraphEditor, dense: Network, nodes: Nodes, raw: Network) -> None:
    """Give an uncut graph, which was read as `dense`, the pruned weights `raw`, and then cut it alike."""
    by_product, whole, kept = {layer.product: layer for layer in editor.layers}, Nodes(dense), {}
    for index, (before, after) in enumerate(zip(dense.layers, raw.layers, strict=True)):
        stored = by_product[before.name]
        kept[stored] = outputs = nodes.kept[nodes.ends[index][1]]
        if not before.is_frozen:
            weight, bias = np.zeros_like(before.weight), np.zeros_like(before.bias)
            weight[np.ix_(outputs, kept_inputs(nodes, whole, index))], bias[outputs] = (
                after.weight,
                after.bias,
            )
            stored.store(
                editor.graph,
                weight if before.window else weight.reshape(len(weight), -1)[:, before.columns],
                bias,
            )
    editor.select_outputs(kept)


def edited_file(editor: GraphEditor, classes: Sequence[str]) -> bytes:
    """The file of an editor's graph."""
    layers = [layer for layer in editor.layers if layer not in editor.frozen]
    return _finished_file(
        editor.graph, layers, [layer for layer in layers if len(editor.shapes[layer.source]) == 2], classes
    )


def _finished_file(
    graph: Graph, layers: Sequence[StoredLayer], flat: Sequence[StoredLayer], classes: Sequence[str]
) -> bytes:
    """The file of a graph, in which inputs that no weight reads and links that are zero cost little.

    The `flat` layers read a matrix [row, input].
    """
    graph = graph.copy()
    for layer in layers:
        node = next(node for node in graph.nodes if layer.product in node.output)
        weight = layer.weights(graph)
        read = np.flatnonzero(weight.any(axis=(0, *range(2, weight.ndim))))
        if graph.opset < TAKE_OPSET or not len(read):
            continue
        if layer in flat and (weight.shape[1] - len(read)) * len(weight) > TAKE_COST * len(read):
            layer.store(graph, weight[:, read], graph.constants[layer.bias])
            # onnxruntime's Gather copies entry by entry, and would take longer than all the layers.
            rows = graph.insert(node, "Gather", graph.insert(node, "Shape", layer.source), np.array([0]))
            column = graph.insert(node, "Concat", rows, np.array([1]), axis=0)
            places = graph.insert(node, "Expand", read[None].astype(np.int32), column)
            node.input[0] = graph.insert(node, "GatherElements", layer.source, places, axis=1)
        stored = graph.constants[layer.weight]
        links, entries = np.flatnonzero(stored), weight[:, read].size
        if len(links) <= min(LISTED_SHARE * entries, entries - LISTED_ZEROS):
            # Runtimes spread the links out once, as they load. Few of them read ONNX's own sparse tensors.
            zeros = graph.insert(node, "Expand", np.zeros((), stored.dtype), np.array([stored.size]))
            spread = graph.insert(
                node, "ScatterElements", zeros, links.astype(np.int32), stored.ravel()[links]
            )
            node.input[1] = graph.insert(node, "Reshape", spread, np.array(stored.shape))
    if classes:
        others = {entry.key: entry.value for entry in graph.shell.metadata_props}
        helper.set_model_props(graph.shell, others | {CLASSES_KEY: json.dumps(classes)})
    return graph.serialised()
