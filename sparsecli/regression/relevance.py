"""Automatic relevance determination: each feature has a prior variance γ of its own, set by the evidence.

With a feature's sparsity s and quality q, its best variance is (q² − s)/s² if q² > s, and 0 otherwise.
Keeping it gains (r − 1 − ln r)/2 nats, where r = q²/s (Tipping and Faul, AISTATS 2003). `reweighted` reaches
a like answer by a sequence of Lassos (Wipf and Nagarajan, NeurIPS 2007).

With more features than rows, the plain evidence explains the noise away. So a kept feature costs ln p nats.
"""

import math
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.regression.greedy import forward_selection
from sparsecli.regression.lasso import weighted_lasso
from sparsecli.regression.posterior import CoefficientPosterior
from sparsecli.regression.problem import (
    MAX_ROUNDS,
    ROUNDING,
    RegressionFit,
    RegressionProblem,
    max_variances,
    squared_norm,
)

MAX_STEPS = 2000
# The variances have settled when none changes by this share.
TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class _State:
    """Tipping and Faul's factors of every feature, each with that feature itself left out of the model."""

    mean: Array
    noise: float
    sparsity: Array
    quality: Array
    """|q|²/s over the noise: the square of a feature's z-score."""
    covariance: Array
    regressions: Array
    """[kept, feature]: each feature's coefficients on the kept ones."""
    correlations: Array


def sequential(
    problem: RegressionProblem, penalty: float, start: RegressionFit | None = None
) -> RegressionFit:
    """From a greedy start: delete, add or swap one feature at a time, and update all variances in between."""
    kept = forward_selection(problem, by_gain=True) if start is None else start.kept
    limits = max_variances(problem)
    variances = limits[kept] if start is None else start.variances[kept]
    feature_penalty, visited = 2 * math.log(problem.x.features) / problem.parts, set()
    for _ in range(MAX_STEPS):
        state = _state(problem, kept, variances)
        quality = np.maximum(state.quality, 1)
        gains, best = (
            quality - 1 - np.log(quality) - feature_penalty,
            np.minimum((quality - 1) / state.sparsity, limits),
        )
        visited.add(frozenset(kept.tolist()))
        outsiders = gains.copy()
        outsiders[kept] = -np.inf
        if len(kept) and gains[kept].min() <= 0:
            kept = np.delete(kept, gains[kept].argmin())
        elif (
            outsiders.max() > 0
            and len(kept) < problem.degrees_of_freedom - 1
            and _is_new(visited, *kept, outsiders.argmax())
        ):
            kept = np.append(kept, outsiders.argmax())
        elif np.allclose(best[kept], variances, rtol=TOLERANCE, atol=0):
            leaving, entering = _best_swap(problem, state, kept)
            if leaving < 0 or not _is_new(visited, *np.delete(kept, leaving), entering):
                return RegressionFit.of(problem, kept, state.mean, variances)
            best[entering], kept = best[kept[leaving]], np.append(np.delete(kept, leaving), entering)
        variances = np.maximum(best[kept], 1e-3 / problem.x.norms[kept])
    return RegressionFit.of(problem, kept, _state(problem, kept, variances).mean, variances, converged=False)


def reweighted(
    problem: RegressionProblem, penalty: float, start: RegressionFit | None = None
) -> RegressionFit:
    """Wipf and Nagarajan's sequence of Lassos, whose weights are the roots of the sparsity factors."""
    strictness = 1 + 2 * math.log(problem.x.features) / problem.parts
    variances = np.zeros(problem.x.features)
    chosen = forward_selection(problem, by_gain=True) if start is None else start.kept
    variances[chosen] = max_variances(problem)[chosen]
    fit = RegressionFit(CoefficientPosterior(problem, variances).mean, variances)
    for _ in range(MAX_ROUNDS):
        kept = fit.kept
        state = _state(problem, kept, fit.variances[kept])
        weights = state.sparsity.copy()
        weights[kept] = 1 / (1 / weights[kept] + fit.variances[kept])
        before, fit = fit, weighted_lasso(problem, np.sqrt(strictness * state.noise * weights), fit)
        if np.allclose(fit.coefficients, before.coefficients, rtol=TOLERANCE / 10, atol=0):
            return fit
    return RegressionFit(fit.coefficients, fit.variances, converged=False)


def noise_variance(problem: RegressionProblem, fit: RegressionFit) -> float:
    """The dispersion, as a sparse fit's residual shows it."""
    misfit = max(squared_norm(problem.residual(fit.coefficients)), ROUNDING * problem.energy)
    return problem.likelihood.dispersion(misfit / max(problem.degrees_of_freedom - len(fit.kept), 1))


def _state(problem: RegressionProblem, kept: Array, variances: Array) -> _State:
    gram = problem.x.gram(kept)
    covariance = np.linalg.inv(gram[:, kept] + np.diag(1 / variances))
    mean, regressions = covariance @ problem.correlations[kept], covariance @ gram
    correlations = problem.correlations - (mean.conj() @ gram).conj()
    sparsity = problem.x.norms - np.einsum("kp,kp->p", gram.conj(), regressions).real
    sparsity[sparsity < 1e-9 * problem.x.norms] = np.inf
    squares, own = np.abs(correlations) ** 2, np.abs(covariance.diagonal())
    sparsity[kept], squares[kept] = np.maximum(1 / own - 1 / variances, 1e-12 / own), np.abs(mean / own) ** 2
    misfit = max(squared_norm(problem.y - problem.x.columns(kept) @ mean), ROUNDING * problem.energy)
    noise = problem.likelihood.dispersion(
        misfit / max(problem.degrees_of_freedom - len(kept) + np.sum(own / variances), 1)
    )
    return _State(mean, noise, sparsity, squares / sparsity / noise, covariance, regressions, correlations)


def _best_swap(problem: RegressionProblem, state: _State, kept: Array) -> tuple[int, int]:
    """A place in `kept`, and the feature that would do better there; or −1. Greed often takes a neighbour."""
    if not len(kept):
        return -1, -1
    own = np.abs(state.covariance.diagonal())[:, None]
    correlations = state.correlations + state.regressions.conj() * (state.mean[:, None] / own)
    qualities = (
        np.abs(correlations) ** 2 / (state.sparsity + np.abs(state.regressions) ** 2 / own) / state.noise
    )
    qualities[:, kept] = 0
    advantages = qualities.max(axis=1) - state.quality[kept]
    place = int(advantages.argmax())
    return (place, int(qualities[place].argmax())) if advantages[place] > 0 else (-1, -1)


def _is_new(visited: set[frozenset[int]], *features: int | np.intp) -> bool:
    return frozenset(map(int, features)) not in visited
