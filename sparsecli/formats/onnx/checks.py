"""Holding every step against onnxruntime: the editing of a graph, its reading, and the export."""

import math
from collections.abc import Sequence

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import SparsecliError, counted
from sparsecli.formats.onnx.interface import Interface
from sparsecli.formats.onnx.opening import OpenedNetwork
from sparsecli.formats.onnx.runner import RunningGraph
from sparsecli.formats.onnx.runtime import RuntimeRefusalError, run_file
from sparsecli.network.layers import Operation
from sparsecli.network.nodes import Nodes
from sparsecli.network.units import Units

# Outputs agree within this share of their range over the rows, plus this many roundings of the largest.
TOLERANCE, ROUNDINGS = 1e-3, 32
# Rounding decides which of two nearly equal units wins, so this share of a winner network's rows may differ.
MAX_TIED_SHARE = 0.1


def check_reading(opened: OpenedNetwork, sample: Array, name: str) -> None:
    """Fail unless the uncut graph, and the trainer's network if there is one, give the file's outputs."""
    running = opened.running
    ours = running.outputs_of(running.editor.graph, running.feeder, sample)
    theirs = ours if opened.original is None else running.outputs_of(*opened.original, sample)
    differences = _differences(running, theirs, ours)
    if (imported := opened.imported) is not None:
        inputs = imported.interface.arranged(sample.astype(np.float32))
        predicted, nudged = (
            imported.interface.outputs(imported.network.predict(one)).reshape(len(sample), -1)
            for one in (inputs, np.nextafter(inputs, np.float32(np.inf)))
        )
        # A network that subtracts large means from its inputs magnifies their rounding.
        allowed = _allowed(predicted, running.precision) + ROUNDINGS * np.abs(nudged - predicted).max(axis=0)
        differences.append(_difference(ours[0], predicted, allowed))
    if difference := next(filter(None, differences), None):
        raise SparsecliError(
            f"sparsecli reads {name} differently from onnxruntime, so it was not pruned: {difference}."
        )


def check_cut(dense: RunningGraph, pruned: RunningGraph, sample: Array) -> None:
    """Fail unless a cut did what zeros in its place do. A width can enter a graph's arithmetic."""
    masked = dense.copy()
    for index, stored in enumerate(dense.editor.layers):
        whole, part, (inputs, outputs) = dense.layer(index), pruned.layer(index), pruned.editor.kept[stored]
        whole.weight[...] = 0
        whole.weight[np.ix_(outputs, inputs)], whole.bias[outputs] = part.weight, part.bias
        stored.store(masked.editor.graph, whole.weight, whole.bias)
    theirs, ours = (one.outputs_of(one.editor.graph, one.feeder, sample) for one in (pruned, masked))
    if difference := next(filter(None, _differences(dense, theirs, ours)), None):
        raise SparsecliError(
            f"cutting nodes out changed more than those nodes, so nothing was written: {difference}."
        )


def check_export(
    file: bytes,
    nodes: Nodes,
    rows: Array,
    *,
    interface: Interface,
    units: Units,
    squashing: Operation | None,
    precision: str,
) -> None:
    """Fail unless the file gives the outputs of the network that is scored, on rows in its own form."""
    try:
        theirs = run_file(file, rows)
    except RuntimeRefusalError as error:
        raise SparsecliError(f"onnxruntime refuses the export, so nothing was written ({error}).") from error
    inputs = (interface.arranged(rows.astype(np.float32)) - units.inputs.shift) / units.inputs.scale
    scores = units.scores.forward(nodes.predict(inputs), None)[0]
    ours = interface.outputs(squashing.forward(scores, None)[0] if squashing else scores)
    tied = math.ceil(MAX_TIED_SHARE * len(rows)) if nodes.network.winners else 0
    if difference := _difference(theirs, ours, _allowed(ours, precision), tied):
        raise SparsecliError(
            f"the export differs from the network that was scored, so nothing was written: {difference}."
        )


def _differences(running: RunningGraph, theirs: Sequence[Array], ours: Sequence[Array]) -> list[str | None]:
    # A few rows do not show each output's range, so all of a tensor's values share one.
    return [
        _difference(one, other, _allowed(other.reshape(-1, 1), running.precision))
        for one, other in zip(theirs, ours, strict=True)
    ]


def _allowed(outputs: Array, precision: str) -> Array:
    """The difference that rounding explains, for each output."""
    # A small probability is the difference of numbers near 1, and is rounded as they are.
    largest = 1.0 if 0 <= outputs.min() <= outputs.max() <= 1 else np.abs(outputs).max()
    allowed: Array = (
        TOLERANCE * np.ptp(outputs, axis=0) + ROUNDINGS * float(np.finfo(precision).eps) * largest
    )
    return allowed


def _difference(theirs: Array, ours: Array, allowed: Array, excused_rows: int = 0) -> str | None:
    """In words, how onnxruntime's outputs differ from ours, if they do."""
    if theirs.shape != ours.shape:
        return f"onnxruntime gives outputs of the shape {theirs.shape}, and sparsecli {ours.shape}"
    gaps = np.abs(theirs - ours)
    wrong = ~(gaps <= allowed)
    count = int(wrong.reshape(len(wrong), -1).any(axis=1).sum())
    if count <= excused_rows:
        return None
    worst = np.where(wrong, gaps, 0).argmax()
    return (
        f"on {count:,} of {counted(len(ours), 'row')} the outputs differ, and onnxruntime gives "
        f"{theirs.flat[worst]:.6g} where sparsecli has {ours.flat[worst]:.6g}"
    )
