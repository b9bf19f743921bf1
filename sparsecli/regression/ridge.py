"""One Gaussian prior for all coefficients: β = (xᴴx + penalty·I)⁻¹xᴴy.

Ridge regression takes the penalty from cross-validation (Hoerl and Kennard, Technometrics 12, 1970), and
Bayesian linear regression from the evidence (MacKay, Neural Computation 4, 1992).
"""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.regression.problem import ROUNDING, RegressionFit, RegressionProblem


def ridge(problem: RegressionProblem, penalty: float, start: RegressionFit | None = None) -> RegressionFit:
    """Minimise ‖y − xβ‖² + penalty·‖β‖²."""
    values, directions = problem.spectrum.values, problem.spectrum.directions
    coefficients = (directions @ problem.correlations / (values + penalty)) @ directions.conj()
    return RegressionFit(coefficients, np.full(len(coefficients), 1 / penalty))


def ridge_penalties(problem: RegressionProblem) -> Array:
    """From one that leaves almost no effect to one that shrinks almost nothing."""
    penalties = problem.x.rows * problem.x.features * np.geomspace(3, 3e-9, 37)
    return np.asarray(np.maximum(penalties, 1 / problem.likelihood.max_effect_variance))


def bayesian(problem: RegressionProblem, penalty: float, start: RegressionFit | None = None) -> RegressionFit:
    """Ridge with the penalty, and the noise, of highest evidence."""
    values = problem.spectrum.values
    explained = np.abs(problem.spectrum.directions @ problem.correlations) ** 2 / values
    penalties = problem.x.rows * problem.x.features * np.geomspace(100, 1e-10, 400)[:, None]
    rest = max(problem.energy - explained.sum(), ROUNDING * problem.energy)
    misfits = rest + np.sum(explained * penalties / (values + penalties), axis=1)
    costs = problem.likelihood.profile_deviance(misfits, problem.degrees_of_freedom)
    return ridge(problem, float(penalties[np.argmin(costs + np.log1p(values / penalties).sum(axis=1)), 0]))
