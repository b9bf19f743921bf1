"""Orthogonal matching pursuit (Pati, Rezaiifar and Krishnaprasad, Asilomar 1993).

Each step adds the feature with the largest |xᴴ·residual|/‖x‖, and refits by least squares. It keeps the size
with the least extended BIC: the deviance, plus a penalty for each feature.
"""

import math

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.regression.design import DEPENDENT
from sparsecli.regression.posterior import CoefficientPosterior
from sparsecli.regression.problem import ROUNDING, RegressionFit, RegressionProblem, max_variances


def matching_pursuit(
    problem: RegressionProblem, penalty: float, start: RegressionFit | None = None
) -> RegressionFit:
    """Least squares on the chosen features."""
    variances = np.zeros(problem.x.features)
    chosen = forward_selection(problem, by_gain=False)
    variances[chosen] = max_variances(problem)[chosen]
    return RegressionFit(CoefficientPosterior(problem, variances).mean, variances)


def forward_selection(problem: RegressionProblem, *, by_gain: bool) -> Array:
    """The features in their order of entry: by their correlation with the residual, or by what they gain."""
    rows, features = problem.x.rows, problem.x.features
    # Chance gives the best of p features a gain of about 2·ln p. The rest pays for its coefficient.
    feature_penalty = math.log(rows) / 2 + 2 * math.log(features) / problem.parts
    correlations, outside, misfit = problem.correlations.copy(), problem.x.norms.copy(), problem.energy
    # Row t holds qᴴx, for the t-th orthonormal direction q of the chosen features.
    along = np.empty((0, features), problem.x.dtype)
    chosen: list[int] = []
    score, best, best_size = 0.0, 0.0, 0
    while (
        len(chosen) < min(features, 2 * problem.degrees_of_freedom // 3)
        and misfit > 100 * ROUNDING * problem.energy
    ):
        outside[outside < DEPENDENT * problem.x.norms] = np.inf
        gains = np.abs(correlations) ** 2 / outside
        criteria = gains if by_gain else np.abs(correlations) ** 2 / problem.x.norms * (gains > 0)
        feature, size = int(criteria.argmax()), len(chosen)
        if not gains[feature]:
            break
        if size == len(along):
            along = np.vstack([along, np.empty((size + 16, features), along.dtype)])
        length = math.sqrt(outside[feature])
        along[size] = (
            problem.x.gram(np.array([feature]))[0] - along[:size, feature].conj() @ along[:size]
        ) / length
        correlations -= along[size].conj() * (correlations[feature] / length)
        outside -= np.abs(along[size]) ** 2
        before, misfit = misfit, max(misfit - gains[feature], ROUNDING * problem.energy)
        chosen.append(feature)
        deviances = problem.likelihood.profile_deviance(
            np.array([before, misfit]), problem.degrees_of_freedom - size - 1
        )
        score += deviances[0] - deviances[1] - feature_penalty
        if score > best:
            best, best_size = score, len(chosen)
        elif score < best - feature_penalty:
            break
    return np.array(chosen[:best_size], int)
