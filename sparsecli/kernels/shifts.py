"""Sums and differences of an array and its periodic shift, without the copy that `np.roll` makes."""

import math

import numpy as np

from sparsecli.core.arrays import Array


def with_shifted(
    operation: np.ufunc, first: Array, second: Array, shift: int, axis: int, out: Array
) -> Array:
    """out[i] = operation(first[i], second[i + shift]) along `axis`, periodically.

    The arrays are contiguous and of one shape, and `out` is not `first` or `second`.
    """
    axis %= first.ndim
    length, stride = first.shape[axis], math.prod(first.shape[axis + 1 :])
    reach = abs(shift) % length * stride
    if reach == 0:
        operation(first, second, out=out)
        return out
    # One pass over the flat arrays is the fastest loop. The entries that should have wrapped are then redone.
    if shift > 0:
        inside, ahead, edge, wrapped = np.s_[:-reach], np.s_[reach:], np.s_[:, -reach:], np.s_[:, :reach]
    else:
        inside, ahead, edge, wrapped = np.s_[reach:], np.s_[:-reach], np.s_[:, :reach], np.s_[:, -reach:]
    operation(first.reshape(-1)[inside], second.reshape(-1)[ahead], out=out.reshape(-1)[inside])
    lines = (-1, length * stride)
    operation(first.reshape(lines)[edge], second.reshape(lines)[wrapped], out=out.reshape(lines)[edge])
    return out


def neighbourhood_sum(values: Array) -> Array:
    """The periodic sum over each 3×3 neighbourhood of the last two axes. It overwrites `values`."""
    pairs, triples = np.empty_like(values), np.empty_like(values)
    for axis, source, target in (-1, values, triples), (-2, triples, values):
        with_shifted(np.add, source, source, 1, axis, pairs)
        with_shifted(np.add, pairs, source, -1, axis, target)
    return values
