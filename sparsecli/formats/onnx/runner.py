"""An edited graph as pruning by regression sees it: its weights, and what onnxruntime shows of its layers."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import onnx

from sparsecli.core.arrays import Array
from sparsecli.core.rows import RowSource
from sparsecli.formats.onnx.editor import GraphEditor
from sparsecli.formats.onnx.feeds import Feeder, real_positions
from sparsecli.formats.onnx.graph import Graph, attributes_of, leading_to, sources_of
from sparsecli.formats.onnx.runtime import Feed, Session
from sparsecli.formats.onnx.weights import StoredLayer
from sparsecli.formats.onnx.windows import window_of
from sparsecli.network.layers import Layer
from sparsecli.network.nodes import Selection
from sparsecli.network.refitting import LayerBatch

# The values in the largest tensor of a batch. Smaller batches stay in cache, and take more calls.
_BATCH_VALUES, _MAX_BATCH = 1 << 20, 256


@dataclass(frozen=True)
class RunningGraph:
    """The `RunnableNetwork` of an ONNX graph."""

    editor: GraphEditor
    feeder: Feeder
    watched: tuple[str, ...]
    """The tensors of numbers that the outputs are, or come from."""
    probe_rows: int
    """The rows of the run that gave the editor its shapes."""

    def copy(self) -> Self:
        return replace(self, editor=self.editor.copy())

    @property
    def widths(self) -> dict[int, int]:
        return self.editor.widths

    @property
    def multiples(self) -> dict[int, int]:
        return self.editor.multiples

    @property
    def row_values(self) -> int:
        return max(map(math.prod, self.editor.shapes.values())) // self.probe_rows

    @property
    def batch_rows(self) -> int:
        """How many rows are run at a time, unless the graph fixes that."""
        return min(max(_BATCH_VALUES // self.row_values, 1), _MAX_BATCH)

    @property
    def precision(self) -> str:
        """The coarsest floating-point type in which the graph computes."""
        kinds = [values.dtype for values in self.editor.graph.constants.values()]
        is_half = any(
            end.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
            for end in self.editor.graph.shell.graph.output
        )
        return "float16" if is_half or np.dtype("float16") in kinds else "float32"

    def occupancy(self, rows: RowSource) -> float:
        return float(self.feeder.lengths(rows).mean())

    def size(self, widths: Mapping[int, int], *, multiply_adds: bool = False) -> int:
        return self.editor.size(widths, multiply_adds=multiply_adds)

    def select(self, selection: Selection) -> None:
        self.editor.select(selection)

    @property
    def depth(self) -> int:
        return len(self.editor.layers)

    def channels(self, index: int, *, of_outputs: bool = False) -> Iterator[tuple[int, Array]]:
        return self.editor.channels(self.editor.layers[index], of_outputs=of_outputs)

    def layer(self, index: int) -> Layer:
        graph, stored = self.editor.graph, self.editor.layers[index]
        weight, window = np.array(stored.weights(graph), np.float32, order="C"), None
        if stored.kind == "Conv":
            settings = attributes_of(next(node for node in graph.nodes if stored.product in node.output))
            window = window_of(settings, self.editor.shapes[stored.source][2:], weight.shape[2:])
        return Layer(weight, graph.constants[stored.bias].astype(np.float32), window)

    def store(self, index: int, layer: Layer) -> None:
        stored, bias = self.editor.layers[index], layer.bias
        if stored.kind == "ConvTranspose":  # Only some of its taps reach any one output.
            shapes, before = self.editor.shapes, self.editor.graph.constants[stored.bias]
            bias = before + (bias - before) * math.prod(shapes[stored.source][2:]) / math.prod(
                shapes[stored.product][2:]
            )
        stored.store(self.editor.graph, layer.weight, bias)

    def outputs(self, rows: RowSource) -> list[Array]:
        return self.outputs_of(self.editor.graph, self.feeder, rows)

    def outputs_of(self, graph: Graph, feeder: Feeder, rows: RowSource) -> list[Array]:
        """The watched tensors [row, value] of any form of the graph. One with no axis of rows is one row."""
        session, batches = _session(graph, self.watched), []
        for feed in feeder.batches(rows, self.batch_rows):
            values, count = session.run(feed), len(next(iter(feed.values())))
            batches.append(
                [
                    (_without_padding(values[name].astype(np.float32, copy=False), feed), count)
                    for name in self.watched
                ]
            )
        return [_by_row(parts, len(rows)) for parts in zip(*batches, strict=True)]

    def layer_inputs(self, rows: RowSource, indices: Sequence[int]) -> Iterator[list[Array]]:
        layers = [self.editor.layers[index] for index in indices]
        session = _session(self.editor.graph, list(dict.fromkeys(layer.source for layer in layers)))
        for feed in self.feeder.packed_batches(rows, self.batch_rows):
            values = session.run(feed)
            yield [_channels_first(values[layer.source], layer, feed) for layer in layers]

    def sweep(self, dense: Self, rows: RowSource) -> Iterator[tuple[int, bool, Iterator[LayerBatch]]]:
        editor, feeds = self.editor, list(self.feeder.packed_batches(rows, self.batch_rows))
        ours, theirs = (_Stepper(one.editor.graph, feeds) for one in (self, dense))
        for index, layer in enumerate(editor.layers):
            if layer in editor.frozen or layer.kind == "ConvTranspose":
                continue
            ours.advance(layer.product, is_included=False)
            theirs.advance(layer.output, is_included=True)
            reader, shortcut = self._only_reader(layer.output), None
            if reader is not None and reader.op_type == "Add":
                (other,) = set(reader.input) - {layer.output}
                if other in ours.live[0] and editor.shapes[other] == editor.shapes[layer.output]:
                    reader, shortcut = self._only_reader(reader.output[0]), other
            kept = np.searchsorted(dense.editor.kept[layer][1], editor.kept[layer][1])
            batches = zip(feeds, ours.live, theirs.live, strict=True)
            yield (
                index,
                self._rectifies(reader),
                (_layer_batch(layer, kept, shortcut, *one) for one in batches),
            )

    def _only_reader(self, tensor: str) -> onnx.NodeProto | None:
        graph = self.editor.graph
        return (
            next((node for node in graph.nodes if tensor in node.input), None)
            if graph.uses()[tensor] == 1
            else None
        )

    def _rectifies(self, node: onnx.NodeProto | None) -> bool:
        if node is None or node.op_type != "Clip":
            return node is not None and node.op_type == "Relu"
        return bool(
            self.editor.graph.constants.get([*node.input, ""][1], attributes_of(node).get("min")) == 0
        )


def _session(graph: Graph, outputs: Sequence[str]) -> Session:
    return Session(graph.part(leading_to(graph.nodes, outputs), outputs))


def _by_row(parts: Sequence[tuple[Array, int]], rows: int) -> Array:
    flat = np.concatenate([values for values, _ in parts], axis=None)
    if len({values.size / count for values, count in parts}) > 1 or parts[0][0].size % parts[0][1]:
        return flat[None]
    return flat.reshape(sum(count for _, count in parts), -1)[:rows]


class _Stepper:
    """Runs a graph a few nodes at a time over all batches, and keeps only the tensors still needed."""

    def __init__(self, graph: Graph, feeds: list[Feed]) -> None:
        self._graph, self._done, self.live = graph, 0, [dict(feed) for feed in feeds]

    def advance(self, tensor: str, *, is_included: bool) -> None:
        """Up to the node that gives this tensor."""
        nodes = self._graph.nodes
        stop = next(at for at, node in enumerate(nodes) if tensor in node.output) + is_included
        steps, needed = nodes[self._done : stop], {tensor, *_read_by(nodes[stop:])}
        outputs, read = [name for node in steps for name in node.output if name in needed], _read_by(steps)
        inputs = {name: values for name, values in self.live[0].items() if name in read}
        session = Session(self._graph.part(steps, outputs, inputs)) if outputs else None
        for at, values in enumerate(self.live):
            self.live[at] = {name: one for name, one in values.items() if name in needed} | (
                session.run(values) if session else {}
            )
        self._done = stop


def _read_by(nodes: Sequence[onnx.NodeProto]) -> set[str]:
    return set(itertools.chain.from_iterable(map(sources_of, nodes)))


def _layer_batch(
    layer: StoredLayer, kept: Array, shortcut: str | None, feed: Feed, ours: Feed, theirs: Feed
) -> LayerBatch:
    inputs, outputs = (
        _channels_first(one, layer, feed) for one in (ours[layer.source], theirs[layer.output])
    )
    if shortcut is None:
        return LayerBatch(inputs, outputs, kept)
    return LayerBatch(
        inputs,
        outputs,
        kept,
        (_channels_first(theirs[shortcut], layer, feed), _channels_first(ours[shortcut], layer, feed)),
    )


def _channels_first(values: Array, layer: StoredLayer, feed: Feed) -> Array:
    """A view [channel, *positions, row]. A dense layer's tokens count as rows, but for padding."""
    values = values.astype(np.float32, copy=False)
    if layer.kind.startswith("Conv"):
        return np.moveaxis(values, 0, -1)
    real = real_positions(feed, values.shape)
    return (values if real is None else values[real]).reshape(-1, values.shape[-1]).T


def _without_padding(values: Array, feed: Feed) -> Array:
    real = real_positions(feed, values.shape)
    return values if real is None else values * real.reshape(*real.shape, *[1] * (values.ndim - 2))
