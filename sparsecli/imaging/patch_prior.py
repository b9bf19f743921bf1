"""What the restoration asks of a prior on patches, and how such a prior denoises a whole picture."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.imaging.patches import Grid
from sparsecli.kernels.patches import add_patches

# A prior learns from a sample of so many patches.
TRAINING_PATCHES = 16_000
# An estimate is refined in so many rounds. The last lay their patches on different grids and are averaged, as
# their errors partly cancel.
ROUNDS, AVERAGED_ROUNDS = 12, 4


@dataclass(frozen=True, eq=False)
class PatchPosterior:
    """Some of a grid's patches, denoised, each with the number of directions that it kept."""

    members: Array
    patches: Array
    degrees_of_freedom: Array
    variances: Array | None
    """Of each pixel, in units of the noise's."""


class PatchPrior(Protocol):
    """A density of patches without their means, which it learns from the picture at hand."""

    def learn(self, picture: Array, grid: Grid, *, noise: float, level: float) -> None:
        """Learn from a picture with this much `noise`, or go on learning, to denoise at `level` later."""

    def shrink(
        self, picture: Array, grid: Grid, level: float, *, variances: bool
    ) -> Iterator[PatchPosterior]:
        """Each patch's posterior, block by block, under white noise of standard deviation `level`."""


def denoised(
    prior: PatchPrior, picture: Array, grid: Grid, level: float, *, variances: bool = False
) -> tuple[Array, Array | None]:
    """The mean of the overlapping patches' posteriors, and on request of their variances."""
    weights = np.empty((len(grid.corners), 1), np.float32)
    detail, variance = grid.canvas(), grid.canvas()
    for block in prior.shrink(picture, grid, level, variances=variances):
        corners = grid.corners[block.members]
        weights[block.members, 0] = block_weights = (1 / (1 + block.degrees_of_freedom)).astype(np.float32)
        add_patches(detail, corners, grid.side, block.patches, block_weights)
        if block.variances is not None:
            add_patches(variance, corners, grid.side, block.variances, block_weights)
    total, mean = grid.flat_sum(weights), picture
    # The patches' own means are noisy, which shows as blotches. Those of a first result are less so.
    for _ in range(2):
        mean = (grid.crop(detail) + grid.flat_sum(grid.means(mean) * weights)) / total
    return mean, level**2 * (grid.crop(variance) / total + grid.side**-2) if variances else None
