"""Toeplitz algebra: Levinson's recursion, and the correlations that `gp/toeplitz.py` builds C⁻¹ from.

Compiled, a correlation is a direct sum. The reference takes FFTs, and so do long vectors on either path.
"""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from sparsecli.core.arrays import Floats, Integers
from sparsecli.kernels import extension

# Up to this length n²/2 vectorised multiply-adds take less time than the FFTs.
MAX_DIRECT_LENGTH = 1500


def sums_directly(size: int) -> bool:
    """Whether vectors of this size go to the compiled sums."""
    return extension.compiled is not None and size <= MAX_DIRECT_LENGTH


def correlation_length(size: int) -> int:
    """An even FFT length at which correlations of vectors of this size do not wrap around."""
    return 2 * int(next_fast_len(size, real=True))


def levinson(column: Floats) -> tuple[Floats, float]:
    """The generators [2, n] of C⁻¹, and log det C, for the symmetric Toeplitz C with this first column c.

    The recursion finds the predictor a, with a₀ = 1, and the variance v such that C·a = v·e₀. From order
    k − 1 to k, with the reflection coefficient ρ = −Σⱼ aⱼcₖ₋ⱼ / v:

        aⱼ ← aⱼ + ρ·aₖ₋ⱼ,   v ← v·(1 − ρ²)

    det C is the product of all the v (Golub and Van Loan, Matrix Computations, section 4.7). The generators
    are (a₀, a₁, …, aₙ₋₁)/√v and (0, aₙ₋₁, …, a₁)/√v. If C is not positive definite they are the identity's,
    and log det C is infinite.
    """
    size = len(column)
    generators = np.zeros((2, size))
    if extension.compiled:
        return generators, extension.compiled.levinson(column, generators)
    predictor, variances = generators[0], [float(column[0])]
    predictor[0] = 1.0
    for order in range(1, size):
        if not variances[-1] > 0:
            break
        reflection = -float(predictor[:order] @ column[order:0:-1]) / variances[-1]
        predictor[1 : order + 1] += reflection * predictor[order - 1 :: -1]
        variances.append(variances[-1] * (1 - reflection * reflection))
    if not variances[-1] > 0:
        predictor[1:] = 0
        return generators, np.inf
    predictor /= np.sqrt(variances[-1])
    generators[1, 1:] = predictor[:0:-1]
    return generators, float(np.log(variances).sum())


def correlate(filters: Floats, vectors: Floats, count: int) -> Floats:
    """Σⱼ filter[j]·vector[j + k] for k below `count`, as [filter, vector, k]. No filter is the longer."""
    if sums_directly(filters.shape[1]):
        sums = np.zeros((len(filters), len(vectors), count))
        extension.compiled.correlate(filters, np.ascontiguousarray(vectors), sums)
        return sums
    length = next_fast_len(max(vectors.shape[1], filters.shape[1] + count), real=True)
    wrapped: Floats = irfft(rfft(filters, length).conj()[:, None] * rfft(vectors, length), length)
    return wrapped[..., :count]


def convolve(filters: Floats, vectors: Floats) -> Floats:
    """Σⱼ filter[j]·vector[k − j] for vectors [filter, vector, k], summed over the filters."""
    size = filters.shape[1]
    if sums_directly(size):
        sums = np.zeros(vectors.shape[1:])
        extension.compiled.convolve(filters, vectors, sums)
        return sums
    length = correlation_length(size)
    whole: Floats = irfft((rfft(filters, length)[:, None] * rfft(vectors, length)).sum(axis=0))
    return whole[:, :size]


def lag_sums(vectors: Floats) -> Floats:
    """The sum of xᵢxⱼ over |i − j| = k and over the rows x, for each lag k."""
    size = vectors.shape[1]
    sums = np.zeros(size)
    if sums_directly(size):
        extension.compiled.lag_sums(np.ascontiguousarray(vectors), sums)
    elif len(vectors):
        parts = rfft(vectors, correlation_length(size)).view(float)
        squares = np.einsum("vf,vf->f", parts, parts)
        sums = 2 * irfft(squares[::2] + squares[1::2])[:size]
        sums[0] /= 2
    return sums


def solve_gaps(generators: Floats, gaps: Integers) -> Floats:
    """C⁻¹(eᵢ − eⱼ) for each pair (i, j), where e₋₁ is zero. Both i and j rise, unless every j is −1."""
    size = generators.shape[1]
    if extension.compiled:
        solved = np.empty((len(gaps), size))
        extension.compiled.solve_gaps(generators, gaps.astype(np.int64), solved)
        return solved
    # A generator's correlation with eᵢ is its first i + 1 entries, backwards.
    padded = np.concatenate((generators[:, ::-1], np.zeros((2, size))), axis=1)
    slices = np.lib.stride_tricks.sliding_window_view(padded, size, axis=1)
    halves = slices[:, size - 1 - gaps[:, 0]] - slices[:, size - 1 - gaps[:, 1]]
    return convolve(generators * [[1], [-1]], halves)
