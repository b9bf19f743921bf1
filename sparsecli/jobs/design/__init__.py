"""`sparsecli design`: full scans become the list of lines for a faster one."""

from sparsecli.jobs.design.job import EXPORTERS, run

__all__ = ["EXPORTERS", "run"]
