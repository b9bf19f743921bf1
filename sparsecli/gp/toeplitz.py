"""The fast solver for a regular grid, where the covariance C is Toeplitz.

Levinson's recursion gives the predictor a and the variance v with C·a = v·e₀. The Gohberg–Semencul formula
(1972) builds the whole inverse from them:

    C⁻¹ = AAᵀ − BBᵀ

A and B are lower triangular Toeplitz matrices, whose first columns are the generators (a₀, a₁, …, aₙ₋₁)/√v
and (0, aₙ₋₁, …, a₁)/√v. A product with A or B is a convolution, and one with Aᵀ or Bᵀ a correlation, so C⁻¹
is never stored.

Gaps are integrated out. Each is a column of H, as `precision.Sampling` lists them, and they leave

    P = C⁻¹ − GᵀG,  where G = L⁻¹HᵀC⁻¹ and LLᵀ = HᵀC⁻¹H
"""

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.gp.precision import Sampling
from sparsecli.kernels.toeplitz import convolve, correlate, lag_sums, levinson, solve_gaps


class ToeplitzPrecision:
    """A `StationaryPrecision` by the Gohberg–Semencul formula: P = AAᵀ − BBᵀ − GᵀG."""

    def __init__(self, column: Floats, sampling: Sampling) -> None:
        self._size = sampling.size
        self._generators, self.log_det = levinson(column)
        self._gap_rows = np.zeros((0, self._size))
        if len(gaps := sampling.gaps):
            solved = solve_gaps(self._generators, gaps)  # HᵀC⁻¹
            gram = solved[:, gaps[:, 0]] - solved[:, gaps[:, 1]] * (gaps[:, 1] >= 0)
            factor = np.linalg.cholesky(gram)
            self.log_det += 2 * np.log(factor.diagonal()).sum()
            self._gap_rows = np.linalg.inv(factor) @ solved  # G

    def apply(self, vectors: Floats) -> Floats:
        halves = correlate(self._generators, vectors, self._size)  # Aᵀx and Bᵀx
        halves[1] *= -1
        solved = convolve(self._generators, halves)  # A·Aᵀx − B·Bᵀx
        if len(self._gap_rows):
            solved -= vectors @ self._gap_rows.T @ self._gap_rows
        return solved

    def quadratic(self, vectors: Floats) -> Floats:
        halves = correlate(self._generators, vectors, self._size)
        squares = np.vecdot(halves, halves)
        result: Floats = squares[0] - squares[1]
        if len(self._gap_rows):
            result -= np.square(vectors @ self._gap_rows.T).sum(axis=1)
        return result

    def lag_sums(self) -> Floats:
        # Lag k of C⁻¹ sums to Σⱼ (n − k − 2j)·aⱼaⱼ₊ₖ/v on each side of the diagonal: two correlations.
        lags, forward = np.arange(self._size), self._generators[:1]
        plain, ramped = correlate(np.concatenate((forward, lags * forward)), forward, self._size)[:, 0]
        sums: Floats = 2 * (self._size - lags) * plain - 4 * ramped
        sums[0] /= 2
        return sums - lag_sums(self._gap_rows)

    def bands(self) -> tuple[Floats, Floats]:
        # Down a diagonal, (AAᵀ)[i, j] = (AAᵀ)[i − 1, j − 1] + A[i, 0]·A[j, 0], and likewise for B.
        squares = np.square(self._generators)
        neighbours = self._generators[:, :-1] * self._generators[:, 1:]
        diagonal, beside = (squares[0] - squares[1]).cumsum(), (neighbours[0] - neighbours[1]).cumsum()
        return lowered_bands(diagonal, beside, self._gap_rows)


def lowered_bands(diagonal: Floats, beside: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """The diagonal and the one beside it, after RᵀR is taken off their matrix, for these rows R."""
    if not len(rows):
        return diagonal, beside
    return diagonal - np.square(rows).sum(axis=0), beside - (rows[:, :-1] * rows[:, 1:]).sum(axis=0)
