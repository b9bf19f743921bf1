"""The result's datasets, and the exported file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.result import Datasets, Result
from sparsecli.formats.onnx.write import write_pruned
from sparsecli.jobs.context import Exporter
from sparsecli.jobs.prune.read import PruningSetup
from sparsecli.network.layers import Layer
from sparsecli.network.nodes import Nodes
from sparsecli.network.pruning import PrunedNetwork, PruningPlan


def exported(setting: PruningSetup, nodes: Nodes) -> bytes:
    """The ONNX file of a network: for raw inputs, and with the ends that its callers know."""
    network = setting.units.exportable(nodes.network, nodes.kept[0])
    if setting.squashing:
        network.add(setting.squashing)
    return write_pruned(network, setting.interface, nodes.kept[0], setting.network.input_shape[0])


def datasets(
    setting: PruningSetup, plan: PruningPlan, pruned: PrunedNetwork, file: bytes, features: Sequence[str]
) -> Datasets:
    """Weights are in raw units, as in the file. Scales are in standard units, to make inputs comparable."""
    nodes, stds = pruned.nodes, pruned.nodes.network.copy()
    for layer, variance in zip(stds.layers, pruned.variances, strict=True):
        layer.weight = np.sqrt(variance)
    means, stds = (setting.units.raw(network, nodes.kept[0]) for network in (nodes.network, stds))

    found: Datasets = {}
    for index, (mean, std) in enumerate(zip(means.layers, stds.layers, strict=True)):
        (source, target), group = nodes.ends[index], f"layers/{index}"
        axes = ("output", "input", *(f"tap_{at}" for at in range(mean.weight.ndim - 2)))
        axes = axes if mean.window else ("input", "output")
        squares = np.square(nodes.network.layers[index].weight) + pruned.variances[index]
        found |= {
            f"{group}/weight": (_as_in_file(mean), axes),
            f"{group}/weight_variance": (np.square(_as_in_file(std), dtype=float), axes),
            f"{group}/bias": (mean.bias, ("output",)),
            f"{group}/output": (nodes.kept[target], ("output",)),
            f"{group}/scale": (_scales(squares), ("node",)),
            f"{group}/dense_scale": (_scales(np.square(pruned.dense.layers[index].weight)), ("dense_node",)),
            f"kept/{index}": (nodes.kept[source], (f"node_{index}",)),
        }
    found[f"kept/{len(means.layers)}"] = nodes.kept[nodes.family_of_value[-1]], (f"node_{len(means.layers)}",)

    loss, score, _, size = pruned.curve.T
    score_name = "accuracy" if setting.interface.classes else "r2"
    size_name = "multiply_adds" if plan.multiply_adds else "parameters"
    curves = {
        "epoch": np.arange(1, len(loss) + 1),
        "loss": loss,
        score_name: score,
        size_name: size.astype(int),
    }
    found |= {f"training/{name}": (values, ("epoch",)) for name, values in curves.items()}
    for name, labels in ("class", setting.interface.classes), ("feature", features):
        if labels:
            found[name] = np.array(labels), (name,)
    return found | {"onnx": (np.frombuffer(file, np.uint8), ("byte",))}


def _as_in_file(layer: Layer) -> Array:
    return (
        layer.weight if layer.window else np.ascontiguousarray(layer.weight.reshape(len(layer.weight), -1).T)
    )


def _scales(squares: Array) -> Array:
    """The RMS of the weights that leave each node."""
    scales: Array = np.sqrt(squares.mean(axis=(0, *range(2, squares.ndim))))
    return scales


def _write_onnx(result: Result, path: Path) -> None:
    path.write_bytes(result["onnx"][:].tobytes())


EXPORTERS: dict[str, Exporter] = {".onnx": _write_onnx}
