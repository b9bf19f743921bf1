"""The variational posterior of one column of a training image, given some of its lines.

The column's model is that of `line_posterior.py`, with Student's t on its Haar bands s. Each refit is one
step of variational inference (Seeger and Nickisch, SIAM J. Imaging Sciences 4, 2011), with exact variances:

    Σ = (XᴴX + BᵀWB)⁻¹,   mean = ΣXᴴy,   W = precision(mean(s)² + var(s))

The variances matter. A point estimate is flat where nothing was measured, and would seem sure of it.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage
from scipy.linalg import lapack

from sparsecli.core.arrays import Array
from sparsecli.linear.frame_prior import HAAR
from sparsecli.mri.image_prior import PART_POOLING
from sparsecli.mri.line_posterior import (
    aliasing_matrix,
    band_taps,
    column_precision,
    prior_diagonals,
    tap_pairs,
)
from sparsecli.priors import StudentT

PRIOR = StudentT()
# Steps from a zero-filled start. Later refits start from the one before, and take one step.
FIRST_STEPS = 3


class ColumnPosterior:
    """It starts from the centred mask `lines`, and never sees a sample outside the mask that it is given.

    `maps` and `images` are [coil, row], in units in which each part of a sample has noise of variance 1.
    `inside` marks the rows of the body.
    """

    def __init__(self, maps: Array, images: Array, inside: Array, lines: Array) -> None:
        self._maps, self._samples, self._inside = maps, fft.fft(images), inside
        taps = band_taps(HAAR, len(lines))
        self._taps = taps[taps.any(axis=1)]
        self._reweight(self._back_projection(lines), np.zeros((2 * len(lines),) * 2, np.float32))
        for _ in range(FIRST_STEPS):
            self.refit(lines)

    def covariance(self, lines: Array) -> Array:
        """Σ under these lines, at the present weights."""
        diagonals = prior_diagonals(self._taps, self.weights)
        precision = column_precision(self._maps, aliasing_matrix(lines), diagonals)
        lower = lapack.spotrf(precision.T, lower=True, overwrite_a=True)[0]
        root: Array = lapack.strtri(lower, lower=True, overwrite_c=True)[0]
        return root.T @ root

    def refit(self, lines: Array) -> Array:
        """Σ under these lines. The weights then move to that posterior."""
        covariance = self.covariance(lines)
        self._reweight(covariance @ self._back_projection(lines), covariance)
        return covariance

    def information(self, covariance: Array) -> Array:
        """What each line with the rows U would add, in bits: log|I + UΣUᵀ|/2."""
        return np.asarray(np.linalg.slogdet(self._predicted(covariance)).logabsdet / (2 * np.log(2)))

    def error_reduction(self, covariance: Array) -> Array:
        """What each line would take off the summed variance of the body's real parts."""
        body = covariance[: len(self._inside)][self._inside]
        explained = np.linalg.solve(self._predicted(covariance), self._on_lines(body.T @ body))
        return np.asarray(np.trace(explained, axis1=1, axis2=2))

    def _back_projection(self, lines: Array) -> Array:
        image = (self._maps.conj() * fft.ifft(self._samples * fft.ifftshift(lines))).sum(axis=0)
        return np.concatenate([image.real, image.imag])

    def _reweight(self, mean: Array, covariance: Array) -> None:
        places = np.arange(len(mean)).reshape(2, -1)
        weights = []
        for taps in self._taps:
            shifted = {int(at): np.roll(places, -at, axis=1) for at in np.flatnonzero(taps)}
            square = np.square(sum(taps[at] * mean[rows] for at, rows in shifted.items()))
            for first, second in tap_pairs(taps):
                square += taps[first] * taps[second] * covariance[shifted[first], shifted[second]]
            square = ndimage.uniform_filter1d(square, 3, mode="wrap")
            square += PART_POOLING * (square.mean(axis=0) - square)
            # In units of the band's noise. The bands are redundant, so W is 1 where there is no signal.
            weights.append(PRIOR.precision(square / (taps @ taps)) / PRIOR.precision(np.zeros(1, np.float32)))
        self.weights = np.array(weights)
        """W [band, part, row]."""

    def _predicted(self, covariance: Array) -> Array:
        """The covariance of each line's samples, with their noise."""
        return self._on_lines(covariance) + np.eye(2 * len(self._maps), dtype=np.float32)

    def _on_lines(self, matrix: Array) -> Array:
        """U·matrix·Uᵀ for every centred line, as [line, part of a coil's sample, the same].

        The samples' covariance is an FFT of sums along the diagonals of the column's, and their
        pseudo-covariance one of sums along the antidiagonals. That saves a factor of the length.
        """
        maps, length = self._maps, self._maps.shape[1]
        (real, mixed), (mirrored, imaginary) = matrix.reshape(2, length, 2, length).swapaxes(1, 2)
        rows = np.arange(length)
        # [coil, row, lag] is the map at row + lag.
        ahead = sliding_window_view(np.hstack([maps, maps]), length, axis=1)[:, :length]
        plain = _skewed(real + imaginary, mirrored - mixed, rows).conj()
        pseudo = _skewed(real - imaginary, mirrored + mixed, -rows)
        plain = fft.fft(maps.conj() @ (ahead * plain)).conj()
        pseudo = fft.fft(maps @ (ahead[:, -rows] * pseudo))
        total, excess = (
            fft.fftshift(one.T, axes=0) / (2 * length) for one in (plain + pseudo, pseudo - plain)
        )
        return np.block([[total.real, excess.imag], [total.imag, -excess.real]])


def _skewed(real: Array, imaginary: Array, shifts: Array) -> Array:
    """[row, lag] is the complex matrix at [row, shifts[row] + lag], around the circle."""
    length = len(real)
    doubled = np.empty((length, 2, length), np.complex64)
    doubled.real, doubled.imag = real[:, None], imaginary[:, None]
    windows = sliding_window_view(doubled.reshape(length, -1), length, axis=1)
    return np.asarray(windows[np.arange(length), shifts % length])
