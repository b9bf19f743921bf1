"""The fast solver for a regular grid, where the covariance C is Toeplitz: Levinson's recursion, then FFTs.

The recursion gives the predictor a and the variance v with C·a = v·e₀. The Gohberg–Semencul formula (1972)
builds the whole inverse from them:

    C⁻¹ = AAᵀ − BBᵀ

A and B are lower triangular Toeplitz matrices, with the first columns (a₀, a₁, …, aₙ₋₁)/√v and
(0, aₙ₋₁, …, a₁)/√v. A product with either is a convolution, so C⁻¹x costs a few FFTs in place of n² steps.
Gaps are integrated out by a low-rank correction of C⁻¹; `precision.py` states it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import irfft, next_fast_len, rfft

from sparsecli.core.arrays import Floats
from sparsecli.gp.levinson import levinson
from sparsecli.gp.precision import Sampling
from sparsecli.gp.stacking import stack_padded

Spectra = NDArray[np.complex128]

# Numbers in one block of work. More spreads the calls' cost; fewer stays in cache.
CACHED_POINTS = 40_000


def correlation_length(size: int) -> int:
    """An even FFT length at which correlations of vectors of this size do not wrap around."""
    return 2 * int(next_fast_len(size, real=True))


def lag_sums_of_power(power: Floats, size: int) -> Floats:
    """From |FFT(x)|², the sums of xᵢxⱼ over |i − j| = k."""
    sums: Floats = irfft(power)[..., :size]
    sums[..., 1:] *= 2
    return sums


def power(spectra: Spectra) -> Floats:
    """The squared magnitude of [..., vector, frequency], summed over the vectors."""
    parts = spectra.view(float)
    squares: Floats = np.einsum("...vf,...vf->...f", parts, parts)
    return squares[..., ::2] + squares[..., 1::2]


class ToeplitzPrecision:
    """A `StationaryPrecision` by the Gohberg–Semencul formula.

    `_generators` holds the first columns of A and B. A vector x is carried as its two halves Aᵀx and Bᵀx:
    `_halves` makes them, and `_joined` gives C⁻¹x from them. For a gap they are plain slices of the
    predictor.
    """

    def __init__(self, columns: Floats, samplings: Sequence[Sampling]) -> None:
        count, self._length = columns.shape
        self._sizes = np.array([sampling.size for sampling in samplings])
        self._fft_length = correlation_length(self._length)
        predictors, variances = levinson(columns, self._sizes)
        if not (definite := (variances > 0).all(axis=1)).all():
            predictors[~definite], variances[~definite] = np.eye(1, self._length), 1.0
        self.log_det = np.where(definite, np.log(variances).sum(axis=1), np.inf)

        rows = np.arange(count)[:, None]
        self._generators = np.zeros((count, 2, self._length + 1))
        self._generators[:, 0, :-1] = predictors / np.sqrt(variances[rows, self._sizes[:, None] - 1])
        mirrored = np.maximum(self._sizes[:, None] - np.arange(self._length + 1), -1)
        self._generators[:, 1] = self._generators[rows, 0, mirrored]
        self._spectra = rfft(self._generators, self._fft_length)[:, :, None]

        self._gap_halves: Floats | None = None
        if any(len(sampling.gaps) for sampling in samplings):
            self._remove_gaps(samplings)

    def apply(self, vectors: Floats) -> Floats:
        halves = self._halves(vectors)
        if self._gap_halves is not None:
            halves -= _inner(halves, self._gap_halves)[:, None] @ self._gap_halves
        result: Floats = irfft(self._joined(halves))[..., : self._length]
        return result

    def quadratic(self, vectors: Floats) -> Floats:
        halves = self._halves(vectors)
        squares = np.einsum("bhvt,bhvt->bhv", halves, halves)
        result: Floats = squares[:, 0] - squares[:, 1]
        if self._gap_halves is not None:
            result -= np.square(_inner(halves, self._gap_halves)).sum(axis=-1)
        return result

    def lag_sums(self) -> Floats:
        # Lag k of C⁻¹ sums to Σⱼ (n − k − 2j)·aⱼaⱼ₊ₖ: two correlations.
        lags = np.arange(self._length)
        forward = self._spectra[:, 0, 0]
        ramped = rfft(self._generators[:, 0, :-1] * lags, self._fft_length)
        sums = (self._sizes[:, None] - lags) * lag_sums_of_power(power(self._spectra[:, 0]), self._length)
        correction = 2 * ramped.conj() * forward
        if self._gap_halves is not None:
            correction += self._gap_power(self._gap_halves)
        result: Floats = sums - lag_sums_of_power(correction, self._length)
        return result

    def bands(self) -> tuple[Floats, Floats]:
        forward, backward = self._generators[:, 0], self._generators[:, 1]
        diagonal = np.cumsum(forward[:, :-1] ** 2 - backward[:, :-1] ** 2, axis=1)
        beside = np.cumsum(forward[:, :-2] * forward[:, 1:-1] - backward[:, :-2] * backward[:, 1:-1], axis=1)
        if self._gap_halves is not None:
            solved = irfft(self._joined(self._gap_halves))[..., : self._length]
            diagonal -= np.einsum("bgt,bgt->bt", solved, solved)
            beside -= np.einsum("bgt,bgt->bt", solved[..., :-1], solved[..., 1:])
        return diagonal, beside

    def _remove_gaps(self, samplings: Sequence[Sampling]) -> None:
        """Keep the halves of H, made orthonormal under C⁻¹."""
        length = self._length
        gaps = stack_padded([sampling.gaps for sampling in samplings], fill=-1)
        padded = np.zeros((len(gaps), 2, 2 * length))
        padded[..., :length] = self._generators[..., length - 1 :: -1]
        slices = sliding_window_view(padded, length, axis=-1)
        rows, sides = np.arange(len(gaps))[:, None, None], np.arange(2)[:, None]
        halves = slices[rows, sides, length - 1 - gaps[:, None, :, 0]]
        halves -= slices[rows, sides, length - 1 - gaps[:, None, :, 1]]

        is_padding = gaps[..., 0] < 0
        factor = np.linalg.cholesky(_inner(halves, halves) + np.eye(gaps.shape[1]) * is_padding[:, None])
        self.log_det += 2 * np.log(np.diagonal(factor, axis1=1, axis2=2)).sum(axis=1)
        self._gap_halves = np.linalg.inv(factor)[:, None] @ halves

    def _gap_power(self, halves: Floats) -> Floats:
        """The summed power spectra of C⁻¹H, a few gaps at a time so that they stay in cache."""
        stride = max(1, CACHED_POINTS // (len(halves) * self._fft_length))
        blocks = (halves[:, :, start : start + stride] for start in range(0, halves.shape[2], stride))
        total: Floats = np.sum([power(self._joined(block)) for block in blocks], axis=0)
        return total

    def _halves(self, vectors: Floats) -> Floats:
        """Aᵀx and Bᵀx, as [matrix, half, vector, time]."""
        halves: Floats = irfft(self._spectra.conj() * rfft(vectors, self._fft_length)[:, None])
        return halves[..., : self._length]

    def _joined(self, halves: Floats) -> Spectra:
        """The spectrum of C⁻¹x from the halves of x. The two convolutions' tails cancel exactly."""
        spectra = rfft(halves, self._fft_length)
        spectra *= self._spectra
        joined: Spectra = spectra[:, 0] - spectra[:, 1]
        return joined


def _inner(left: Floats, right: Floats) -> Floats:
    """xᵀC⁻¹y for all pairs, from the halves [matrix, half, vector, time]."""
    products = left @ right.swapaxes(-1, -2)
    return products[:, 0] - products[:, 1]
