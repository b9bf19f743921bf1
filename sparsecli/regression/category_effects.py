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

ROUNDS = 8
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
    model, folds = rough_model(rows), fold_numbers(rows, seed)
    scores, parts = model.scores(rows.x), list(model.parts)
    effects = [
        CategoryEffects(np.zeros((count, len(parts))), np.zeros((len(rows.y), len(parts))))
        for _, count in columns
    ]
    limit = np.inf if rows.likelihood.is_quadratic else MAX_STEP

    def working(number: int) -> tuple[Array, Array]:
        response, weights = rows.likelihood.working_response(scores, rows.y)
        return by_score(response - scores)[number], by_score(weights)[number]

    for turn in range(ROUNDS):
        for number, own in enumerate(by_score(scores)):
            for (codes, count), effect in zip(columns, effects, strict=True):
                (residuals, weights), values = working(number), effect.values[:, number]
                weighted = weights * (residuals + values[codes])
                sums, totals = np.bincount(codes, weighted, count), np.bincount(codes, weights, count)
                precision = _prior_precision(sums, totals, parts[number].noise, float(weights.mean()))
                change = np.clip(sums / (totals + precision) - values, -limit, limit)
                values += change
                own += change[codes]
                for numbers in folds if turn == ROUNDS - 1 else ():
                    held = codes[numbers]
                    other_sums = sums - np.bincount(held, weighted[numbers], count)
                    other_totals = totals - np.bincount(held, weights[numbers], count)
                    effect.held_out[numbers, number] = (other_sums / (other_totals + precision))[held]
            (residuals, weights), before = working(number), parts[number].values(rows.x)
            step = rows.weighted(before + residuals, weights)
            parts[number] = LinearScore(sequential(step.problem, np.nan, parts[number].fit), step)
            own += np.clip(parts[number].values(rows.x) - before, -limit, limit)
    return effects


def _prior_precision(sums: Array, totals: Array, noise: float, typical_weight: float) -> float:
    """That of highest evidence, in units of the noise's, from each category's weighted sum of residuals."""
    precisions = typical_weight / VARIANCE_GRID[:, None]
    gains = sums**2 / noise / (totals + precisions) - np.log1p(totals / precisions)
    return float(precisions[gains.sum(axis=1).argmax(), 0])
