"""From columns in their own units to a linear model of them."""

from dataclasses import dataclass, field, replace

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress
from sparsecli.likelihoods import CountLikelihood, LinearLikelihood
from sparsecli.regression.calibration import CalibratedRegression
from sparsecli.regression.category_effects import CategoryEffects, category_effects
from sparsecli.regression.data import RegressionData
from sparsecli.regression.methods import Method
from sparsecli.regression.model import RegressionModel
from sparsecli.regression.regression import regress, rough_model
from sparsecli.regression.standardise import Scaling, standardised


@dataclass(frozen=True, eq=False)
class RegressionColumns:
    """Features in their own units, with NaN at gaps, and columns of many categories."""

    values: Array
    groups: Array
    categories: list[tuple[Array, int]] = field(default_factory=list)
    """Each such column's code in every row, and its number of categories."""


@dataclass(frozen=True, eq=False)
class RegressionTask:
    """What every model of one target shares."""

    y: Array
    methods: list[Method]
    has_intercept: bool = True
    seed: int = 0
    progress: Progress = no_progress
    time_folds: Array | None = None


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """Its features are the columns' values, and then each column of categories' effect on each score."""

    fitted: CalibratedRegression[RegressionModel]
    rows: RegressionData
    scaling: Scaling
    effects: list[CategoryEffects]

    def standardised(self, values: Array, codes: list[Array]) -> Array:
        """Other rows, as the model takes them."""
        effects = [effect.at(own) for effect, own in zip(self.effects, codes, strict=False)]
        return self.scaling.apply(np.hstack([values, *effects]) if effects else values)


def linear_predictor(
    columns: RegressionColumns, likelihood: LinearLikelihood, task: RegressionTask
) -> LinearPredictor | None:
    """None if no feature varies."""
    values, groups, effects = columns.values, columns.groups, []
    if columns.categories:
        pilot = _standardised_rows(values, groups, likelihood, task)[0]
        if not pilot.x.size:  # A column of zeros leaves the intercept alone.
            pilot = replace(pilot, x=np.zeros((len(task.y), 1)), groups=np.zeros(1, int))
        effects = category_effects(_adapted(pilot), columns.categories, task.seed)
        values = np.hstack([values, *(effect.held_out for effect in effects)])
        groups = np.append(groups, groups.max(initial=0) + 1 + np.arange(values.shape[1] - len(groups)))
    rows, scaling = _standardised_rows(values, groups, likelihood, task)
    if not rows.x.size:
        return None
    rows = _adapted(rows)
    return LinearPredictor(regress(rows, task.methods, task.seed, task.progress), rows, scaling, effects)


def _standardised_rows(
    values: Array, groups: Array, likelihood: LinearLikelihood, task: RegressionTask
) -> tuple[RegressionData, Scaling]:
    x, scaling = standardised(values, centre=task.has_intercept)
    groups = np.unique(groups[scaling.used], return_inverse=True)[1]
    return RegressionData(x, task.y, groups, likelihood, task.has_intercept, task.time_folds), scaling


def _adapted(rows: RegressionData) -> RegressionData:
    """Counts learn their overdispersion from a first fit without any."""
    if not isinstance(rows.likelihood, CountLikelihood):
        return rows
    return replace(rows, likelihood=rows.likelihood.adapted(rough_model(rows).scores(rows.x), rows.y))
