"""A mixture of low-rank Gaussians over patches, learned from the picture by hard EM.

A patch y goes to its most probable group. Along each of that group's axes, of variance λ, it is shrunk by the
Wiener gain λ/(λ + σ²) (Yu, Sapiro and Mallat, IEEE Trans. Image Processing 21, 2012). A group's prior
probability is its share of the patches nearby, as like patches lie together.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter

from sparsecli.core.arrays import Array
from sparsecli.imaging.patch_prior import BLOCK, TRAINING_PATCHES, PatchPosterior
from sparsecli.imaging.patches import Grid

# More groups fit edges of more angles, and each learns from fewer patches.
GROUPS, MIN_PATCHES_PER_GROUP = 40, 200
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

    def gains(self, level: float) -> Array:
        """The Wiener filter along each axis."""
        return self.variances / (self.variances + np.float32(level**2))


class PatchMixture:
    """A `PatchPrior`."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._groups: list[PatchGroup] = []

    def learn(self, picture: Array, grid: Grid, *, noise: float, level: float) -> None:
        patches, _ = grid.patches(picture)
        if self._groups:
            labels, rounds = self._classify(patches, grid, level), 0
        else:
            smooth, _ = grid.patches(gaussian_filter(picture, (0, 1, 1)))
            smooth /= np.sqrt(np.mean(smooth**2, axis=1, keepdims=True) + level**2 / 4)
            labels, rounds = clusters(smooth, self._random), FIRST_ROUNDS if noise else 1
        for remaining in reversed(range(rounds + 1)):
            self._groups = [_fit(patches[members], noise) for _, members in members_of(labels)]
            if remaining:
                labels = self._classify(patches, grid, level)

    def shrink(self, patches: Array, grid: Grid, level: float, *, variances: bool) -> PatchPosterior:
        shrunk, degrees_of_freedom = np.empty_like(patches), np.empty(len(patches))
        pixel_variances = np.empty_like(patches) if variances else None
        for label, members in members_of(self._classify(patches, grid, level)):
            group = self._groups[label]
            gains = group.gains(level)
            shrunk[members] = (patches[members] @ group.axes * gains) @ group.axes.T
            degrees_of_freedom[members] = gains @ gains
            if pixel_variances is not None:
                pixel_variances[members] = WIDENING * group.axes**2 @ gains
        return PatchPosterior(shrunk, degrees_of_freedom, pixel_variances)

    def _classify(self, patches: Array, grid: Grid, level: float) -> Array:
        """The most probable group of each patch."""
        groups = self._groups
        whitening = np.hstack([group.axes * np.sqrt(group.gains(level) / 2) / level for group in groups])
        owners = np.repeat(np.eye(len(groups), dtype="f"), [len(group.variances) for group in groups], axis=1)
        evidence = np.empty((len(groups), len(patches)), np.float32)
        for start in range(0, len(patches), BLOCK):
            along = patches[start : start + BLOCK] @ whitening
            evidence[:, start : start + BLOCK] = owners @ np.square(along, out=along).T
        evidence -= np.array([[np.log1p(group.variances / level**2).sum() / 2] for group in groups], "f")

        shares = evidence + np.log([[group.size] for group in groups], dtype="f")
        shares = np.exp(np.maximum(shares - shares.max(axis=0), -30))
        shares /= shares.sum(axis=0)
        reach = NEIGHBOURHOOD // grid.stride | 1
        nearby = uniform_filter(shares.reshape(-1, *grid.counts), (0, reach, reach)).reshape(shares.shape)
        return np.asarray((evidence + np.log(np.abs(nearby) + np.finfo(np.float32).tiny)).argmax(axis=0))


def _fit(patches: Array, noise: float) -> PatchGroup:
    """Noise spreads the eigenvalues of a small sample. The spiked covariance model takes that back."""
    variances, axes = np.linalg.eigh(patches.T @ patches / len(patches))
    if noise:
        ratio = patches.shape[1] / len(patches)
        excess = np.maximum(variances / noise**2 - 1 - ratio, 0)
        variances = noise**2 * (excess + np.sqrt(np.abs(excess**2 - 4 * ratio))) / 2 * (excess**2 > 4 * ratio)
    kept = variances > 0
    return PatchGroup(axes[:, kept], variances[kept], len(patches))


def members_of(labels: Array) -> list[tuple[int, Array]]:
    """Each label that occurs, with the patches that have it."""
    order = np.argsort(labels.astype(np.uint8), kind="stable")
    return [(labels[part[0]], part) for part in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)]


def clusters(points: Array, random: np.random.Generator) -> Array:
    """Labels by k-means, whose centres come from a sample."""
    sample = points[random.permutation(len(points))[:TRAINING_PATCHES]]
    centres = sample[: np.clip(len(points) // MIN_PATCHES_PER_GROUP, 1, GROUPS)]

    def nearest(some: Array) -> Array:
        return np.asarray((some @ centres.T - np.sum(centres**2, axis=1) / 2).argmax(axis=1))

    for _ in range(FIRST_ROUNDS):
        centres = np.array([sample[members].mean(axis=0) for _, members in members_of(nearest(sample))])
    return nearest(points)
