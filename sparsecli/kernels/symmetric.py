"""Stacks of small symmetric or Hermitian matrices. LAPACK is slow on them, as it takes one at a time."""

import functools

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.kernels import extension


def shifted_inverses(matrices: Array, factor: float, diagonal: Array) -> tuple[Array, float]:
    """The inverse of each factor·matrix + diag(diagonal), and the sum of the inverses' log determinants."""
    # Compiled, a matrix takes one lane of a vector. That pays if the lanes are full and fit in the cache.
    if extension.compiled and matrices.dtype == float and len(matrices) > 3 and len(diagonal) <= 128:
        inverses = np.empty(matrices.shape)
        arguments = np.ascontiguousarray(matrices), factor, np.ascontiguousarray(diagonal), inverses
        if not np.isfinite(log_determinant := extension.compiled.shifted_inverses(*arguments)):
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        return inverses, log_determinant
    from scipy.linalg import get_lapack_funcs

    root = np.linalg.cholesky(factor * matrices + np.diag(diagonal))
    log_determinant = -2 * np.log(np.einsum("ipp->ip", root).real).sum()
    (invert,) = get_lapack_funcs(("trtri",), (root,))
    for triangle in root if root.size else ():
        invert(triangle.T, overwrite_c=True)
    return root.conj().mT @ root, float(log_determinant)


def packed_moments(means: Array, covariances: Array) -> Array:
    """The upper triangle of each mean·meanᴴ + covariance, in single precision."""
    count, size = means.shape
    if extension.compiled and means.dtype == float and len(covariances) == count:
        packed = np.empty((count, size * (size + 1) // 2), np.float32)
        extension.compiled.packed_moments(
            np.ascontiguousarray(means), np.ascontiguousarray(covariances), packed
        )
        return packed
    return in_single_precision(pack(means[:, :, None] * means[:, None].conj() + covariances))


def in_single_precision(array: Array) -> Array:
    """Real stays real, and complex complex."""
    return array.astype("F" if array.dtype.kind == "c" else "f", copy=False)


@functools.cache
def _triangle(size: int) -> tuple[Array, Array]:
    """The upper triangle's places in a flattened square, and each entry's place in that triangle."""
    row, column = np.triu_indices(size)
    position = np.empty((size, size), np.intp)
    position[row, column] = position[column, row] = np.arange(len(row))
    return row * size + column, position


def pack(matrices: Array) -> Array:
    """The upper triangles of Hermitian matrices."""
    return matrices.reshape(len(matrices), matrices.shape[-1] ** 2).take(
        _triangle(matrices.shape[-1])[0], axis=1
    )


def unpack(triangles: Array, size: int) -> Array:
    """The inverse of `pack`."""
    matrices = triangles.take(_triangle(size)[1], axis=1)
    if matrices.dtype.kind == "c":
        matrices.imag *= np.sign(np.arange(size) - np.arange(size)[:, None])
    return matrices
