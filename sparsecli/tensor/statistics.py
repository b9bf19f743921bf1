"""The sufficient statistics of one mode's rows in CP."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.kernels.symmetric import in_single_precision, pack, unpack
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.contraction import contraction
from sparsecli.tensor.gaussians import FactorRows


class Statistics:
    """What the observed cells say of one mode's rows, given the other modes."""

    def __init__(self, cells: Cells) -> None:
        gaps = np.isnan(cells.values)
        self._values = contraction(cells.take(~gaps) if gaps.any() else cells)
        # Where the list holds the gaps, their part is taken off that of the whole tensor.
        self._marks_gaps = cells.rest_is_zero or cells.count == cells.size
        marked = cells.take(gaps) if self._marks_gaps else cells
        ones = np.ones(len(marked.values), np.float32)
        self._marks = contraction(marked.with_values(ones), is_mask=True) if len(ones) else None

    def gram(self, rows: list[FactorRows], mode: int, *, single: bool) -> Array:
        """Σ E[z̄zᵀ] over each slice's cells, z being the product of the other modes' rows."""
        if self._marks is None:
            return _whole_gram(rows, mode)
        moments = [part.single_moments if single else pack(part.second_moments) for part in rows]
        marked = unpack(self._marks(moments, mode).conj().astype(rows[0].mean.dtype), rows[0].mean.shape[1])
        return np.asarray(_whole_gram(rows, mode) - marked) if self._marks_gaps else marked

    def target(self, rows: list[FactorRows], mode: int, *, single: bool) -> Array:
        """Σ y·E[z̄] over each slice's cells."""
        means = [part.mean.conj() for part in rows]
        return self._values(list(map(in_single_precision, means)) if single else means, mode).astype(
            means[0].dtype
        )


def _whole_gram(rows: list[FactorRows], mode: int) -> Array:
    return np.asarray(
        np.prod([part.gram for other, part in enumerate(rows) if other != mode], axis=0)[None].conj()
    )
