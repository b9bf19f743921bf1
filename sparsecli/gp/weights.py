"""Type-II maximum a posteriori fit of the kernel weights α. It minimises

    −log p(z | α) + Σ (ln αᵢ − meanᵢ)² / 2·width²

by BFGS in ln α, started from Whittle's approximation of the Fisher information (Whittle, 1953).
"""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.fft import rfft

from sparsecli.core.arrays import Array, Floats
from sparsecli.gp.atoms import Atoms
from sparsecli.gp.evidence import KernelEvidence, Observations
from sparsecli.gp.posterior import SeriesPosterior
from sparsecli.kernels import extension
from sparsecli.kernels.toeplitz import correlation_length

# Stop when a Newton step promises less than this many nats, in all or per point. Tighter changes no forecast.
TOLERANCE = 0.05
TOLERANCE_PER_POINT = 1e-4
MAX_EVALUATIONS = 100
# The first steps are long, so the curvature is computed anew for them; after that BFGS refines it.
FRESH_CURVATURES = 4
# The longest move of one log weight in one step.
MAX_STEP = 2.0


@dataclass(frozen=True, eq=False)
class KernelFit:
    """The log weights that minimise the negative log evidence plus the priors' penalty, and that minimum."""

    log_weights: Floats
    objective: float
    converged: bool
    posterior: SeriesPosterior
    move: Floats
    """The log weights less their priors' means."""


def fit_weights(observations: Observations, atoms: Atoms, start: Floats | None = None) -> KernelFit:
    """Fit the weights of these atoms, from the log weights `start` or else from the priors' means."""
    sampling = observations.sampling
    prior_mean = atoms.prior_mean_for(observations.vectors[0])
    position = (prior_mean if start is None else start).copy()
    tolerance = max(TOLERANCE, TOLERANCE_PER_POINT * sampling.size)
    minimiser = _minimise_compiled if sampling.suits_kernels else minimise
    objective, converged = minimiser(observations, atoms, prior_mean, position, tolerance)
    posterior = SeriesPosterior(observations, atoms.table, np.exp(position), atoms.components)
    return KernelFit(position, objective, converged, posterior, position - prior_mean)


def minimise(
    observations: Observations, atoms: Atoms, prior_mean: Floats, position: Floats, tolerance: float
) -> tuple[float, bool]:
    """Move the log weights `position` by quasi-Newton steps. Give the objective, and whether it converged."""
    size = observations.sampling.size
    objective, gradient = _evaluate(observations, atoms, prior_mean, position)
    if not np.isfinite(objective):
        return objective, False
    hessian, reach = _whittle_curvature(atoms, size, position), MAX_STEP
    for evaluation in range(MAX_EVALUATIONS):
        step: Floats = -np.linalg.solve(hessian, gradient).astype(float)
        if -0.5 * step @ gradient <= tolerance or reach <= 1e-3:
            return objective, True
        longest = np.abs(step).max()
        step *= min(1, reach / longest)
        trial_objective, trial_gradient = _evaluate(observations, atoms, prior_mean, position + step)
        change = trial_gradient - gradient
        if trial_objective < objective:
            position += step
            objective, gradient, reach = trial_objective, trial_gradient, min(2 * reach, MAX_STEP)
        else:
            reach = min(reach, longest) / 3
        if evaluation < FRESH_CURVATURES:
            hessian = _whittle_curvature(atoms, size, position)
        if np.isfinite(trial_objective):
            hessian = _bfgs_update(hessian, step, change)
    return objective, False


def _minimise_compiled(
    observations: Observations, atoms: Atoms, prior_mean: Floats, position: Floats, tolerance: float
) -> tuple[float, bool]:
    sampling, converged = observations.sampling, np.zeros(1, np.int64)
    problem = atoms.table, _periodograms(atoms, sampling.size), observations.vectors, sampling.gaps
    prior = prior_mean, atoms.prior_width**-2
    limits = tolerance, MAX_EVALUATIONS, FRESH_CURVATURES, MAX_STEP
    return extension.compiled.fit_weights(*problem, *prior, *limits, position, converged), bool(converged[0])


def _evaluate(
    observations: Observations, atoms: Atoms, prior_mean: Floats, log_weights: Floats
) -> tuple[float, Floats]:
    """The objective, and its gradient ½α(s − q) plus the prior's."""
    weights, table = np.exp(log_weights), atoms.table[:, : observations.sampling.size]
    evidence = KernelEvidence(weights @ table, observations)
    slopes = table @ (evidence.trace_lags - evidence.data_lags)
    offsets = log_weights - prior_mean
    prior_gradient = offsets / atoms.prior_width**2
    return evidence.objective + 0.5 * float(offsets @ prior_gradient), 0.5 * weights * slopes + prior_gradient


@functools.lru_cache(maxsize=64)
def _periodograms(atoms: Atoms, size: int) -> Array:
    """Each atom's expected periodogram. Single precision will do for a curvature."""
    taper = 2 - 2 * np.arange(size) / size
    taper[0] = 1
    tapered = (atoms.table[:, :size] * taper).astype(np.float32)
    spectra: Array = np.maximum(rfft(tapered, correlation_length(size)).real, 0)
    return spectra


def _whittle_curvature(atoms: Atoms, size: int, log_weights: Floats) -> Floats:
    """Whittle's approximation of the Fisher information, plus the prior's."""
    shares = _periodograms(atoms, size) * np.exp(log_weights, dtype=np.float32)[:, None]
    shares /= shares.sum(axis=0) + np.finfo(np.float32).tiny
    result: Floats = shares @ shares.T * (0.5 * size / shares.shape[1]) + np.diag(atoms.prior_width**-2)
    return result


def _bfgs_update(hessian: Floats, step: Floats, change: Floats) -> Floats:
    """The BFGS update with Powell's damping, which keeps the matrix positive definite."""
    predicted = hessian @ step
    expected = step @ predicted
    trust = 0.8 * expected / max(expected - step @ change, 0.8 * expected)
    change = trust * change + (1 - trust) * predicted
    updated = hessian + np.outer(change, change) / (step @ change) - np.outer(predicted, predicted) / expected
    # Without noise the objective is linear in the overall scale, and the curvature would sink to zero.
    result: Floats = updated + (1e-3 + 1e-9 * updated.max()) * np.eye(len(step))
    return result
