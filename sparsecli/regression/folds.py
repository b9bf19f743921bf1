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


def fold_numbers(rows: RegressionData, seed: int) -> list[Array]:
    """The rows that each fold holds out: a stretch of time, or else a random share of each class."""
    if rows.times is not None:
        return [np.sort(part) for part in np.array_split(np.argsort(rows.times, kind="stable"), FOLDS)]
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
