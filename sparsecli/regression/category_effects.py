"""A column of many categories as one feature: each category's effect, shrunk towards 0.

The effects share a Gaussian prior whose variance the evidence sets, as random intercepts do. They are fitted
in turns with a sparse linear model, on the working response (Breslow and Clayton, JASA 88, 1993).
"""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.regression.data import RegressionData, by_score
from sparsecli.regression.folds import fold_numbers
from sparsecli.regression.model import LinearScore
from sparsecli.regression.regression import rough_model
from sparsecli.regression.relevance import sequential

ROUNDS, FOLD_ROUNDS = 8, 4
# In log odds or log rates. Newton's step overshoots for a category that is far from the others.
MAX_STEP = 1.0
# The prior variances that are tried, in units of the variance of a typical row's error.
VARIANCE_GRID = np.geomspace(1e-5, 1e5, 81)


@dataclass(frozen=True, eq=False)
class CategoryEffects:
    """One column's effects on each of the model's scores."""

    values: Array
    """[category, score]."""
    held_out: Array
    """[row, score], from the other folds. An effect that knew its own row's target would be overrated."""

    def at(self, codes: Array) -> Array:
        """[row, score]. The code −1 is a new category, which gets the average: 0."""
        return np.where(codes[:, None] < 0, 0, self.values[codes])


def category_effects(
    rows: RegressionData, columns: list[tuple[Array, int]], seed: int
) -> list[CategoryEffects]:
    """`columns` has each column's code in every row, and its number of categories."""
    model = rough_model(rows)
    scores, parts = model.scores(rows.x), list(model.parts)
    values = [np.zeros((count, len(parts))) for _, count in columns]
    precisions = np.empty((len(columns), len(parts)))
    for _ in range(ROUNDS):
        for number, own in enumerate(by_score(scores)):
            for column, (codes, _) in enumerate(columns):
                effects = values[column][:, number]
                sums, totals, weight = _category_sums(rows, scores, number, codes, effects, True)
                precisions[column, number] = _prior_precision(sums, totals, parts[number].noise, weight)
                _move(rows, effects, sums / (totals + precisions[column, number]), own, codes)
            (residuals, weights), before = _working(rows, scores, number), parts[number].values(rows.x)
            step = rows.weighted(before + residuals, weights)
            parts[number] = LinearScore(sequential(step.problem, np.nan, parts[number].fit), step)
            own += _limited(rows, parts[number].values(rows.x) - before)
    for (codes, _), effects in zip(columns, values, strict=True):
        scores -= effects[codes].reshape(scores.shape)
    held_out = np.zeros((len(columns), len(rows.y), len(parts)))
    for numbers in fold_numbers(rows, seed):
        refitted = _without(numbers, rows, scores, columns, precisions)
        held_out[:, numbers] = [
            own[codes[numbers]] for own, (codes, _) in zip(refitted, columns, strict=True)
        ]
    return list(map(CategoryEffects, values, held_out))


def _without(
    numbers: Array, rows: RegressionData, linear: Array, columns: list[tuple[Array, int]], precisions: Array
) -> list[Array]:
    """The effects from all other rows. They start from 0, or a trace of these rows' targets would stay."""
    included, scores = np.ones(len(rows.y), bool), linear.copy()
    included[numbers] = False
    values = [np.zeros((count, precisions.shape[1])) for _, count in columns]
    for _ in range(FOLD_ROUNDS):
        for number, own in enumerate(by_score(scores)):
            for (codes, _), effects, precision in zip(columns, values, precisions[:, number], strict=True):
                sums, totals, _ = _category_sums(rows, scores, number, codes, effects[:, number], included)
                _move(rows, effects[:, number], sums / (totals + precision), own, codes)
    return values


def _working(rows: RegressionData, scores: Array, number: int) -> tuple[Array, Array]:
    """The residuals and the weights of one score."""
    response, weights = rows.likelihood.working_response(scores, rows.y)
    return by_score(response - scores)[number], by_score(weights)[number]


def _category_sums(
    rows: RegressionData, scores: Array, number: int, codes: Array, effects: Array, included: Array | bool
) -> tuple[Array, Array, float]:
    """Each category's weighted sum of residuals before its effect, its weight, and a row's mean weight."""
    residuals, weights = _working(rows, scores, number)
    weights = weights * included
    sums, totals = (
        np.bincount(codes, weights * term, len(effects)) for term in (residuals + effects[codes], 1)
    )
    return sums, totals, float(weights.mean())


def _move(rows: RegressionData, effects: Array, target: Array, scores: Array, codes: Array) -> None:
    change = _limited(rows, target - effects)
    effects += change
    scores += change[codes]


def _limited(rows: RegressionData, change: Array) -> Array:
    return change if rows.likelihood.is_quadratic else np.clip(change, -MAX_STEP, MAX_STEP)


def _prior_precision(sums: Array, totals: Array, noise: float, typical_weight: float) -> float:
    """That of highest evidence, in units of the noise's, from each category's weighted sum of residuals.

    It is infinite, which leaves no effect, if the categories differ by no more than chance.
    """
    precisions = typical_weight / VARIANCE_GRID[:, None]
    gains = sums**2 / noise / (totals + precisions) - np.log1p(totals / precisions)
    evidences = gains.sum(axis=1)
    return float(precisions[evidences.argmax(), 0]) if evidences.max() > 0 else np.inf
