"""What the restoration asks of a prior on patches, and how such a prior denoises a whole picture."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.imaging.patches import Grid

# A prior learns from a sample of so many patches, and works on blocks of them that stay in cache.
TRAINING_PATCHES, BLOCK = 16_000, 1024
# An estimate is refined in so many rounds. The last lay their patches on different grids and are averaged, as
# their errors partly cancel.
ROUNDS, AVERAGED_ROUNDS = 12, 4


@dataclass(frozen=True, eq=False)
class PatchPosterior:
    """Denoised patches, each with the number of directions that it kept."""

    patches: Array
    degrees_of_freedom: Array
    variances: Array | None
    """Of each pixel, in units of the noise's."""


class PatchPrior(Protocol):
    """A density of patches without their means, which it learns from the picture at hand."""

    def learn(self, picture: Array, grid: Grid, *, noise: float, level: float) -> None:
        """Learn from a picture with this much `noise`, or go on learning, to denoise at `level` later."""

    def shrink(self, patches: Array, grid: Grid, level: float, *, variances: bool) -> PatchPosterior:
        """The posterior of each patch, under white noise of standard deviation `level`."""


def denoised(
    prior: PatchPrior, picture: Array, grid: Grid, level: float, *, variances: bool = False
) -> tuple[Array, Array | None]:
    """The mean of the overlapping patches' posteriors, and on request of their variances."""
    patches, means = grid.patches(picture)
    shrunk = prior.shrink(patches, grid, level, variances=variances)
    weights = (1 / (1 + shrunk.degrees_of_freedom)).astype(np.float32)
    detail = grid.average(shrunk.patches, weights)
    # The patches' own means are noisy, which shows as blotches. Those of a first result are less so.
    _, means = grid.patches(detail + grid.average(means, weights))
    mean = detail + grid.average(means, weights)
    if shrunk.variances is None:
        return mean, None
    return mean, level**2 * (grid.average(shrunk.variances, weights) + grid.side**-2)
