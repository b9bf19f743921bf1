"""`sparsecli impute`: a table's columns are modelled together, and its file comes back without blanks."""

from sparsecli.jobs.impute.export import EXPORTERS
from sparsecli.jobs.impute.solve import run

__all__ = ["EXPORTERS", "run"]
