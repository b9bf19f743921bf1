"""How a fill does on cells that it did not see, beside a fill with the means."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import norm

from sparsecli.core.arrays import Array
from sparsecli.core.scores import NORMAL_95, coverage
from sparsecli.tensor.cells import Cells

# 95% of complex errors lie within this many standard deviations.
COMPLEX_95 = math.sqrt(-math.log(0.05))


@dataclass(frozen=True)
class HoldoutScores:
    """`coverage` is the share of the hidden cells inside their 95% intervals."""

    cells: int
    rmse: float
    mean_fill_rmse: float
    coverage: float


def score(seen: Cells, hidden: Cells, mean: Array, std: Array) -> HoldoutScores:
    """Score `mean` and `std`, which were learned from `seen`, on the hidden cells."""
    errors, count = np.abs(mean - hidden.values), hidden.count
    reach = COMPLEX_95 if hidden.values.dtype.kind == "c" else NORMAL_95
    rmse, baseline = (
        norm(e) / math.sqrt(count) for e in (errors, mean_fill(seen, hidden.index) - hidden.values)
    )
    return HoldoutScores(count, float(rmse), float(baseline), coverage(errors, reach * std))


def mean_fill(cells: Cells, index: Array) -> Array:
    """The overall mean, plus by how much each of a cell's slices differs from it."""
    values = np.nan_to_num(cells.values)
    overall = values.sum() / cells.count
    fill = np.full(index.shape[1], overall)
    for mode, length in enumerate(cells.shape):
        sums, counts = np.zeros(length, values.dtype), cells.counts(mode)
        np.add.at(sums, cells.index[mode], values)
        fill += ((sums - overall * counts) / (counts + 1))[index[mode]]
    return fill


def clearly_smaller(errors: Array, others: Array) -> bool:
    """Whether the first errors on the same cells are smaller by two standard errors, and by 5% in RMSE."""
    ours, theirs = np.abs(errors) ** 2, np.abs(others) ** 2
    gains = theirs - ours
    return bool(gains.mean() > max(2 * gains.std() / math.sqrt(len(gains)), 0.1 * theirs.mean(), 1e-12))
