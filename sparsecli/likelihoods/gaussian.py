"""Numbers with Gaussian noise: y ~ N(score, variance)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.likelihoods.base import checked_threshold

# A network's noise variance is at least this share of the targets'. Less would switch the prior off.
MIN_NETWORK_NOISE = 1e-3


@dataclass(frozen=True, eq=False)
class StudentPrediction:
    """A `Prediction` by Student's t, since the noise's variance is an estimate."""

    mean: Array
    std: Array
    degrees_of_freedom: int
    held_out_errors: Array | None = None
    """Sizes of errors over their own `std`. Where they belie Student's t, their quantile takes its place."""

    def checked_by(self, held_out: Self, values: Array) -> Self:
        """With the errors of these held-out predictions."""
        return replace(self, held_out_errors=np.abs(values - held_out.mean) / held_out.std)

    def interval(self, levels: tuple[float, ...]) -> tuple[Array, Array]:
        from scipy.special import stdtrit

        factors = [
            checked_threshold(
                stdtrit(self.degrees_of_freedom, 0.5 + level / 200), level / 100, self.held_out_errors
            )
            for level in levels
        ]
        reach = self.std[..., None] * np.array(factors)
        return self.mean[..., None] - reach, self.mean[..., None] + reach

    def log_density(self, values: Array) -> Array:
        """Of real values, with the t taken as normal."""
        return np.asarray(-(((values - self.mean) / self.std) ** 2 + np.log(2 * np.pi * self.std**2)) / 2)


@dataclass(frozen=True)
class GaussianLikelihood:
    """A `LinearLikelihood`, which estimates the variance, and a `NetworkLikelihood`, which is given it."""

    variance: float = 1.0
    """For a network, whose targets have unit variance."""

    is_quadratic = True
    max_effect_variance = np.inf

    def mean(self, scores: Array) -> Array:
        return scores

    def deviance(self, scores: Array, targets: Array) -> Array:
        return np.asarray(np.abs(scores - targets) ** 2)

    def starting_score(self, targets: Array) -> float:
        return float(targets.mean())

    def working_response(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        return targets, np.ones(len(targets))

    def dispersion(self, estimate: float) -> float:
        return estimate

    def profile_deviance(self, misfit: Array | float, degrees_of_freedom: float) -> Array:
        return np.asarray(degrees_of_freedom * np.log(misfit))

    def response_std(self, mean_square: float) -> float:
        return float(mean_square**0.5)

    def strata(self, targets: Array) -> Array:
        return np.zeros(len(targets))

    def adapted(self, scores: Array, targets: Array) -> Self:
        return self

    def predictive(
        self, scores: Array, variances: Array, *, dispersion: float, degrees_of_freedom: int
    ) -> StudentPrediction:
        return StudentPrediction(scores, np.sqrt(dispersion * (variances + 1)), degrees_of_freedom)

    def loss(self, scores: Array, targets: Array) -> tuple[float, Array]:
        errors, weight = scores - targets, 1 / (self.variance * scores.shape[1])
        return weight * float(np.vdot(errors, errors)) / 2, weight * errors

    def draw(self, scores: Array, random: np.random.Generator) -> Array:
        drawn: Array = scores + self.variance**0.5 * random.standard_normal(scores.shape, np.float32)
        return drawn

    def row_scores(self, scores: Array, targets: Array) -> Array:
        return np.asarray(1 - np.mean(np.square(scores - targets, dtype=np.float64), axis=0))

    def error(self, scores: Array, targets: Array) -> float:
        return 1 - float(self.row_scores(scores, targets).mean())

    def with_error(self, error: float) -> "GaussianLikelihood":
        return GaussianLikelihood(min(max(error, MIN_NETWORK_NOISE), 1.0))
