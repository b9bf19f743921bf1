"""`sparsecli prune`: a network is trained or read, and made smaller."""

from sparsecli.jobs.prune.export import EXPORTERS
from sparsecli.jobs.prune.solve import run

__all__ = ["EXPORTERS", "run"]
