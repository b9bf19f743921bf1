"""What a solver may ask of a likelihood p(y | score)."""

from typing import Protocol

import numpy as np

from sparsecli.core.arrays import Array

# Held-out errors overrule an interval when it covers a share of them that is this many standard errors off.
MISCOVERED = 2.0


def checked_threshold(threshold: float, share: float, held_out: Array | None) -> float:
    """A threshold that a `share` of errors should not exceed, or their own quantile if they belie it."""
    if held_out is None:
        return threshold
    if abs(np.mean(held_out <= threshold) - share) <= MISCOVERED * np.sqrt(
        share * (1 - share) / len(held_out)
    ):
        return threshold
    return float(np.quantile(held_out, share, method="weibull"))


class Prediction(Protocol):
    """The distribution of new observations, one for each row."""

    @property
    def mean(self) -> Array:
        """The expected observation."""

    @property
    def std(self) -> Array:
        """Its standard deviation, noise included."""

    def interval(self, levels: tuple[float, ...]) -> tuple[Array, Array]:
        """The lower and upper bounds [row, level] of central intervals that cover `levels` percent."""


class LinearLikelihood(Protocol):
    """A likelihood of scores [row] or [row, class], which a linear model fits by weighted least squares."""

    @property
    def is_quadratic(self) -> bool:
        """Whether one least-squares step is exact. Otherwise the steps are repeated, with new weights."""

    @property
    def max_effect_variance(self) -> float:
        """The widest prior that a standardised feature's coefficient may have."""

    def deviance(self, scores: Array, targets: Array) -> Array:
        """For each row, −log p(target | score), up to a constant; and a factor, if it is quadratic."""

    def starting_score(self, targets: Array) -> float | Array:
        """The score of a model without features, or that of each class."""

    def mean(self, scores: Array) -> Array:
        """The expected observation at each score."""

    def working_response(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        """The response and the weights of the Gaussian that touches the likelihood at these scores."""

    def dispersion(self, estimate: float) -> float:
        """The noise's variance in a least-squares step, given its `estimate` from the residuals."""

    def profile_deviance(self, misfit: Array | float, degrees_of_freedom: float) -> Array:
        """−2·log p of a step with this sum of squared residuals, at its best dispersion, up to a constant."""

    def response_std(self, mean_square: float) -> float:
        """The size of the targets' variation, given the mean square of the centred working response."""

    def strata(self, targets: Array) -> Array:
        """A label for each row. Every fold of a cross-validation gets its share of each label."""

    def adapted(self, scores: Array, targets: Array) -> "LinearLikelihood":
        """The likelihood whose own parameters, other than the dispersion, suit these scores."""

    def predictive(
        self, scores: Array, variances: Array, *, dispersion: float, degrees_of_freedom: int
    ) -> Prediction:
        """New observations at `scores`, whose posterior `variances` are in units of the dispersion."""


class NetworkLikelihood(Protocol):
    """A likelihood of scores [output, row] for targets of that layout, which a network fits by gradients."""

    def mean(self, scores: Array) -> Array:
        """The expected targets."""

    def loss(self, scores: Array, targets: Array) -> tuple[float, Array]:
        """The mean of −log p(target | score) up to a constant, and its gradient in the scores."""

    def draw(self, scores: Array, random: np.random.Generator) -> Array:
        """Targets as the network itself expects them. Their gradients give the Fisher information."""

    def row_scores(self, scores: Array, targets: Array) -> Array:
        """A score for each row, 1 at best, whose mean is the accuracy or R²."""

    def error(self, scores: Array, targets: Array) -> float:
        """The mean squared distance of the expected targets from the true ones."""

    def with_error(self, error: float) -> "NetworkLikelihood":
        """The likelihood for a network that has this `error` on held-out rows."""
