"""A method fitted to rows: with an intercept, and for a yes/no target by reweighted least squares."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.likelihoods import GaussianLikelihood, LinearLikelihood
from sparsecli.regression.design import Design, FoldDesign
from sparsecli.regression.methods import Method
from sparsecli.regression.posterior import Posterior
from sparsecli.regression.problem import ROUNDING, Fit, Problem

MOST_REWEIGHTINGS = 25
# The probabilities have settled when none moves by more.
TOLERANCE = 2e-3


@dataclass(frozen=True, eq=False)
class Rows:
    """Standardised features, and a target that follows from them by the likelihood."""

    x: Array
    y: Array
    groups: Array
    likelihood: LinearLikelihood = field(default_factory=GaussianLikelihood)
    has_intercept: bool = True
    part_of: "tuple[Rows, Array, Array] | None" = None
    """For a fold: all rows, which of them are included, and the features of the others."""

    @cached_property
    def included(self) -> Array:
        """Which rows count."""
        return np.ones(len(self.y), bool) if self.part_of is None else self.part_of[1]

    @cached_property
    def centred(self) -> "Centred":
        """The least-squares problem of the rows as they are."""
        weights = self.included.astype(float)
        if self.part_of is None:
            design = Design(self.x, weights, self.has_intercept)
        else:
            whole, included, left_out = self.part_of
            design = FoldDesign(whole.centred.problem.x, included, left_out, self.has_intercept)
        return self._centred(design, self.y, weights)

    def weighted(self, target: Array, precisions: Array) -> "Centred":
        """The problem of another target, with a weight for each row."""
        weights = precisions * self.included
        return self._centred(Design(self.x, weights, self.has_intercept), target, weights)

    def _centred(self, design: Design, target: Array, weights: Array) -> "Centred":
        level_variance = self.has_intercept / design.total
        level = level_variance * np.dot(weights, target).item()
        y = (np.sqrt(weights) * (target - level))[self.included]
        return Centred(
            Problem(design, y, self.groups, len(y) - self.has_intercept, self.likelihood),
            level,
            level_variance,
        )


@dataclass(frozen=True, eq=False)
class Centred:
    """A problem, and the mean that was taken out of its target."""

    problem: Problem
    level: complex
    level_variance: float


@dataclass(frozen=True, eq=False)
class Model:
    """Variances are in units of the noise's."""

    fit: Fit
    centred: Centred

    @cached_property
    def posterior(self) -> Posterior:
        """Of the coefficients."""
        return Posterior(self.centred.problem, self.fit.variances)

    @property
    def noise(self) -> float:
        """The variance of highest evidence, unless the likelihood fixes it."""
        problem = self.centred.problem
        misfit = np.vdot(problem.y, problem.residual(self.fit.coefficients)).real
        return problem.likelihood.dispersion(max(float(misfit), ROUNDING * problem.energy) / problem.freedom)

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


def fit_model(rows: Rows, method: Method, penalty: float, start: Fit | None = None) -> Model:
    """`start` is a fit to the same rows at a nearby penalty."""
    likelihood = rows.likelihood
    if likelihood.is_quadratic:
        return Model(method.solve(rows.centred.problem, penalty, start), rows.centred)
    scores, fit = (
        np.full(len(rows.y), rows.has_intercept * likelihood.starting_score(rows.y[rows.included])),
        start,
    )
    if start is not None:
        scores += rows.x @ start.coefficients
    for turn in range(MOST_REWEIGHTINGS):
        before = likelihood.mean(scores)
        centred = rows.weighted(*likelihood.working_response(scores, rows.y))
        model = Model(fit := method.solve(centred.problem, penalty, fit), centred)
        # Half steps end the cycles that a changing set of features can start.
        scores += (model.scores(rows.x) - scores) * (1 if turn < 6 else 0.5)
        if np.abs(likelihood.mean(scores) - before)[rows.included].max() < TOLERANCE:
            return model
    return Model(replace(model.fit, converged=False), centred)
