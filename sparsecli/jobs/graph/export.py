"""A graph's edges as CSV."""

from pathlib import Path

from sparsecli.core.result import Result
from sparsecli.formats.tables.export import write_csv
from sparsecli.jobs.context import Exporter


def export_csv(result: Result, path: Path) -> list[str]:
    """One row for each edge, from the strongest."""
    ends = result["feature"][:][result["edges"][()]]
    # A result of release 0.1 has no probabilities.
    names = [name for name in ("partial_correlation", "edge_probability") if name in result]
    return write_csv(path, ["from", "to", *names], [[*ends.T, *(result[name][()] for name in names)]])


EXPORTERS: dict[str, Exporter] = {".csv": export_csv}
