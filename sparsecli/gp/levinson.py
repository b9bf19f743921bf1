"""The Levinson–Durbin recursion for a stack of symmetric Toeplitz matrices with first columns c.

From order k − 1 to k, with the reflection coefficient ρ = −Σⱼ aⱼcₖ₋ⱼ / v:

    aⱼ ← aⱼ + ρ·aₖ₋ⱼ,   v ← v·(1 − ρ²)

See Golub and Van Loan, Matrix Computations, section 4.7.
"""

import numpy as np
from scipy.linalg.blas import daxpy, ddot

from sparsecli.core.arrays import Floats, Integers

# One NumPy step across the stack costs about as much as this many BLAS steps on single rows,
# until the rows are so long that they leave the cache.
_MIN_ROWS_TOGETHER = 8
_MAX_STACKED_LENGTH = 400


def levinson(columns: Floats, sizes: Integers) -> tuple[Floats, Floats]:
    """For each row's leading `size` lags: the predictor a with a₀ = 1, and the innovation variances.

    C·a = v·e₀, where v is the last variance, and det C is the product of all of them. Past a row's size
    the predictor is 0 and the variances are 1. A matrix that is not positive definite gives a variance ≤ 0.
    """
    if len(columns) >= _MIN_ROWS_TOGETHER and columns.shape[1] <= _MAX_STACKED_LENGTH:
        return _all_rows(columns, sizes)
    predictors, variances = np.zeros(columns.shape), np.ones(columns.shape)
    for row, size in enumerate(sizes.tolist()):
        predictors[row, :size], variances[row, :size] = _one_row(columns[row, :size])
    return predictors, variances


def _one_row(column: Floats) -> tuple[Floats, list[float]]:
    # `backward` holds the reversed predictor over the variance, right-aligned. That makes each step three
    # BLAS calls of unit stride, with no slicing or temporary array.
    size = len(column)
    forward, backward = np.zeros(size), np.zeros(size)
    variance = float(column[0])
    forward[0], backward[-1] = 1.0, 1.0 / variance
    variances = [variance]
    for order in range(1, size):
        start = size - order
        reflection = -ddot(backward, column, order, start, 1, 1, 1)
        daxpy(backward, forward, order, reflection * variance, start, 1, 1, 1)
        variance *= 1.0 - reflection * reflection
        if variance <= 0:
            return forward, [0.0]
        daxpy(forward, backward, order + 1, reflection / variance, 0, 1, start - 1, 1)
        variances.append(variance)
    return forward, variances


def _all_rows(columns: Floats, sizes: Integers) -> tuple[Floats, Floats]:
    length = columns.shape[1]
    inside = np.arange(length)[:, None] < sizes
    signs = -inside.astype(float)
    reversed_lags = np.ascontiguousarray(columns.T[::-1])
    predictors, variances, update = (np.zeros(reversed_lags.shape) for _ in range(3))
    predictors[0], variances[0] = 1.0, columns[:, 0]
    with np.errstate(all="ignore"):
        for order in range(1, length):
            reflection = np.einsum("ij,ij->j", predictors[:order], reversed_lags[length - 1 - order : -1])
            reflection *= signs[order]
            reflection /= variances[order - 1]
            predictors[1 : order + 1] += np.multiply(
                predictors[order - 1 :: -1], reflection, out=update[:order]
            )
            np.multiply(variances[order - 1], 1.0 - reflection * reflection, out=variances[order])
    return np.ascontiguousarray(predictors.T), np.where(inside, variances, 1.0).T
