"""`sparsecli design`: full scans become the list of lines for a faster one."""

from sparsecli.jobs.design.export import EXPORTERS
from sparsecli.jobs.design.solve import run

__all__ = ["EXPORTERS", "run"]
