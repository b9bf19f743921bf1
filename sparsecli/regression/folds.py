"""The folds of a cross-validation."""

import functools
import operator
from dataclasses import dataclass, replace

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.regression.data import RegressionData, by_score
from sparsecli.regression.model import RegressionModel
from sparsecli.regression.sums import ProductSums

FOLDS = 5
# To judge predictions between known rows, time is cut into this many stretches. Fewer would make the
# intervals too wide, and more would let each held-out row lean on its neighbours.
SHORT_STRETCHES = 50


@dataclass(frozen=True, eq=False)
class Fold:
    """Rows to learn from, and the others with their numbers and perhaps their sums of products."""

    training: RegressionData
    x: Array
    y: Array
    numbers: Array
    sums: tuple[ProductSums, ...] = ()

    def losses(self, model: RegressionModel) -> Array:
        """Of each held-out row."""
        return self.training.likelihood.deviance(model.scores(self.x), self.y)

    def total_loss(self, model: RegressionModel) -> float:
        """What ranks the penalties of one method. With sums of products it needs no pass over the rows."""
        if not self.sums:
            return float(self.losses(model).sum())
        pairs = zip(self.sums, model.parts, strict=True)
        return sum(sums.misfit(part.fit.coefficients, part.intercept.real) for sums, part in pairs)


def time_folds(times: Array, new_times: Array | None = None) -> Array | None:
    """Each row's fold: one long stretch of time or, if most new rows lie between the known ones, short ones.

    Rows of one time stay together. None if that leaves a fold under a quarter of its share.
    """
    if np.isnan(times).all():
        return None
    ordered = np.sort(times)
    is_between = (
        new_times is not None and np.mean((ordered[0] < new_times) & (new_times < np.nanmax(ordered))) > 0.5
    )
    stretches = np.searchsorted(ordered, times) * (SHORT_STRETCHES if is_between else FOLDS) // len(times)
    folds = np.unique(stretches, return_inverse=True)[1] % FOLDS
    return folds if 4 * FOLDS * np.bincount(folds, minlength=FOLDS).min() >= len(times) else None


def fold_numbers(rows: RegressionData, seed: int) -> list[Array]:
    """The rows that each fold holds out: stretches of time, or else a random share of each class."""
    if rows.time_folds is not None:
        return [np.flatnonzero(rows.time_folds == fold) for fold in range(FOLDS)]
    order = np.random.default_rng(seed).permutation(len(rows.y))
    order = order[np.argsort(rows.likelihood.strata(rows.y)[order], kind="stable")]
    return [np.sort(order[fold::FOLDS]) for fold in range(FOLDS)]


def folds_of(rows: RegressionData, seed: int) -> list[Fold]:
    """They share the matrix of all rows."""
    folds = []
    for numbers in fold_numbers(rows, seed):
        included = np.ones(len(rows.y), bool)
        included[numbers], x = False, rows.x.take(numbers, axis=0)
        folds.append(Fold(replace(rows, part_of=(rows, included, x)), x, rows.y[numbers], numbers))
    return folds


def summed_folds(rows: RegressionData, seed: int, scores: Array) -> tuple[RegressionData, list[Fold]]:
    """All rows and the folds as sums of products, of the Gaussian that touches the likelihood at `scores`."""
    responses, weights = map(by_score, rows.likelihood.working_response(scores, rows.y))
    origins = rows.has_intercept * np.average(responses, axis=1, weights=weights)
    folds = folds_of(rows, seed)
    held_out = [
        tuple(
            ProductSums.of(fold.x, response[fold.numbers], weight[fold.numbers], origin)
            for response, weight, origin in zip(responses, weights, origins, strict=True)
        )
        for fold in folds
    ]

    def without(left_out: object) -> RegressionData:
        by_part = zip(*(sums for sums in held_out if sums is not left_out), strict=True)
        return replace(rows, sums=tuple(functools.reduce(operator.add, sums) for sums in by_part))

    return without(None), [
        replace(fold, training=without(sums), sums=sums) for fold, sums in zip(folds, held_out, strict=True)
    ]
