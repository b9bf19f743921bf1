"""`sparsecli complete`: a tensor is read as cells, fitted, and written with its factors."""

from sparsecli.jobs.complete.export import EXPORTERS
from sparsecli.jobs.complete.solve import run

__all__ = ["EXPORTERS", "run"]
