"""The sufficient statistics of one mode's rows in CP."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.contraction import contraction
from sparsecli.tensor.gaussians import FactorRows, pack, unpack


class Statistics:
    """What the observed cells say of one mode's rows, given the other modes."""

    def __init__(self, cells: Cells) -> None:
        gaps = np.isnan(cells.values)
        self._values = contraction(cells.take(~gaps) if gaps.any() else cells)
        # Where the list holds the gaps, their part is taken off that of the whole tensor.
        self._marks_gaps = cells.rest_is_zero or cells.count == cells.size
        marked = cells.take(gaps) if self._marks_gaps else cells
        ones = np.ones(len(marked.values), np.float32)
        self._marks = contraction(marked.with_values(ones)) if len(ones) else None

    def gram(self, rows: list[FactorRows], mode: int, *, single: bool) -> Array:
        """Σ E[z̄zᵀ] over each slice's cells, z being the product of the other modes' rows."""
        whole = np.prod([part.gram for other, part in enumerate(rows) if other != mode], axis=0)[None].conj()
        if self._marks is None:
            return np.asarray(whole)
        kind = np.dtype("F" if whole.dtype.kind == "c" else "f") if single else whole.dtype
        moments = [pack(part.second_moments).astype(kind, copy=False) for part in rows]
        marked = unpack(self._marks(moments, mode).conj(), whole.shape[-1]).astype(whole.dtype)
        return np.asarray(whole - marked) if self._marks_gaps else marked

    def target(self, rows: list[FactorRows], mode: int) -> Array:
        """Σ y·E[z̄] over each slice's cells."""
        return self._values([part.mean.conj() for part in rows], mode)
