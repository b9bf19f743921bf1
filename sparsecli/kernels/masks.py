"""Sums over the marked cells of a tensor.

Compiled, the sums of all subsets of each four rows are tabulated, so that one addition stands for four
multiply-adds. That is the method of the Four Russians.
"""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.kernels import extension


def mask_words(mask: Array) -> Array:
    """A mask [i, j, k] as words of 32 marks [k // 32, i, j]."""
    octets = np.packbits(mask, axis=2, bitorder="little")
    octets = np.ascontiguousarray(np.pad(octets, [(0, 0), (0, 0), (0, -octets.shape[2] % 4)]))
    return np.ascontiguousarray(np.moveaxis(octets.view("<u4"), 2, 0), np.int64)


def masked_sums(words: Array, across: Array, along: Array) -> Array:
    """Σ mask[i, j, k]·across[j]·along[k] over j and k, for rows in single precision."""
    if extension.compiled:
        sums = np.empty((words.shape[1], along.shape[1]), np.float32)
        extension.compiled.masked_sums(words, np.ascontiguousarray(across), np.ascontiguousarray(along), sums)
        return sums
    octets = np.ascontiguousarray(np.moveaxis(words, 0, 2), "<u4").view(np.uint8)
    mask = np.unpackbits(octets, axis=2, count=len(along), bitorder="little")
    partial = mask.reshape(-1, len(along)).astype(np.float32) @ along
    return np.asarray(np.einsum("ijp,jp->ip", partial.reshape(len(mask), *across.shape), across))
