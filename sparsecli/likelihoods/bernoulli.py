"""Two classes, 0 and 1: the score is the log odds of the second."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.likelihoods.gaussian import StudentPrediction

# A row never weighs less, which keeps its working response finite where the classes separate.
MIN_WEIGHT = 1e-10
# In log odds, squared. It is finite because the features may separate the classes. Wider priors are then too
# sure of new rows, and narrower ones too unsure: chosen on iris, wine and half of the penguins.
MAX_EFFECT_VARIANCE = 400.0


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

    averages: bool = field(default=True, kw_only=True)
    """Whether a probability is the average over the posterior of its score, or that of the score itself."""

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

    def calibrated(self, scores: Array, variances: Array, targets: Array) -> Self:
        """It averages if that suits these held-out rows. Near separation the posterior is too skewed."""
        plain, averaged = (
            self.deviance(own, targets).sum() for own in (scores, _averaged(scores, variances))
        )
        return replace(self, averages=bool(averaged < plain))

    def predictive(
        self, scores: Array, variances: Array, *, dispersion: float, degrees_of_freedom: int
    ) -> BernoulliPrediction:
        mean = self.mean(_averaged(scores, variances) if self.averages else scores)
        log_odds = StudentPrediction(self.log_odds(scores), np.sqrt(variances), degrees_of_freedom)
        return BernoulliPrediction(mean, log_odds)

    def log_odds(self, scores: Array) -> Array:
        """Of the class that each score stands for."""
        return scores


def _averaged(scores: Array, variances: Array) -> Array:
    """The probit approximation (MacKay, Neural Computation 4, 1992), with one variance for all classes."""
    shared = variances.mean(axis=1, keepdims=True) if variances.ndim == 2 else variances
    return np.asarray(scores / np.sqrt(1 + math.pi / 8 * shared))


def _expit(log_odds: Array) -> Array:
    from scipy.special import expit  # Networks import this package too, and need no SciPy.

    return np.asarray(expit(log_odds))
