"""Tall tables as sums of products. One pass over the rows serves every penalty, method and fold."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from sparsecli.core.arrays import Array

# A block of this many values stays in the processor's cache.
BLOCK_VALUES, MIN_BLOCK_ROWS = 60_000, 512


@dataclass(frozen=True, eq=False)
class ProductSums:
    """Σ weight·aaᵀ over some rows a = (x, y − origin, 1)."""

    matrix: Array
    rows: int
    origin: float
    """A value near the target's mean. Without it, a large mean would cost the sums their digits."""

    @classmethod
    def of(cls, x: Array, y: Array, weights: Array, origin: float) -> "ProductSums":
        """Rows of weight 0 do not count."""
        size, roots = x.shape[1] + 2, np.sqrt(weights)
        matrix, length = np.zeros((size, size)), max(BLOCK_VALUES // size, MIN_BLOCK_ROWS)
        for first in range(0, len(x), length):
            some = slice(first, first + length)
            block = np.empty((len(roots[some]), size))
            np.multiply(x[some], roots[some, None], out=block[:, :-2])
            block[:, -2], block[:, -1] = (y[some] - origin) * roots[some], roots[some]
            matrix += block.T @ block
        return cls(matrix, int(np.count_nonzero(weights)), origin)

    def __add__(self, other: "ProductSums") -> "ProductSums":
        return ProductSums(self.matrix + other.matrix, self.rows + other.rows, self.origin)

    @property
    def total(self) -> float:
        """Of the weights."""
        return float(self.matrix[-1, -1])

    def root(self, means: Array) -> Array:
        """A few rows of (x, y) with the same sums of products as all rows less their `means`."""
        centred = self.matrix[:-1, :-1] - self.total * np.outer(means, means)
        # Pivoted Cholesky stops at the rank, which it judges with every column at one scale.
        scales = np.sqrt(self.matrix.diagonal()[:-1]) + 1e-150
        factor, pivots, rank, _ = lapack.dpstrf(centred / np.outer(scales, scales))
        root = np.zeros((max(rank, 1), len(scales)))
        root[:rank, pivots - 1] = np.triu(factor[:rank])
        return np.asarray(root * scales)

    def misfit(self, coefficients: Array, intercept: float) -> float:
        """Σ weight·(intercept + xβ − y)²."""
        combination = np.append(coefficients, [-1, intercept - self.origin])
        return max(float(combination @ self.matrix @ combination), 0.0)
