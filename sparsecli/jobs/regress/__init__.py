"""`sparsecli regress`: a target and its features become coefficients and predictions."""

from sparsecli.jobs.regress.export import EXPORTERS
from sparsecli.jobs.regress.solve import run

__all__ = ["EXPORTERS", "run"]
