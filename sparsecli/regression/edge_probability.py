"""How likely each edge is to be real, by the two-groups model (Efron, Statistical Science 23, 2008).

Every pair of variables gets a z-score for its partial correlation, given their other neighbours. Without an
edge that is standard normal, and with one it is shifted. The share of pairs at each shift is learned from all
of them, and Bayes' rule does the rest.
"""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.regression.precision import DETERMINED

# A smaller shift could not be told from none, so weaker edges count as absent.
SHIFTS = np.array([0.0, *np.arange(1.5, 9)])
BINS, ROUNDS = 180, 300
# As if so many pairs had been seen without an edge, and as many with one. It steadies small graphs.
PRIOR_PAIRS = 1.0


def edge_probabilities(x: Array, ends: Array) -> Array:
    """For the edges [edge, 2] among the standardised variables x."""
    scores = np.minimum(_z_scores(x, ends), SHIFTS[-1])
    counts, limits = np.histogram(scores[~np.eye(len(scores), dtype=bool)], BINS, (0, SHIFTS[-1]))
    densities = _densities((limits[1:] + limits[:-1]) / 2)
    prior = PRIOR_PAIRS * np.where(SHIFTS > 0, 1 / (len(SHIFTS) - 1), 1)
    shares = prior / prior.sum()
    for _ in range(ROUNDS):
        expected = prior + shares * (counts / 2 / (densities @ shares) @ densities)
        shares = expected / expected.sum()
    joint = _densities((scores + scores.T)[tuple(ends.T)] / 2) * shares
    return np.asarray(1 - joint[:, 0] / joint.sum(axis=1))


def _densities(scores: Array) -> Array:
    """[score, shift], for a shift of either sign, up to a factor."""
    return np.asarray(
        np.exp(-((scores[:, None] - SHIFTS) ** 2) / 2) + np.exp(-((scores[:, None] + SHIFTS) ** 2) / 2)
    )


def _z_scores(x: Array, ends: Array) -> Array:
    """[variable, other], from the regression of the variable on its neighbours and the other."""
    rows, variables = x.shape
    correlations = x.T @ x / rows + DETERMINED * np.eye(variables)
    linked = np.zeros((variables, variables), bool)
    linked[tuple(ends.T)] = True
    scores = np.empty((variables, variables))
    for variable, row in enumerate(linked | linked.T):
        neighbours = np.flatnonzero(row)
        inverse = np.linalg.inv(correlations[np.ix_(neighbours, neighbours)])
        regressions = inverse @ correlations[neighbours]
        covariances = correlations[variable] - correlations[variable, neighbours] @ regressions
        variances = correlations.diagonal() - np.sum(correlations[neighbours] * regressions, axis=0)
        squares = covariances**2 / (covariances[variable] * np.maximum(variances, DETERMINED))
        explained = regressions[:, variable] ** 2 / inverse.diagonal()
        squares[neighbours] = explained / (explained + covariances[variable])
        # Fisher's transformation of the partial correlation.
        degrees_of_freedom = np.maximum(rows - 3 - len(neighbours) + row, 1)
        scores[variable] = np.arctanh(np.sqrt(np.clip(squares, 0, 1 - 1e-12))) * np.sqrt(degrees_of_freedom)
    return scores
