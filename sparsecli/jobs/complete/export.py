"""A completion as a long table, an array or a picture."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sparsecli.core.errors import InputError
from sparsecli.core.result import Result
from sparsecli.formats import picture_export
from sparsecli.formats.csv_export import write_csv
from sparsecli.formats.image_export import write_npy
from sparsecli.jobs.context import Exporter
from sparsecli.tensor.cells import Array

_ROWS_AT_ONCE = 100_000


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
    **picture_export.exporters("completed"),
}
