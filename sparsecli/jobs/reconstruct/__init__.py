"""`sparsecli reconstruct`: undersampled k-space becomes images."""

from sparsecli.jobs.reconstruct.job import EXPORTERS, run

__all__ = ["EXPORTERS", "run"]
