"""`sparsecli prune`."""

from sparsecli.jobs.prune.job import EXPORTERS, run

__all__ = ["EXPORTERS", "run"]
