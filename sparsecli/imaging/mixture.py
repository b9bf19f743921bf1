"""A mixture of low-rank Gaussians over patches, learned from the picture by hard EM.

A patch y goes to its most probable group. Along each of that group's axes, of variance λ, it is shrunk by the
Wiener gain λ/(λ + σ²) (Yu, Sapiro and Mallat, IEEE Trans. Image Processing 21, 2012). A group's prior
probability is its share of the patches nearby, as like patches lie together.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter

from sparsecli.core.arrays import Array
from sparsecli.imaging.patch_prior import TRAINING_PATCHES, PatchPosterior
from sparsecli.imaging.patches import Grid
from sparsecli.kernels.labels import local_labels
from sparsecli.kernels.patches import BLOCK, patch_energies

# More groups fit edges of more angles, and each learns from fewer patches.
GROUPS, MIN_PATCHES_PER_GROUP = 40, 200
# Rounds of k-means, and of EM.
FIRST_ROUNDS = 4
# The side in pixels of the neighbourhood that sets the groups' shares.
NEIGHBOURHOOD = 21
# A group's posterior knows neither that the group may be wrong, nor of texture too faint to learn.
WIDENING = 1.6


@dataclass(frozen=True, eq=False)
class PatchGroup:
    """A Gaussian of mean zero, with `variances` along the columns of `axes` and none across them."""

    axes: Array
    variances: Array
    size: int
    territory: Array
    """The tiles of the grid in which it competes for patches."""

    def gains(self, level: float) -> Array:
        """The Wiener filter along each axis."""
        return self.variances / (self.variances + np.float32(level**2))


class PatchMixture:
    """A `PatchPrior`."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._groups: list[PatchGroup] = []

    def learn(self, picture: Array, grid: Grid, *, noise: float, level: float) -> None:
        padded = grid.padded(picture)
        if self._groups:
            labels, rounds = self._classify(padded, grid, level), 0
        else:
            smooth = grid.patches(gaussian_filter(picture, (0, 1, 1)))
            smooth /= np.sqrt(np.vecdot(smooth, smooth)[:, None] / smooth.shape[1] + level**2 / 4)
            labels = clusters(smooth, self._random)
            rounds = FIRST_ROUNDS if noise else 1
        for remaining in reversed(range(rounds + 1)):
            self._groups = [_fit(padded, grid, members, noise) for _, members in members_of(labels)]
            if remaining:
                labels = self._classify(padded, grid, level)

    def shrink(
        self, picture: Array, grid: Grid, level: float, *, variances: bool
    ) -> Iterator[PatchPosterior]:
        padded = grid.padded(picture)
        for label, members in members_of(self._classify(padded, grid, level)):
            axes, gains = self._groups[label].axes, self._groups[label].gains(level)
            for block in np.split(members, range(BLOCK, len(members), BLOCK)):
                patches = (grid.cut(padded, block) @ axes * gains) @ axes.T
                pixel_variances = np.tile(WIDENING * axes**2 @ gains, (len(block), 1)) if variances else None
                yield PatchPosterior(block, patches, np.full(len(block), gains @ gains), pixel_variances)

    def _classify(self, padded: Array, grid: Grid, level: float) -> Array:
        """The most probable group of each patch. The axes are orthogonal to the patches' means."""
        groups = self._groups
        whitening = [(group.axes * np.sqrt(group.gains(level) / 2) / level).T for group in groups]
        territories = np.array([group.territory for group in groups])
        corners = grid.corners.reshape(grid.counts)
        energies = patch_energies(padded, corners, grid.side, whitening, territories)
        offsets = np.array([-np.log1p(group.variances / level**2).sum() / 2 for group in groups])
        sizes = np.array([group.size for group in groups])
        return local_labels(energies, offsets, sizes, NEIGHBOURHOOD // grid.stride // 2).ravel()


def _fit(padded: Array, grid: Grid, members: Array, noise: float) -> PatchGroup:
    """Noise spreads the eigenvalues of a small sample. The spiked covariance model takes that back."""
    blocks = (grid.cut(padded, part) for part in np.split(members, range(BLOCK, len(members), BLOCK)))
    variances, axes = np.linalg.eigh(np.divide(sum(block.T @ block for block in blocks), len(members)))
    if noise:
        ratio = len(axes) / len(members)
        excess = np.maximum(variances / noise**2 - 1 - ratio, 0)
        variances = noise**2 * (excess + np.sqrt(np.abs(excess**2 - 4 * ratio))) / 2 * (excess**2 > 4 * ratio)
    # Rounding can leave a variance along the channels' means, which `_classify` leaves in the patches.
    channels = axes.reshape(grid.depth, -1, len(axes))
    axes, kept = (channels - channels.mean(axis=1, keepdims=True)).reshape(axes.shape), variances > 0
    # An estimate, unlike a noisy picture, changes from round to round, so a group may come to fit anywhere.
    territory = _territory(grid, members) | (not noise)
    return PatchGroup(axes[:, kept], variances[kept], len(members), territory)


def _territory(grid: Grid, members: Array) -> Array:
    """The tiles of 4 × 16 patches within 8 of a member. Further off, a group's share is too small to win."""
    down, across = grid.counts
    squares = np.zeros((-(-down // 4), -(-across // 16) * 4), bool)
    rows, columns = np.divmod(members, across)
    squares[rows // 4, columns // 4] = True
    return np.asarray(maximum_filter(squares, 5).reshape(len(squares), -1, 4).any(axis=2))


def members_of(labels: Array) -> list[tuple[int, Array]]:
    """Each label that occurs, with the patches that have it."""
    order = np.argsort(labels.astype(np.uint8), kind="stable")
    return [(labels[part[0]], part) for part in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)]


def clusters(points: Array, random: np.random.Generator) -> Array:
    """Labels by k-means, whose centres come from a sample."""
    sample = points[random.permutation(len(points))[:TRAINING_PATCHES]]
    centres = sample[: np.clip(len(points) // MIN_PATCHES_PER_GROUP, 1, GROUPS)]

    def nearest(some: Array) -> Array:
        offsets, blocks = np.sum(centres**2, axis=1) / 2, np.split(some, range(BLOCK, len(some), BLOCK))
        return np.concatenate([(block @ centres.T - offsets).argmax(axis=1) for block in blocks])

    for _ in range(FIRST_ROUNDS):
        centres = np.array([sample[members].mean(axis=0) for _, members in members_of(nearest(sample))])
    return nearest(points)
