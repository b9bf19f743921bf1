"""A design as a list of lines, or as a mask."""

from pathlib import Path

import numpy as np

from sparsecli.core.result import Result
from sparsecli.formats.arrays.export import write_npy
from sparsecli.formats.tables.export import write_csv
from sparsecli.jobs.context import Exporter


def _write_lines(result: Result, path: Path) -> list[str]:
    columns = [result[name][:] for name in ("order", "frequency", "gain")]
    return write_csv(path, ["step", "line", "frequency", "gain"], [[np.arange(len(columns[0])), *columns]])


EXPORTERS: dict[str, Exporter] = {
    ".csv": _write_lines,
    ".npy": lambda result, path: write_npy(result["mask"], path),
}
