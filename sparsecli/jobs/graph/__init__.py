"""`sparsecli graph`: a table becomes a precision matrix and its edges."""

from sparsecli.jobs.graph.export import EXPORTERS
from sparsecli.jobs.graph.solve import run

__all__ = ["EXPORTERS", "run"]
