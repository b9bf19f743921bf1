"""The methods by name."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.priors import prior_named
from sparsecli.regression import greedy, lasso, relevance, ridge
from sparsecli.regression.problem import RegressionFit, RegressionProblem, squared_norm
from sparsecli.regression.variational import variational


def _no_penalty(problem: RegressionProblem) -> Array:
    return np.array([np.nan])


@dataclass(frozen=True)
class Method:
    """`solve` takes a penalty and perhaps a nearby fit. One that tunes itself has the single penalty NaN."""

    name: str
    solve: Callable[[RegressionProblem, float, RegressionFit | None], RegressionFit]
    penalties: Callable[[RegressionProblem], Array] = _no_penalty
    """Those that cross-validation tries, from the strongest."""


def method_named(name: str, prior: str = "horseshoe", penalty: float | None = None) -> Method:
    """With `penalty`, cross-validation has nothing to choose."""
    method = {
        "ridge": Method(name, ridge.ridge, ridge.ridge_penalties),
        "bayesian": Method(name, ridge.bayesian),
        "lasso": Method(name, lasso.lasso, lasso.lasso_penalties),
        "elastic-net": Method(name, lasso.elastic_net, lasso.lasso_penalties),
        "group-lasso": Method(name, lasso.group_lasso, lasso.lasso_penalties),
        "adaptive-lasso": Method(name, lasso.adaptive_lasso, lasso.lasso_penalties),
        "basis-pursuit": Method(name, _basis_pursuit),
        "omp": Method(name, greedy.matching_pursuit),
        "ard": Method(name, relevance.sequential),
        "ard-l1": Method(name, relevance.reweighted),
        "variational": Method(name, functools.partial(variational, prior_named(prior))),
    }[name]
    return method if penalty is None else Method(name, method.solve, lambda problem: np.array([penalty]))


def _basis_pursuit(
    problem: RegressionProblem, penalty: float, start: RegressionFit | None = None
) -> RegressionFit:
    """The least ‖β‖₁ that leaves no more than noise. Without noise, that fits exactly."""
    allowed, fit = (
        problem.degrees_of_freedom
        * relevance.noise_variance(problem, relevance.sequential(problem, penalty)),
        None,
    )
    for step in lasso.lasso_penalties(problem).tolist():
        fit = lasso.lasso(problem, step, fit)
        if squared_norm(problem.residual(fit.coefficients)) <= allowed * (1 + 1e-9):
            break
    assert fit is not None
    return fit
