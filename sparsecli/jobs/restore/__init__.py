"""`sparsecli restore`: a picture and its further frames become one better picture."""

from sparsecli.jobs.restore.job import EXPORTERS, run

__all__ = ["EXPORTERS", "run"]
