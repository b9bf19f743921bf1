"""Smooth fibres: Gaussian posteriors under a penalty on second differences, by banded algebra."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve_banded, cholesky_banded

from sparsecli.core.arrays import Array

# The prior precision is λ(D₂ᵀD₂ + RIDGE·I). More lets a fibre fall back to zero sooner across a gap.
RIDGE = 1e-3
PASSES = 2


@dataclass(frozen=True, eq=False)
class Fibres:
    """`mean` and `variance` [position, rank index, colour], and each fibre's λ."""

    mean: Array
    variance: Array
    stiffness: Array
    divergence: float = 0.0

    @classmethod
    def exact(cls, mean: Array) -> "Fibres":
        """A starting point, with zero variance."""
        return cls(mean, np.zeros_like(mean), len(mean) / np.maximum(_roughness(mean), 1e-12))

    def take(self, kept: Array) -> "Fibres":
        """Some of the rank indices."""
        return Fibres(self.mean[:, kept], self.variance[:, kept], self.stiffness[kept])

    def updated(self, gram: Array, target: Array, colours: Array) -> "Fibres":
        """One fibre after another, then their λ.

        With t = mean·colours, the data's term is Σ (targetᵀt − tᵀ·gram·t/2) over positions and channels, for
        `gram` [position, channel, r, r] and `target` [position, channel, r].
        """
        length, rank, count = self.mean.shape
        weight = np.einsum("jcrr,sc->rsj", gram, colours**2)
        bands = self.stiffness[..., None] * _penalty(length)[:, None, None]
        bands[0] += weight
        root = cholesky_banded(bands.reshape(3, -1), lower=True).reshape(bands.shape)
        mean, mixed = self.mean.copy(), np.ascontiguousarray((self.mean @ colours).mT)
        for _, index in np.ndindex(PASSES, rank):
            misfit = target[..., index] - np.vecdot(gram[:, :, index], mixed)
            for colour in range(count):
                old = mean[:, index, colour]
                right_hand_side = misfit @ colours[colour] + weight[index, colour] * old
                new = cho_solve_banded((root[:, index, colour], True), right_hand_side, check_finite=False)
                misfit -= gram[:, :, index, index] * np.outer(new - old, colours[colour])
                mean[:, index, colour] = new
            mixed[..., index] = mean[:, index] @ colours
        variance = _inverse_diagonal(np.ascontiguousarray(np.moveaxis(root, -1, 0)))
        roughness_variance = (length - np.einsum("rsj,jrs->rs", weight, variance)) / self.stiffness
        stiffness = length / (_roughness(mean) + np.maximum(roughness_variance, 1e-12 / self.stiffness))
        prior_root = cholesky_banded(_penalty(length), lower=True)[0]
        divergence = np.log(root[0] / prior_root).sum() - length / 2 * np.log(stiffness).sum()
        return Fibres(mean, variance, stiffness, float(divergence))


@functools.cache
def _penalty(length: int) -> Array:
    """D₂ᵀD₂ + RIDGE·I as its diagonal and the two below."""
    difference = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(length - 2, length))
    matrix = difference.T @ difference + RIDGE * sparse.eye_array(length)
    return np.array([np.pad(matrix.diagonal(offset), (0, offset)) for offset in range(3)])


def _roughness(fibres: Array) -> Array:
    return np.asarray(np.sum(np.diff(fibres, 2, axis=0) ** 2, axis=0) + RIDGE * np.sum(fibres**2, axis=0))


def _inverse_diagonal(root: Array) -> Array:
    """diag((LLᵀ)⁻¹) by Takahashi's recursion, for factors [position, band, ...] with two bands below."""
    diagonal = np.empty_like(root[:, 0])
    first = cross = second = np.zeros_like(diagonal[0])
    for position in reversed(range(len(root))):
        pivot, near, far = root[position]
        beside, beyond = -(near * first + far * cross) / pivot, -(near * cross + far * second) / pivot
        diagonal[position] = (1 / pivot - near * beside - far * beyond) / pivot
        first, cross, second = diagonal[position], beside, first
    return diagonal
