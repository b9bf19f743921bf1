"""A graph's edges as CSV."""

from pathlib import Path

from sparsecli.core.result import Result
from sparsecli.formats.tables.export import write_csv
from sparsecli.jobs.context import Exporter


def export_csv(result: Result, path: Path) -> list[str]:
    """One row for each edge, from the strongest."""
    ends = result["feature"][:][result["edges"][()]]
    return write_csv(
        path, ["from", "to", "partial_correlation"], [[*ends.T, result["partial_correlation"][()]]]
    )


EXPORTERS: dict[str, Exporter] = {".csv": export_csv}
