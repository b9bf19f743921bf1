"""Sums over a tensor's cells of products of factor rows: the one costly step of CP."""

import functools
import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array
from sparsecli.kernels import extension
from sparsecli.kernels.masks import mask_words, masked_sums
from sparsecli.kernels.symmetric import in_single_precision
from sparsecli.tensor.cells import Cells, distinct_columns

# Below this share of listed cells, sparse products beat dense ones.
SPARSE_BELOW = 0.03
# Numbers in a block of partial sums. It should stay in the processor's cache.
BLOCK_NUMBERS = 1 << 18


class Contraction(Protocol):
    """From one matrix [Iₙ, P] per mode: for each slice of `mode`, Σ over its cells of weight·Π other rows."""

    def __call__(self, rows: Sequence[Array], mode: int) -> Array: ...


def contraction(weights: Cells, *, is_mask: bool = False) -> Contraction:
    """The fastest contraction for these cells, whose values are the weights. A mask's are all 1."""
    if len(weights.values) < SPARSE_BELOW * weights.size:
        return SparseContraction(weights)
    return MaskContraction(weights) if is_mask and extension.compiled else DenseContraction(weights)


def khatri_rao(rows: Sequence[Array]) -> Array:
    """The product of one row from each matrix, for every choice of rows in C order."""
    return functools.reduce(
        lambda left, right: (left[:, None] * right).reshape(len(left) * len(right), -1), rows
    )


def everywhere(rows: Sequence[Array]) -> Array:
    """The tensor Σₚ Πₙ rows[n][iₙ, p]."""
    shape = [len(part) for part in rows]
    split = min(range(1, len(rows)), key=lambda n: math.prod(shape[:n]) + math.prod(shape[n:]))
    total = np.zeros((math.prod(shape[:split]), math.prod(shape[split:])), rows[0].dtype)
    width = max(32, 16 * BLOCK_NUMBERS // max(total.shape))
    for start in range(0, rows[0].shape[1], width):
        block = [part[:, start : start + width] for part in rows]
        total += khatri_rao(block[:split]) @ khatri_rao(block[split:]).T
    return total.reshape(shape)


def at_cells(rows: Sequence[Array], index: Array) -> Array:
    """The same at the cells of `index` [mode, cell] alone."""
    total = np.zeros(index.shape[1], rows[0].dtype)
    height = 1 + BLOCK_NUMBERS // (1 + rows[0].shape[1])
    for start in range(0, len(total), height):
        block = slice(start, start + height)
        gathered = (part[positions] for part, positions in zip(rows, index[:, block], strict=True))
        total[block] = functools.reduce(np.multiply, gathered).sum(axis=1)
    return total


class DenseContraction:
    """A matrix product over the longest mode, then sums over the others."""

    def __init__(self, weights: Cells) -> None:
        self._longest = int(np.argmax(weights.shape))
        self._others = [mode for mode in range(len(weights.shape)) if mode != self._longest]
        tensor = np.moveaxis(np.nan_to_num(weights.dense(), copy=False), self._longest, -1)
        self._matrix = np.ascontiguousarray(tensor.reshape(-1, tensor.shape[-1]))

    def __call__(self, rows: Sequence[Array], mode: int) -> Array:
        width = max(32, BLOCK_NUMBERS // len(self._matrix))
        starts = range(0, rows[0].shape[1], width)
        return np.hstack([self._block([part[:, s : s + width] for part in rows], mode) for s in starts])

    @functools.cached_property
    def _single_matrix(self) -> Array:
        return in_single_precision(self._matrix)

    def _block(self, rows: list[Array], mode: int) -> Array:
        others = [rows[other] for other in self._others]
        matrix = self._single_matrix if rows[0].dtype.char in "fF" else self._matrix
        if mode == self._longest:
            return _product(matrix.T, khatri_rao(others))
        partial = _product(matrix, rows[self._longest]).reshape(*map(len, others), -1)
        position = self._others.index(mode)
        for later in others[:position:-1]:
            partial = np.einsum("...jp,jp->...p", partial, later)
        for earlier in others[:position]:
            partial = np.einsum("j...p,jp->...p", partial, earlier)
        return partial


class MaskContraction(DenseContraction):
    """Weights that are all 1, for which real rows in single precision need no multiplication."""

    def __init__(self, weights: Cells) -> None:
        super().__init__(weights)
        mask, self._layouts = ~np.isnan(weights.dense()), []
        for mode, length in enumerate(mask.shape):
            *across, along = sorted(set(range(mask.ndim)) - {mode}, key=mask.shape.__getitem__)
            folded = mask.transpose(mode, *across, along).reshape(length, -1, mask.shape[along])
            self._layouts.append((across, along, mask_words(folded)))

    def __call__(self, rows: Sequence[Array], mode: int) -> Array:
        if rows[0].dtype != np.float32:
            return super().__call__(rows, mode)
        across, along, words = self._layouts[mode]
        width, sums = max(32, BLOCK_NUMBERS // words.shape[2]), []
        for start in range(0, rows[0].shape[1], width):
            block = [part[:, start : start + width] for part in rows]
            factors = [block[other] for other in across] or [np.ones_like(block[mode][:1])]
            sums.append(masked_sums(words, khatri_rao(factors), block[along]))
        return np.hstack(sums)


class SparseContraction:
    """The same over the fibres that hold a cell, so time and memory follow the number of cells."""

    _FIBRES_PER_BLOCK = 4096

    def __init__(self, weights: Cells) -> None:
        self._layouts = [self._layout(weights, mode) for mode in range(len(weights.shape))]

    def __call__(self, rows: Sequence[Array], mode: int) -> Array:
        along, across, blocks = self._layouts[mode]
        total = np.zeros(rows[mode].shape, np.result_type(rows[along], *(b[0].dtype for b in blocks[:1])))
        for matrix, index, slices, gather in blocks:
            partial = _product(matrix, rows[along])
            for other, positions in zip(across, index, strict=True):
                partial *= rows[other][positions]
            total[slices] += _product(gather, partial)
        return total

    def _layout(self, weights: Cells, mode: int) -> tuple[int, list[int], list[tuple[Any, ...]]]:
        """Blocks of fibres, sorted by their slice of `mode`, with a matrix that adds up each slice's."""
        *across, along = sorted(set(range(len(weights.shape))) - {mode}, key=weights.shape.__getitem__)
        fibres, fibre_of_cell = distinct_columns(weights.index[[mode, *across]])
        shape = (fibres.shape[1], weights.shape[along])
        matrix = sparse.csr_array((weights.values, (fibre_of_cell.astype("i4"), weights.index[along])), shape)
        blocks = []
        for start in range(0, shape[0], self._FIBRES_PER_BLOCK):
            block = slice(start, start + self._FIBRES_PER_BLOCK)
            slices, owner = np.unique(fibres[0, block], return_inverse=True)
            gather = sparse.csr_array((np.ones(len(owner), "f4"), (owner, np.arange(len(owner)))))
            blocks.append((matrix[block], fibres[1:, block], slices, gather))
        return along, across, blocks


def _product(matrix: Array, rows: Array) -> Array:
    """matrix @ rows. A real matrix takes complex rows as pairs, at a quarter of the cost."""
    if rows.dtype.kind == "c" and matrix.dtype.kind != "c":
        pairs = matrix @ np.ascontiguousarray(rows).view(rows.real.dtype)
        return np.asarray(pairs.view(np.result_type(pairs, np.complex64)))
    return np.asarray(matrix @ rows)
