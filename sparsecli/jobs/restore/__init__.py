"""`sparsecli restore`: a picture and its further frames become one better picture."""

from sparsecli.jobs.restore.export import EXPORTERS
from sparsecli.jobs.restore.solve import run

__all__ = ["EXPORTERS", "run"]
