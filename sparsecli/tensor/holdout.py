"""How a fill does on cells that it did not see, beside the simplest fills."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import norm

from sparsecli.core.arrays import Array
from sparsecli.core.scores import NORMAL_95, coverage
from sparsecli.tensor.cells import Cells, distinct_columns

# 95% of complex errors lie within this many standard deviations.
COMPLEX_95 = math.sqrt(-math.log(0.05))


@dataclass(frozen=True)
class HoldoutScores:
    """`coverage` is the share of the hidden cells inside their 95% intervals."""

    cells: int
    rmse: float
    mean_fill_rmse: float
    interpolation_rmse: float
    """Along the mode where that does best."""
    coverage: float
    beaten_by: str | None


def score(seen: Cells, hidden: Cells, mean: Array, std: Array) -> HoldoutScores:
    """Score `mean` and `std`, which were learned from `seen`, on the hidden cells."""
    reach = COMPLEX_95 if hidden.values.dtype.kind == "c" else NORMAL_95
    means = mean_fill(seen, hidden.index)
    lines = (interpolated(seen, hidden.index, mode) for mode in range(len(seen.shape)))
    line = min(
        (np.where(np.isnan(fill), means, fill) for fill in lines), key=lambda f: norm(f - hidden.values)
    )
    errors = [np.abs(fill - hidden.values) for fill in (mean, means, line)]
    ours, *simple = (float(norm(part)) / math.sqrt(hidden.count) for part in errors)
    best, size = int(np.argmin(simple)), float(np.abs(hidden.values).max()) or 1.0
    is_beaten = clearly_smaller(errors[1 + best] / size, errors[0] / size)
    winner = ("a fill with the means", "interpolation")[best] if is_beaten else None
    return HoldoutScores(hidden.count, ours, simple[0], simple[1], coverage(errors[0], reach * std), winner)


def mean_fill(cells: Cells, index: Array) -> Array:
    """The overall mean, plus by how much each of a cell's slices differs from it."""
    values = np.nan_to_num(cells.values)
    overall = values.sum() / cells.count
    fill, residual = np.full(index.shape[1], overall), values - overall
    # Short modes go first: a row's mean says little until the columns' own means are out.
    for mode in np.argsort(cells.shape, kind="stable"):
        sums, counts = np.zeros(cells.shape[mode], values.dtype), cells.counts(mode)
        np.add.at(sums, cells.index[mode], values if cells.rest_is_zero else residual)
        offsets = (sums - overall * counts * cells.rest_is_zero) / np.maximum(counts, 1)
        if mode != np.argmin(cells.shape):
            offsets *= counts / (counts + 1)
        fill, residual = fill + offsets[index[mode]], residual - offsets[cells.index[mode]]
    return fill


def interpolated(cells: Cells, index: Array, mode: int) -> Array:
    """The straight line between each cell's nearest observed ones along a mode; NaN in an empty fibre."""
    if cells.rest_is_zero:  # Only the cells next to those of `index` are listed.
        steps = np.eye(len(index), dtype=index.dtype)[:, mode, None]
        near, _ = distinct_columns(
            np.hstack([index - steps, index + steps]).clip(0, np.array(cells.shape)[:, None] - 1)
        )
        cells = Cells(cells.shape, near, cells.at(near)).listed()
    if not (known := len(cells.values)):
        return np.full(index.shape[1], np.nan)
    both = np.hstack([cells.index, index])
    _, fibres = distinct_columns(np.delete(both, mode, axis=0))
    keys = fibres * cells.shape[mode] + both[mode]
    order = np.argsort(keys[:known])
    after = np.searchsorted(keys[order], keys[known:])
    sides = order[np.clip([after - 1, after], 0, known - 1)]
    weights = (fibres[sides] == fibres[known:]) / np.maximum(np.abs(keys[sides] - keys[known:]), 1)
    totals = weights.sum(axis=0)
    return np.where(
        totals > 0, (weights * cells.values[sides]).sum(axis=0) / (totals + (totals == 0)), np.nan
    )


def clearly_smaller(errors: Array, others: Array) -> bool:
    """Whether the first errors on the same cells are smaller by two standard errors, and by 5% in RMSE."""
    ours, theirs = np.abs(errors) ** 2, np.abs(others) ** 2
    gains = theirs - ours
    return bool(gains.mean() > max(2 * gains.std() / math.sqrt(len(gains)), 0.1 * theirs.mean(), 1e-12))
