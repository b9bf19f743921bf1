"""A model with its held-out predictions, and error bars that those have calibrated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar, cast

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.scores import variance_scale
from sparsecli.likelihoods import BernoulliLikelihood, LinearLikelihood, Prediction
from sparsecli.likelihoods.counts import CountPrediction
from sparsecli.likelihoods.gaussian import StudentPrediction
from sparsecli.regression.data import RegressionData
from sparsecli.regression.folds import Fold


class ScoreModel(Protocol):
    """A linear model or a sum of kernels."""

    @property
    def noise(self) -> float:
        """The likelihood's dispersion."""

    @property
    def converged(self) -> bool:
        """Whether its fit did."""

    def scores(self, x: Array) -> Array:
        """At each row of standardised features."""

    def score_variances(self, x: Array) -> Array:
        """In units of the noise, and without it."""


ModelType = TypeVar("ModelType", bound=ScoreModel, covariant=True)
FittedType = TypeVar("FittedType", bound=ScoreModel)


@dataclass(frozen=True, eq=False)
class CalibratedRegression(Generic[ModelType]):
    """`held_out` has each row's prediction by a model that did not see it."""

    model: ModelType
    method: str
    penalty: float
    """NaN for a method without one."""
    likelihood: LinearLikelihood
    noise: float
    """A variance, or the dispersion of counts. It is 1 for log odds."""
    held_out: Prediction
    held_out_scores: Array
    targets: Array

    def predict(self, x: Array) -> Prediction:
        """The distribution of a new observation at each row of standardised features."""
        prediction = self.likelihood.predictive(
            self.model.scores(x),
            self.model.score_variances(x),
            dispersion=self.noise,
            degrees_of_freedom=len(self.targets) - 1,
        )
        if isinstance(prediction, StudentPrediction | CountPrediction):
            return prediction.checked_by(cast(Any, self.held_out), self.targets)
        return prediction


def calibrated(
    model: FittedType,
    fold_models: Sequence[ScoreModel],
    rows: RegressionData,
    folds: Sequence[Fold],
    *,
    method: str,
    penalty: float = np.nan,
) -> CalibratedRegression[FittedType]:
    """Choosing features on the same rows makes the noise look too small. The folds show by how much."""
    order, pairs = (
        np.argsort(np.concatenate([fold.numbers for fold in folds])),
        list(zip(fold_models, folds, strict=True)),
    )
    scores = np.concatenate([own.scores(fold.x) for own, fold in pairs])[order]
    variances = np.concatenate([own.score_variances(fold.x) for own, fold in pairs])[order]
    noises = np.concatenate([np.full(len(fold.y), own.noise) for own, fold in pairs])[order]
    likelihood = rows.likelihood
    if isinstance(likelihood, BernoulliLikelihood):
        likelihood, noise = likelihood.calibrated(scores, variances, rows.y), 1.0
    else:
        responses, weights = likelihood.working_response(scores, rows.y)
        optimism = variance_scale(np.sqrt(weights) * (responses - scores), noises * (1 + weights * variances))
        noise = likelihood.dispersion(optimism * model.noise)
    held_out = likelihood.predictive(scores, variances, dispersion=noise, degrees_of_freedom=len(scores) - 1)
    return CalibratedRegression(model, method, penalty, likelihood, noise, held_out, scores, rows.y)
