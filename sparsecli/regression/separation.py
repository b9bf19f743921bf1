"""Classes that the features tell apart without an error (Albert and Anderson, Biometrika 71, 1984).

The likelihood then has no maximum, so the prior alone decides how large the coefficients are.
"""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.regression.data import RegressionData
from sparsecli.regression.model import RegressionModel

# A feature that is tied at the boundary, as a category is, must settle rows that chance would not.
MAX_CHANCE = 1e-3
FIRST_ROWS = 1000


@dataclass(frozen=True)
class Separation:
    """Of one class from the rest."""

    label: int
    feature: int | None
    """The one that does it alone, if any."""


def separation(rows: RegressionData, model: RegressionModel) -> Separation | None:
    """By one kept feature, even with ties at the boundary; or else by the model's scores."""
    probabilities = rows.likelihood.mean(model.scores(rows.x))
    by_class = {1: probabilities} if probabilities.ndim == 1 else dict(enumerate(probabilities.T))
    # A few rows acquit most features of a tall table.
    some = slice(None, None, 1 + len(rows.y) // FIRST_ROWS)
    for label in by_class:
        for feature in model.kept.tolist():
            values, is_member = rows.x[:, feature], rows.y == label
            if not _overlap(values[some], is_member[some]) and _separates(values, is_member):
                return Separation(label, feature)
    for label, own in by_class.items():
        if own[rows.y == label].min() > own[rows.y != label].max():
            return Separation(label, None)
    return None


def _overlap(values: Array, is_member: Array) -> bool:
    sides = (values[is_member], values[~is_member]), (values[~is_member], values[is_member])
    return all(low.max(initial=-np.inf) > high.min(initial=np.inf) for low, high in sides)


def _separates(values: Array, is_member: Array) -> bool:
    for low, high in (is_member, ~is_member), (~is_member, is_member):
        top, bottom = values[low].max(), values[high].min()
        log_chance = np.sum(values < bottom) * np.log(low.mean()) + np.sum(values > top) * np.log(high.mean())
        if top <= bottom and log_chance < np.log(MAX_CHANCE):
            return True
    return False
