"""Starts for CP from the data: where random factors would never find the signal, or each find another one."""

import numpy as np
from scipy import sparse

from sparsecli.core.arrays import Array
from sparsecli.tensor.cells import Cells, distinct_columns

# Steps of subspace iteration. Few of them leave part of the random start, which keeps components apart.
STEPS = 20
POWER_STEPS = 3


def steered(cells: Cells, mode: int, draw: Array) -> Array:
    """Random columns, turned towards the leading eigenvectors of the unfolding's Gram matrix.

    Its diagonal is left out: each cell meets itself there, which would drown the rare pairs in one fibre.
    """
    _, fibre = distinct_columns(np.delete(cells.index, mode, axis=0))
    shared = np.bincount(fibre)[fibre] > 1
    if not shared.any() or len(draw) <= draw.shape[1]:
        return draw
    fibre = np.unique(fibre[shared], return_inverse=True)[1]
    # Roots of the sizes keep a few large cells from owning the eigenvectors.
    values = np.sign(cells.values[shared]) * np.sqrt(np.abs(cells.values[shared]))
    unfolding = sparse.csr_array((values, (cells.index[mode, shared], fibre)), (len(draw), fibre.max() + 1))
    diagonal = (abs(unfolding) ** 2).sum(axis=1)[:, None]
    basis = draw
    for _ in range(STEPS):
        basis = np.linalg.qr(unfolding @ (unfolding.T.conj() @ basis) - diagonal * basis).Q
    start = basis @ (basis.T.conj() @ draw)
    return np.asarray(start * np.linalg.norm(draw) / np.linalg.norm(start))


def peeled(cells: Cells, rank: int) -> list[Array]:
    """Non-negative columns for positive cells, with no random choice.

    Each component is the rank-one fit around the largest cell that the earlier ones have left.
    """
    columns, residual = [np.zeros((length, rank)) for length in cells.shape], cells.values.copy()
    for component in range(rank if len(residual) else 0):
        if not residual[pivot := residual.argmax()]:
            break
        entries = np.array(cells.index == cells.index[:, pivot, None], float)
        for mode in list(range(len(columns))) * POWER_STEPS:
            entries[mode] = 1
            column = np.bincount(cells.index[mode], residual * entries.prod(axis=0), cells.shape[mode])
            columns[mode][:, component] = column = column / np.linalg.norm(column)
            entries[mode] = column[cells.index[mode]]
        term = entries.prod(axis=0)
        residual = np.maximum(residual - (residual @ term) * term, 0)
    return columns
