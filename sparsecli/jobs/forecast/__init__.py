"""The `forecast` job."""

from sparsecli.jobs.context import Exporter
from sparsecli.jobs.forecast.export import export_csv
from sparsecli.jobs.forecast.job import run

__all__ = ["EXPORTERS", "run"]

EXPORTERS: dict[str, Exporter] = {".csv": export_csv}
