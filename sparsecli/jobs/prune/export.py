"""The result's datasets, and the exported file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.result import Datasets, Result
from sparsecli.formats.onnx.opening import OpenedNetwork
from sparsecli.formats.onnx.runner import RunningGraph
from sparsecli.formats.onnx.write import edited_file, own_file, put_back
from sparsecli.jobs.context import Exporter
from sparsecli.jobs.prune.read import PruningSetup
from sparsecli.network.folding import simplified
from sparsecli.network.layers import Layer
from sparsecli.network.nodes import Nodes, kept_inputs
from sparsecli.network.pruning import PrunedNetwork, PruningPlan
from sparsecli.network.regression import Regressed, RegressionPlan


def exported(setting: PruningSetup, nodes: Nodes, opened: OpenedNetwork | None) -> bytes:
    """The ONNX file of the trainer's network: for raw inputs, and with the ends that its callers know."""
    if opened is None:
        network, means = setting.units.exportable(nodes.network, nodes.kept[0])
        return own_file(network, setting.interface, nodes.kept[0], means, setting.classes)
    editor = opened.running.editor.copy()
    put_back(editor, setting.network, nodes, setting.units.raw(nodes.network, nodes.kept[0]))
    return edited_file(editor, setting.classes)


def trained_datasets(
    setting: PruningSetup, plan: PruningPlan, pruned: PrunedNetwork, file: bytes, features: Sequence[str]
) -> Datasets:
    """Weights are in raw units. Scales are in standard units, to make inputs comparable."""
    nodes, stds, whole = pruned.nodes, pruned.nodes.network.copy(), Nodes(pruned.dense)
    for layer, variance in zip(stds.layers, pruned.variances, strict=True):
        layer.weight = np.sqrt(variance)
    means, stds = (
        simplified(setting.units.raw(network, nodes.kept[0]), folds_fixed=True)
        for network in (nodes.network, stds)
    )
    found: Datasets = {}
    for index, (mean, std) in enumerate(zip(means.layers, stds.layers, strict=True)):
        squares = (
            np.square(nodes.network.layers[index].weight) + pruned.variances[index],
            np.square(pruned.dense.layers[index].weight),
        )
        kept = kept_inputs(nodes, whole, index), nodes.kept[nodes.ends[index][1]]
        found |= _layer(
            index, mean, np.square(std.weight, dtype=float), kept, squares, has_taps=mean.window is not None
        )
    last = whole.channels(nodes.parts[-1], nodes.kept)
    return found | _shared(
        len(means.layers), last, pruned.curve, plan.multiply_adds, file, setting.classes, features
    )


def regressed_datasets(
    dense: RunningGraph,
    pruned: Regressed[RunningGraph],
    plan: RegressionPlan,
    file: bytes,
    classes: Sequence[str],
    features: Sequence[str],
) -> Datasets:
    """Weights and scales are as the file has them. A layer that was not refitted has no variance."""
    found: Datasets = {}
    for index, stored in enumerate(dense.editor.layers):
        layer, kept = pruned.network.layer(index), pruned.network.editor.kept[stored]
        variance = pruned.variances.get(index, np.zeros_like(layer.weight))
        squares = np.square(layer.weight) + variance, np.square(dense.layer(index).weight)
        found |= _layer(index, layer, variance, kept, squares, has_taps=layer.weight.ndim > 2)
    return found | _shared(
        len(dense.editor.layers), kept[1], np.empty((0, 4)), plan.multiply_adds, file, classes, features
    )


def _layer(
    index: int,
    layer: Layer,
    variance: Array,
    kept: tuple[Array, ...],
    squares: tuple[Array, Array],
    *,
    has_taps: bool,
) -> Datasets:
    """`kept` is its inputs and outputs, and `squares` its weights' mean squares after and before."""
    axes = (
        ("output", "input", *(f"tap_{at}" for at in range(layer.weight.ndim - 2)))
        if has_taps
        else ("input", "output")
    )
    weight, variance = (
        one if has_taps else np.ascontiguousarray(one.reshape(len(one), -1).T)
        for one in (layer.weight, variance)
    )
    # A node's scale is the RMS of the weights that leave it.
    after, before = (np.sqrt(one.mean(axis=(0, *range(2, one.ndim)))) for one in squares)
    return {
        f"layers/{index}/weight": (weight, axes),
        f"layers/{index}/weight_variance": (variance, axes),
        f"layers/{index}/bias": (layer.bias, ("output",)),
        f"layers/{index}/output": (kept[1], ("output",)),
        f"layers/{index}/scale": (after, ("node",)),
        f"layers/{index}/dense_scale": (before, ("dense_node",)),
        f"kept/{index}": (kept[0], (f"node_{index}",)),
    }


def _shared(
    layers: int,
    scores: Array,
    curve: Array,
    multiply_adds: bool,
    file: bytes,
    classes: Sequence[str],
    features: Sequence[str],
) -> Datasets:
    loss, score, _, size = curve.T
    curves = {
        "epoch": np.arange(1, len(loss) + 1),
        "loss": loss,
        "accuracy" if classes else "r2": score,
        "multiply_adds" if multiply_adds else "parameters": size.astype(int),
    }
    found: Datasets = {f"kept/{layers}": (scores, (f"node_{layers}",))}
    found |= {f"training/{name}": (values, ("epoch",)) for name, values in curves.items()}
    for name, labels in ("class", classes), ("feature", features):
        if labels:
            found[name] = np.array(labels), (name,)
    return found | {"onnx": (np.frombuffer(file, np.uint8), ("byte",))}


def _write_onnx(result: Result, path: Path) -> None:
    path.write_bytes(result["onnx"][:].tobytes())


EXPORTERS: dict[str, Exporter] = {".onnx": _write_onnx}
