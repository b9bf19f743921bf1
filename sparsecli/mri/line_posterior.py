"""The exact Gaussian posterior under a mask of whole lines, one position along the readout at a time.

Measured lines are rows here. Once they are transformed along the readout, each column of the image is a small
problem of its own, if the prior acts along columns alone. Its unknowns are the column's real parts, then its
imaginary parts, and its precision is XᴴX + BᵀWB in units of the noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.linalg import circulant, lapack

from sparsecli.core.arrays import Array
from sparsecli.linear.shifts import neighbourhood_sum
from sparsecli.mri.image_prior import PART_POOLING

# B: Haar details of two levels and the local mean. Each has its taps, and its share of the noise.
BANDS = [((0.5, -0.5), 0.5), ((0.25, 0.25, -0.25, -0.25), 0.25), ((0.25, 0.25, 0.25, 0.25), 0.25)]
# Keeps the factorisation in single precision positive definite.
RIDGE = 1e-4


@dataclass(frozen=True)
class LinePrior:
    """A Student-t prior's bound: W = weight/(mean₃ₓ₃ s² + floor), with s in units of its band's noise."""

    weights: tuple[float, float, float]
    floor: float
    """Stands in for the posterior variance. Less takes flat regions to be known more exactly."""


class LinePosterior:
    """For maps [coil, row, column] that leave `image` [row, column] nearly real, and a sample's noise."""

    def __init__(self, maps: Array, image: Array, noise: float, prior: LinePrior) -> None:
        self._maps = maps
        parts = np.stack([image.real, image.imag]) / noise
        # The diagonals of BᵀWB, by their offset: each is [part, row, column].
        self._diagonals: dict[int, Array] = {0: np.full_like(parts, RIDGE)}
        for (taps, size), weight in zip(BANDS, prior.weights, strict=True):
            band = np.sum([tap * np.roll(parts, -shift, axis=1) for shift, tap in enumerate(taps)], axis=0)
            energy = neighbourhood_sum(np.square(band, order="C")) / (9 * size)
            weights = weight / (energy + PART_POOLING * (energy.mean(axis=0) - energy) + prior.floor)
            for first, second in np.ndindex(len(taps), len(taps)):
                entries = taps[first] * taps[second] * np.roll(weights, first, axis=1)
                self._diagonals[second - first] = self._diagonals.get(second - first, 0) + entries

    def precisions(self, lines: Array, columns: Array) -> Iterator[Array]:
        """The matrix of each column, under the centred mask `lines`."""
        length, rows = len(lines), np.arange(len(lines))
        aliasing = circulant(fft.ifft(fft.ifftshift(lines)).astype(np.complex64))
        for column in columns:
            maps = self._maps[..., column]
            normal = maps.conj().T @ maps
            normal *= aliasing
            matrix = np.empty((2, length, 2, length), np.float32)
            matrix[0, :, 0] = matrix[1, :, 1] = normal.real
            matrix[1, :, 0], matrix[0, :, 1] = normal.imag, -normal.imag
            for offset, entries in self._diagonals.items():
                for part in 0, 1:
                    matrix[part, rows, part, (rows + offset) % length] += entries[part, :, column]
            yield matrix.reshape(2 * length, -1)

    def variances(self, lines: Array, columns: Array) -> Array:
        """Those of the real parts [row, given column], under unit noise."""
        length, found = len(lines), []
        for matrix in self.precisions(lines, columns):
            # With the real parts last, the last block of the factor is that of their marginal precision.
            lower = lapack.spotrf(matrix[::-1, ::-1].T, lower=True)[0][length:, length:]
            found.append(np.square(lapack.strtri(lower, lower=True)[0]).sum(axis=0)[::-1])
        return np.column_stack(found)
