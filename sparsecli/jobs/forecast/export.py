"""The forecast as CSV."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sparsecli.core.result import Result
from sparsecli.formats.csv_export import write_csv

_ROWS_AT_ONCE = 50_000


def export_csv(result: Result, path: Path) -> list[str]:
    """One row per series and step."""
    levels = result["level"][:]
    bounds = [f"{side}_{level:g}" for level in levels for side in ("lower", "upper")]
    count, horizon = result["forecast"].shape
    stride = max(1, _ROWS_AT_ONCE // horizon)

    def blocks() -> Iterator[list[Any]]:
        for start in range(0, count, stride):
            rows = slice(start, start + stride)
            limits = np.stack((result["lower"][rows], result["upper"][rows]), axis=-1).reshape(
                -1, len(bounds)
            )
            names, statuses = (np.repeat(result[name][rows], horizon) for name in ("series", "status"))
            yield [names, result["time"][rows].ravel(), result["forecast"][rows].ravel(), *limits.T, statuses]

    return write_csv(path, ["series", "time", "forecast", *bounds, "status"], blocks())
