"""`sparsecli reconstruct`: undersampled k-space becomes images."""

from sparsecli.jobs.reconstruct.export import EXPORTERS
from sparsecli.jobs.reconstruct.solve import run

__all__ = ["EXPORTERS", "run"]
