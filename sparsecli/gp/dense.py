"""The plain solver: a Cholesky factor of the observed points.

It is the reference for the Toeplitz path, and the faster of the two when most points are missing.
"""

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.gp.precision import Sampling


def variogram(column: Floats) -> Floats:
    """Var(xₜ₊ₖ − xₜ) for k = 0, 1, ..., from the autocovariance of x's differences."""
    increments = 2 * column.cumsum() - column[0]
    return np.concatenate(([0.0], increments.cumsum()))


class DensePrecision:
    """A `StationaryPrecision` of the observed values or, with differences, of the change to each next one."""

    def __init__(self, column: Floats, sampling: Sampling) -> None:
        from scipy.linalg import lapack

        self._sampling = sampling
        self._times = np.flatnonzero(sampling.observed)
        self._lags = np.abs(self._times[:, None] - self._times)
        if sampling.differenced:
            covariance = np.diff(np.diff((-0.5 * variogram(column))[self._lags], axis=0), axis=1)
        else:
            covariance = column[self._lags]
        factor, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        if failed:
            factor = np.eye(len(factor))
        self.log_det = np.inf if failed else 2 * float(np.log(np.diag(factor)).sum())
        lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        self._inverse: Floats = lower + lower.T
        np.fill_diagonal(self._inverse, np.diag(lower))

    def apply(self, vectors: Floats) -> Floats:
        if self._sampling.differenced:
            changes = np.add.reduceat(vectors, self._times[:-1], axis=-1)
            return np.repeat(changes @ self._inverse, np.diff(self._times), axis=-1)
        result = np.zeros(vectors.shape)
        result[..., self._times] = vectors[..., self._times] @ self._inverse
        return result

    def quadratic(self, vectors: Floats) -> Floats:
        result: Floats = (vectors * self.apply(vectors)).sum(axis=-1)
        return result

    def lag_sums(self) -> Floats:
        if not self._sampling.differenced:
            return np.bincount(self._lags.ravel(), self._inverse.ravel()).astype(float)
        # The chain rule through `variogram`, whose adjoint is the same sums run backwards.
        by_point = np.diff(np.diff(np.pad(self._inverse, 1), axis=0), axis=1)
        by_lag = np.bincount(self._lags.ravel(), by_point.ravel()).astype(float)
        sums: Floats = -np.cumsum(np.cumsum(by_lag[:0:-1]))[::-1]
        sums[0] /= 2
        return sums

    def bands(self) -> tuple[Floats, Floats]:
        observed = self._sampling.observed[: self._sampling.size]
        entry = np.cumsum(observed) - 1
        diagonal, beside = self._inverse[entry, entry], self._inverse[entry[:-1], entry[1:]]
        if not self._sampling.differenced:
            diagonal, beside = diagonal * observed, beside * (observed[:-1] & observed[1:])
        return diagonal, beside
