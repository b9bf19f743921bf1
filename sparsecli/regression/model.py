"""A method fitted to rows, with an intercept, under a likelihood.

Where that is not Gaussian, the method is applied to the working response again and again: iteratively
reweighted least squares (Nelder and Wedderburn, JRSS A 135, 1972).
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.likelihoods import GaussianLikelihood, LinearLikelihood
from sparsecli.regression.design import DesignMatrix, FoldDesignMatrix
from sparsecli.regression.methods import Method
from sparsecli.regression.posterior import CoefficientPosterior
from sparsecli.regression.problem import MAX_ROUNDS, ROUNDING, RegressionFit, RegressionProblem

# The probabilities have settled when none moves by more.
TOLERANCE = 2e-3


@dataclass(frozen=True, eq=False)
class RegressionData:
    """Standardised features, and a target that follows from them by the likelihood."""

    x: Array
    y: Array
    groups: Array
    likelihood: LinearLikelihood = field(default_factory=GaussianLikelihood)
    has_intercept: bool = True
    part_of: "tuple[RegressionData, Array, Array] | None" = None
    """For a fold: all rows, which of them are included, and the features of the others."""

    @cached_property
    def included(self) -> Array:
        """Which rows count."""
        return np.ones(len(self.y), bool) if self.part_of is None else self.part_of[1]

    @cached_property
    def centred(self) -> "CentredProblem":
        """The least-squares problem of the rows as they are."""
        weights = self.included.astype(float)
        if self.part_of is None:
            design = DesignMatrix(self.x, weights, self.has_intercept)
        else:
            whole, included, left_out = self.part_of
            design = FoldDesignMatrix(whole.centred.problem.x, included, left_out, self.has_intercept)
        return self._centred(design, self.y, weights)

    def weighted(self, target: Array, precisions: Array) -> "CentredProblem":
        """The problem of another target, with a weight for each row."""
        weights = precisions * self.included
        return self._centred(DesignMatrix(self.x, weights, self.has_intercept), target, weights)

    def _centred(self, design: DesignMatrix, target: Array, weights: Array) -> "CentredProblem":
        level_variance = self.has_intercept / design.total
        level = level_variance * np.dot(weights, target).item()
        y = (np.sqrt(weights) * (target - level))[self.included]
        return CentredProblem(
            RegressionProblem(design, y, self.groups, len(y) - self.has_intercept, self.likelihood),
            level,
            level_variance,
        )


@dataclass(frozen=True, eq=False)
class CentredProblem:
    """A problem, and the mean that was taken out of its target."""

    problem: RegressionProblem
    level: complex
    level_variance: float


@dataclass(frozen=True, eq=False)
class RegressionModel:
    """Variances are in units of the noise's."""

    fit: RegressionFit
    centred: CentredProblem

    @cached_property
    def posterior(self) -> CoefficientPosterior:
        """Of the coefficients."""
        return CoefficientPosterior(self.centred.problem, self.fit.variances)

    @property
    def noise(self) -> float:
        """The variance of highest evidence, unless the likelihood fixes it."""
        problem = self.centred.problem
        misfit = np.vdot(problem.y, problem.residual(self.fit.coefficients)).real
        return problem.likelihood.dispersion(
            max(float(misfit), ROUNDING * problem.energy) / problem.degrees_of_freedom
        )

    def scores(self, x: Array) -> Array:
        """The predicted values, or log odds."""
        return np.asarray(
            self.centred.level
            + x @ self.fit.coefficients
            - self.centred.problem.x.centre @ self.fit.coefficients
        )

    def score_variances(self, x: Array) -> Array:
        """Without the noise."""
        return np.asarray(
            self.centred.level_variance + self.posterior.leverages(x, self.centred.problem.x.centre)
        )


def fit_model(
    rows: RegressionData, method: Method, penalty: float, start: RegressionFit | None = None
) -> RegressionModel:
    """`start` is a fit to the same rows at a nearby penalty."""
    likelihood = rows.likelihood
    if likelihood.is_quadratic:
        return RegressionModel(method.solve(rows.centred.problem, penalty, start), rows.centred)
    scores, fit = (
        np.full(len(rows.y), rows.has_intercept * likelihood.starting_score(rows.y[rows.included])),
        start,
    )
    if start is not None:
        scores += rows.x @ start.coefficients
    for turn in range(MAX_ROUNDS):
        before = likelihood.mean(scores)
        centred = rows.weighted(*likelihood.working_response(scores, rows.y))
        model = RegressionModel(fit := method.solve(centred.problem, penalty, fit), centred)
        # Half steps end the cycles that a changing set of features can start.
        scores += (model.scores(rows.x) - scores) * (1 if turn < 6 else 0.5)
        if np.abs(likelihood.mean(scores) - before)[rows.included].max() < TOLERANCE:
            return model
    return RegressionModel(replace(model.fit, converged=False), centred)
