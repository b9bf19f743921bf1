"""Sparse precision matrices of standardised variables, whose sample correlations are S."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from sparsecli.core.arrays import Array
from sparsecli.linear.admm import RELAXATION
from sparsecli.linear.conjugate_gradients import conjugate_gradients
from sparsecli.regression.problem import MAX_ROUNDS

# ADMM's penalty changes by a factor of 2 whenever one residual is this many times the other.
IMBALANCE = 5.0
NEWTON_TOLERANCE = 1e-4
# A variable that the others explain but for this share of its variance is computed from them. A refit adds
# as much to the diagonal of S, which keeps its precision finite.
DETERMINED = 1e-6


class GraphicalLasso:
    """Minimises tr SΘ − ln|Θ| + penalty·Σ|Θᵢⱼ| over i ≠ j by ADMM, each time from where it last stopped."""

    def __init__(self, correlations: Array) -> None:
        self._correlations = correlations
        self.precision, self._multiplier = np.eye(len(correlations)), np.zeros_like(correlations)
        self._weight = 1.0

    def solve(self, penalty: float, tolerance: float, max_steps: int) -> bool:
        """Returns whether both residuals fell below `tolerance`, relative to Θ."""
        thresholds = penalty * (1 - np.eye(len(self.precision)))
        for _ in range(max_steps):
            weight, before = self._weight, self.precision
            values, vectors = np.linalg.eigh(weight * before - self._multiplier - self._correlations)
            smooth = (vectors * (values + np.sqrt(values**2 + 4 * weight)) / (2 * weight)) @ vectors.T
            pushed = self._multiplier + weight * (
                RELAXATION * (smooth + smooth.T) / 2 + (1 - RELAXATION) * before
            )
            self._multiplier = np.clip(pushed, -thresholds, thresholds)
            self.precision = (pushed - self._multiplier) / weight
            primal, dual = (
                np.linalg.norm(smooth - self.precision),
                weight * np.linalg.norm(self.precision - before),
            )
            primal, dual = primal / np.linalg.norm(smooth), dual / np.sqrt(len(before))
            if max(primal, dual) < tolerance:
                return True
            self._weight *= 2 if primal > IMBALANCE * dual else 0.5 if dual > IMBALANCE * primal else 1
        return False


@dataclass(frozen=True, eq=False)
class Refit:
    """The precision of highest likelihood on a given graph."""

    precision: Array
    covariance: Array
    misfit: float
    """tr SΘ − ln|Θ|."""
    converged: bool = False

    def deviances(self, rows: int) -> Array:
        """Wald's statistic of each edge, as the geometric mean of its two bounds."""
        theirs, ours = (
            np.outer(m.diagonal(), m.diagonal()) + m**2 for m in (self.covariance, self.precision)
        )
        return np.asarray(rows * self.precision**2 * np.sqrt(theirs / ours))


def refit(correlations: Array, edges: Array, start: Array | None = None) -> Refit:
    """Newton's method, with conjugate gradients on the entries that the graph allows."""
    identity = np.eye(len(edges))
    free, loaded = edges | (identity > 0), correlations + DETERMINED * identity
    state = (None if start is None else _evaluated(loaded, start * free)) or _evaluated(loaded, identity)
    for _ in range(MAX_ROUNDS):
        assert state is not None
        slope = free * (state.covariance - loaded)
        step = _newton_step(state.covariance, free, slope)
        decrement = float(np.vdot(slope, step))
        for length in 0.5 ** np.arange(30):
            if (
                moved := _evaluated(loaded, state.precision + length * step)
            ) and moved.misfit <= state.misfit:
                state = moved
                break
        if decrement < NEWTON_TOLERANCE:
            return Refit(state.precision, state.covariance, state.misfit, converged=True)
    assert state is not None
    return state


def _newton_step(covariance: Array, free: Array, slope: Array) -> Array:
    inverse = 1 / (np.outer(covariance.diagonal(), covariance.diagonal()) + covariance**2)
    inverse[np.diag_indices_from(inverse)] *= 2
    step = conjugate_gradients(
        lambda change: free * (covariance @ change @ covariance),
        slope,
        steps=MAX_ROUNDS,
        precondition=inverse.__mul__,
        tolerance=0.05,
    ).estimate
    return np.asarray((step + step.T) / 2)


def _evaluated(correlations: Array, precision: Array) -> Refit | None:
    """None unless the precision is positive definite."""
    root, failed = lapack.dpotrf(precision)
    if failed:
        return None
    upper = lapack.dpotri(root)[0]
    misfit = np.vdot(correlations, precision) - 2 * np.log(root.diagonal()).sum()
    return Refit(precision, upper + np.triu(upper, 1).T, float(misfit))
