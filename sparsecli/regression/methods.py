"""The methods by name."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.priors import prior_named
from sparsecli.regression import greedy, lasso, relevance, ridge
from sparsecli.regression.data import RegressionData
from sparsecli.regression.problem import RegressionFit, RegressionProblem, squared_norm
from sparsecli.regression.variational import variational


@dataclass(frozen=True)
class Method:
    """`solve` takes a penalty and perhaps a nearby fit."""

    name: str
    solve: Callable[[RegressionProblem, float, RegressionFit | None], RegressionFit]
    penalties: Callable[[RegressionProblem], Array] | None = None
    """Those that cross-validation tries, from the strongest."""
    penalty: float = np.nan
    """The only one otherwise: NaN for a method that tunes itself."""

    @property
    def needs_tuning(self) -> bool:
        """Whether cross-validation has a penalty to choose."""
        return self.penalties is not None

    def path(self, rows: RegressionData) -> list[float]:
        """The penalties for these rows. Of several classes, the one that needs the strongest sets them."""
        if self.penalties is None:
            return [self.penalty]
        penalties = np.max([self.penalties(step.problem) for step in rows.first_steps], axis=0)
        return list(dict.fromkeys(penalties.tolist()))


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
    return method if penalty is None else Method(name, method.solve, penalty=penalty)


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
