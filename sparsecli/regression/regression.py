"""From standardised rows to a model, its held-out predictions, and error bars that those have calibrated."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress
from sparsecli.core.scores import variance_scale
from sparsecli.likelihoods import Prediction
from sparsecli.regression.methods import Method
from sparsecli.regression.model import RegressionData, RegressionModel, fit_model
from sparsecli.regression.validation import PenaltyPath, choose, folds_of


@dataclass(frozen=True, eq=False)
class CalibratedRegression:
    """`held_out` has each row's prediction by a model that did not see it."""

    model: RegressionModel
    method: str
    penalty: float
    """NaN for a method without one."""
    noise: float
    """A variance. It is 1 for log odds."""
    held_out: Array

    def coefficient_std(self) -> Array:
        """Given the choice of features."""
        return np.sqrt(self.noise * self.model.posterior.variances())

    def predict(self, x: Array) -> Prediction:
        """The distribution of a new observation at each row of standardised features."""
        return self.model.centred.problem.likelihood.predictive(
            self.model.scores(x),
            self.model.score_variances(x),
            dispersion=self.noise,
            degrees_of_freedom=len(self.held_out) - 1,
        )


def regress(
    rows: RegressionData, methods: list[Method], seed: int, progress: Progress = no_progress
) -> CalibratedRegression:
    """The best of the methods, which go from sparse to dense."""
    folds = folds_of(rows, seed)
    trial = choose([PenaltyPath(method, rows, folds) for method in methods], progress)
    scores, variances, noises = np.empty_like(rows.y), np.empty(len(rows.y)), np.empty(len(rows.y))
    for number, fold in enumerate(folds):
        model = trial.model(number)
        scores[fold.numbers], noises[fold.numbers] = model.scores(fold.x), model.noise
        variances[fold.numbers] = model.score_variances(fold.x)
    model = _along_path(rows, trial.method, trial.penalties)
    # Choosing features on the same rows makes the noise look too small. The folds show by how much.
    optimism = variance_scale(scores - rows.y, noises * (1 + variances))
    noise = rows.likelihood.dispersion(optimism * model.noise)
    held_out = rows.likelihood.predictive(
        scores, variances, dispersion=noise, degrees_of_freedom=len(scores) - 1
    ).mean
    return CalibratedRegression(model, trial.method.name, trial.penalties[-1], noise, held_out)


def tuned_model(rows: RegressionData, method: Method, seed: int) -> RegressionModel:
    """One method's fit, with cross-validation only if it has a penalty to choose."""
    penalties = method.penalties(rows.centred.problem).tolist()
    if len(penalties) > 1:
        penalties = choose([PenaltyPath(method, rows, folds_of(rows, seed))]).penalties
    return _along_path(rows, method, penalties)


def _along_path(rows: RegressionData, method: Method, penalties: list[float]) -> RegressionModel:
    """A few of the stronger penalties give the last one a good start."""
    first, *others = penalties[::-3][::-1]
    model = fit_model(rows, method, first)
    for penalty in others:
        model = fit_model(rows, method, penalty, model.fit)
    return model
