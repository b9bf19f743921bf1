"""The exact Gaussian posterior under a mask of whole lines, one position along the readout at a time.

Measured lines are rows here. Once they are transformed along the readout, each column of the image is a small
problem of its own, if the prior acts along columns alone: so each band is taken as it acts on an image that
is even along its rows. Its unknowns are the column's real parts, then its imaginary parts, and its precision
is XᴴX + BᵀWB in units of the noise.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy import fft
from scipy.linalg import circulant, lapack

from sparsecli.core.arrays import Array
from sparsecli.linear.frame_prior import FramePrior
from sparsecli.linear.frames import SparsifyingFrame
from sparsecli.linear.operators import OnParts

# Keeps the factorisation in single precision positive definite.
RIDGE = 1e-4


def band_taps(frame: SparsifyingFrame, length: int) -> Array:
    """[band, k] such that a band of the column u is Σₖ taps[k]·u[row + k]."""
    # A band's response to an impulse holds the taps backwards.
    return frame.forward(np.eye(length, 1, dtype=np.float32))[:, -np.arange(length), 0]


def tap_pairs(taps: Array) -> Iterator[tuple[int, int]]:
    """Every pair of places at which one band's taps are not zero."""
    return itertools.product(np.flatnonzero(taps).tolist(), np.flatnonzero(taps).tolist())


def prior_diagonals(all_taps: Array, all_weights: Array) -> dict[int, Array]:
    """The diagonals of BᵀWB by their offset, for the weights [band, part, row, ...]."""
    diagonals: dict[int, Array] = {0: np.full_like(all_weights[0], RIDGE)}
    for taps, weights in zip(all_taps, all_weights, strict=True):
        for first, second in tap_pairs(taps):
            entries = taps[first] * taps[second] * np.roll(weights, first, axis=1)
            diagonals[second - first] = diagonals.get(second - first, 0) + entries
    return diagonals


def aliasing_matrix(lines: Array) -> Array:
    """FᴴMF for a centred mask M."""
    return np.asarray(circulant(fft.ifft(fft.ifftshift(lines)).astype(np.complex64)))


def column_precision(maps: Array, aliasing: Array, diagonals: dict[int, Array]) -> Array:
    """For one column's maps [coil, row] and diagonals [part, row]."""
    length, rows = len(aliasing), np.arange(len(aliasing))
    normal = maps.conj().T @ maps
    normal *= aliasing
    matrix = np.empty((2, length, 2, length), np.float32)
    matrix[0, :, 0] = matrix[1, :, 1] = normal.real
    matrix[1, :, 0], matrix[0, :, 1] = normal.imag, -normal.imag
    for offset, entries in diagonals.items():
        for part in 0, 1:
            matrix[part, rows, part, (rows + offset) % length] += entries[part]
    return matrix.reshape(2 * length, -1)


class LinePosterior:
    """For maps [coil, row, column] that leave `image` [row, column] nearly real, and a Haar prior."""

    def __init__(self, maps: Array, image: Array, prior: FramePrior) -> None:
        self._maps = maps
        weights = prior.weights(OnParts(prior.frame).forward(image))
        self._diagonals = prior_diagonals(band_taps(prior.frame, len(image)), weights)

    def precisions(self, lines: Array, columns: Array) -> Iterator[Array]:
        """The matrix of each column, under the centred mask `lines`."""
        aliasing = aliasing_matrix(lines)
        for column in columns:
            diagonals = {offset: entries[..., column] for offset, entries in self._diagonals.items()}
            yield column_precision(self._maps[..., column], aliasing, diagonals)

    def variances(self, lines: Array, columns: Array) -> Array:
        """Those of the real parts [row, given column], under unit noise."""
        length, found = len(lines), []
        for matrix in self.precisions(lines, columns):
            # With the real parts last, the last block of the factor is that of their marginal precision.
            lower = lapack.spotrf(matrix[::-1, ::-1].T, lower=True)[0][length:, length:]
            found.append(np.square(lapack.strtri(lower, lower=True)[0]).sum(axis=0)[::-1])
        return np.column_stack(found)
