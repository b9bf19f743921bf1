"""The datasets of a completion, and its exports as a long table, an array or a picture."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.core.result import Datasets, Result
from sparsecli.formats.arrays.export import write_npy
from sparsecli.formats.arrays.tensors import TensorFile
from sparsecli.formats.pictures.export import picture_exporters
from sparsecli.formats.tables.export import write_csv
from sparsecli.jobs.context import Exporter
from sparsecli.tensor.completion import Completion
from sparsecli.tensor.model import Factors

_ROWS_AT_ONCE = 100_000
_RESERVED = re.compile(
    r"completed|std|observed|rank|rank_index|transform|weights|core|factors|shares|history|predicted|metrics"
    r"|provenance|iteration|cell|mode|mode_name|component(_\d+)?|bond_\d+|elbo|position|label|level|offsets|scales|\.*|\d+"
)


def export_csv(result: Result, path: Path) -> list[str]:
    """One row for each cell that was asked for or, where none was, for every cell."""
    group = "predicted/" if "predicted/completed" in result else ""
    names = result["mode_name"][:].tolist()
    labels = [result[result.axes[f"factors/{n}"][-2]][:] for n in range(len(names))]
    values, std, observed = (result[group + name][()].ravel() for name in ("completed", "std", "observed"))
    value_name = str(result.metrics["value_name"])
    parts = (
        {value_name: values} if values.dtype.kind != "c" else {"real": values.real, "imaginary": values.imag}
    )

    def blocks() -> Iterator[list[Array]]:
        shape = tuple(map(len, labels))
        for start in range(0, len(values), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            if group:
                index = result["predicted/position"][rows].T
            else:
                index = np.unravel_index(np.arange(start, min(rows.stop, math.prod(shape))), shape)
            cells = [label[positions] for label, positions in zip(labels, index, strict=True)]
            if "predicted/label" in result:
                cells = list(result["predicted/label"][rows].T)
            yield [*cells, *(part[rows] for part in parts.values()), std[rows], observed[rows].astype(int)]

    return write_csv(path, [*names, *parts, "std", "observed"], blocks())


def export_npy(result: Result, path: Path) -> None:
    """The completed tensor."""
    if "completed" not in result:
        raise InputError("This tensor is too large for a .npy. Write .h5, or .csv with --predict.")
    write_npy(result["completed"], path)


EXPORTERS: dict[str, Exporter] = {
    ".csv": export_csv,
    ".npy": export_npy,
    **picture_exporters("completed"),
}


@dataclass(frozen=True, eq=False)
class ListedCells:
    """Cells at `index` [mode, cell] that were asked for; `known` is NaN for those that are missing."""

    index: Array
    known: Array
    mean: Array
    std: Array
    labels: Array | None = None
    """[mode, cell], where some are not the tensor's. Their position is −1."""


def datasets_of(
    tensor: TensorFile,
    known: Array | None,
    completion: Completion,
    factors: Factors,
    listed: ListedCells | None,
    model: str,
) -> Datasets:
    """`known` is the whole tensor with NaN in its gaps, or None where it is too large."""
    axes, fit = _axis_names(tensor), completion.fit
    datasets: Datasets = {"mode_name": (np.array([mode.name for mode in tensor.modes]), ("mode",))}
    for axis, mode in zip(axes, tensor.modes, strict=True):
        datasets[axis] = np.arange(mode.length) if mode.labels is None else mode.labels, (axis,)
    if known is not None:
        datasets |= _filled("", known, completion.mean, completion.std, axes)
    if listed is not None:
        datasets |= _filled("predicted/", listed.known, listed.mean, listed.std, ("cell",))
        datasets["predicted/position"] = listed.index.T, ("cell", "mode")
        if listed.labels is not None:
            datasets["predicted/label"] = listed.labels.T, ("cell", "mode")
    units = completion.units
    if units.offsets:
        datasets["level"] = np.array(units.level), ()
        datasets |= {f"offsets/{n}": (part, (axes[n],)) for n, part in enumerate(units.offsets)}
    if units.mixed_mode is not None:
        datasets["scales"] = units.scales, (axes[units.mixed_mode],)

    ranks = np.array([len(share) for share in factors.shares])
    order = range(len(axes))
    layouts: list[tuple[str, ...]]
    if model == "cp":
        inner, layouts = ["component"], [(axis, "component") for axis in axes]
    elif model == "tucker":
        inner = [f"component_{n}" for n in order]
        layouts = list(zip(axes, inner, strict=True))
    else:
        inner = [f"bond_{n}" for n in order[1:]]
        layouts = [(f"bond_{n}", axes[n], f"bond_{n + 1}") for n in order]
    if factors.weights is not None:
        datasets["weights"] = factors.weights, tuple(inner)
    if factors.core is not None:
        datasets["core"] = factors.core, tuple(inner)
    datasets |= {f"factors/{n}": (factors.factors[n], layouts[n]) for n in order}
    datasets |= {f"shares/{n}": (share, (inner[n],)) for n, share in enumerate(factors.shares)}
    return datasets | {
        "rank": (ranks.reshape(()), ()) if model == "cp" else (ranks, ("rank_index",)),
        "transform": (np.array(units.transform), ()),
        "history/elbo": (fit.elbo, ("iteration",)),
        "history/rank": (fit.ranks, ("iteration", "rank_index")),
    }


def _filled(group: str, known: Array, mean: Array, std: Array, axes: tuple[str, ...]) -> Datasets:
    observed = ~np.isnan(known)
    parts = {"completed": np.where(observed, known, mean), "std": std, "observed": observed}
    return {group + name: (values, axes) for name, values in parts.items()}


def _axis_names(tensor: TensorFile) -> tuple[str, ...]:
    """The modes' names, changed only where HDF5 or the result's own names would not have them."""
    names: list[str] = []
    for mode in tensor.modes:
        name = re.sub(r"[/\x00-\x1f]", "_", mode.name)
        while name in names or _RESERVED.fullmatch(name):
            name += "_"
        names.append(name)
    return tuple(names)
