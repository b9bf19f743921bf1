"""The Gaussian posterior of the kept coefficients, in units of the noise's variance."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.regression.problem import RegressionProblem


class CoefficientPosterior:
    """Its covariance is (xᴴx + Γ⁻¹)⁻¹, for the prior variances Γ. Memory is that of x, however wide."""

    def __init__(self, problem: RegressionProblem, variances: Array) -> None:
        self.kept = np.flatnonzero(variances)
        self._size, self._prior = len(variances), variances[self.kept]
        scaled = problem.x.columns(self.kept) * np.sqrt(self._prior)
        self._wide = len(self.kept) > len(scaled)
        gram = scaled @ scaled.T.conj() if self._wide else scaled.T.conj() @ scaled
        values, vectors = np.linalg.eigh(gram)
        whitening = vectors.T.conj() / np.sqrt(1 + np.maximum(values, 0))[:, None]
        # The covariance is rootᴴ·root or, if wide, Γ − rootᴴ·root.
        self._root = (whitening @ scaled if self._wide else whitening) * np.sqrt(self._prior)
        projected = whitening @ problem.y if self._wide else self._root @ problem.correlations[self.kept]
        self.mean = self._padded(projected @ self._root.conj())

    def variances(self) -> Array:
        """Of each coefficient."""
        squares = np.einsum("ij,ij->j", self._root.conj(), self._root).real
        return self._padded(np.maximum(self._prior - squares, 0) if self._wide else squares)

    def leverages(self, x: Array, centre: Array) -> Array:
        """The variance of (x − centre)·β, for each row of x."""
        rows = x[:, self.kept] - centre[self.kept]
        squares = np.sum(np.abs(rows @ self._root.T.conj()) ** 2, axis=1)
        return np.asarray(np.maximum(np.abs(rows) ** 2 @ self._prior - squares, 0) if self._wide else squares)

    def _padded(self, values: Array) -> Array:
        everywhere = np.zeros(self._size, values.dtype)
        everywhere[self.kept] = values
        return everywhere
