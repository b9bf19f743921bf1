"""Two classes, 0 and 1: the score is the log odds of the second."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.likelihoods.gaussian import StudentPrediction

# A row never weighs less, which keeps its working response finite where the classes separate.
MIN_WEIGHT = 1e-6
# In log odds, squared. It is finite because one feature may separate the classes.
MAX_EFFECT_VARIANCE = 25.0


@dataclass(frozen=True, eq=False)
class BernoulliPrediction:
    """A `Prediction` of the second class, or of each. Its intervals are those of the probability."""

    mean: Array
    log_odds: StudentPrediction

    @property
    def std(self) -> Array:
        return np.asarray(np.sqrt(self.mean * (1 - self.mean)))

    def interval(self, levels: tuple[float, ...]) -> tuple[Array, Array]:
        lower, upper = self.log_odds.interval(levels)
        return _expit(lower), _expit(upper)


@dataclass(frozen=True)
class BernoulliLikelihood:
    """A `LinearLikelihood`. The weights of a step hold all of its noise, so the dispersion is 1."""

    is_quadratic = False
    max_effect_variance = MAX_EFFECT_VARIANCE

    def mean(self, scores: Array) -> Array:
        return _expit(scores)

    def deviance(self, scores: Array, targets: Array) -> Array:
        return np.asarray(np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores))) - targets * scores)

    def starting_score(self, targets: Array) -> float | Array:
        from scipy.special import logit

        return float(logit((targets.sum() + 0.5) / (len(targets) + 1)))

    def working_response(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        probabilities = _expit(scores)
        weights = np.maximum(probabilities * (1 - probabilities), MIN_WEIGHT)
        return scores + (targets - probabilities) / weights, weights

    def dispersion(self, estimate: float) -> float:
        return 1.0

    def profile_deviance(self, misfit: Array | float, degrees_of_freedom: float) -> Array:
        return np.asarray(misfit)

    def response_std(self, mean_square: float) -> float:
        return 0.5

    def strata(self, targets: Array) -> Array:
        return targets

    def adapted(self, scores: Array, targets: Array) -> Self:
        return self

    def predictive(
        self, scores: Array, variances: Array, *, dispersion: float, degrees_of_freedom: int
    ) -> BernoulliPrediction:
        # The probit approximation of the average over the log odds (MacKay, Neural Computation 4, 1992).
        mean = _expit(scores / np.sqrt(1 + math.pi / 8 * variances))
        return BernoulliPrediction(mean, StudentPrediction(scores, np.sqrt(variances), degrees_of_freedom))


def _expit(log_odds: Array) -> Array:
    from scipy.special import expit  # Networks import this package too, and need no SciPy.

    return np.asarray(expit(log_odds))
