"""Variational inference by the double loop, for y = Xu + noise and any super-Gaussian prior on s = Bu.

It fits N(mean, Σ), and lowers this bound on −log p(y), in which z = diag(BΣBᴴ):

    (‖y − X·mean‖² + tr XΣXᴴ)/2σ² + m·log σ + Σ potential((‖s‖² + z)/scale²) + rank·log scale − log|Σ|/2

The outer loop renews Σ. The inner one is the MAP problem with ‖s‖² + z in place of ‖s‖², solved by ADMM.
The method is that of Seeger and Nickisch (SIAM J. Imaging Sciences 4, 2011).
As in `posterior`, a complex number counts as two real ones.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress
from sparsecli.linear.admm import RELAXATION, Schedule, admm
from sparsecli.linear.conjugate_gradients import LinearMap
from sparsecli.linear.least_squares import LinearisedStep, Misfit
from sparsecli.linear.operators import Operator, Scaled, operator_norm
from sparsecli.linear.penalties import Penalty
from sparsecli.linear.posterior import PosteriorPrecision, VarianceEstimator, real_size, squares
from sparsecli.priors import Prior

# More inner iterations save outer ones, which cost more. Neither solve has to finish for the bound to fall.
INNER_ITERATIONS, INNER_TOLERANCE = 60, 1e-4
# ADMM's penalty follows the prior's typical weight, inside these limits. Beyond them it crawls.
PENALTY_RANGE = (1e-3, 1.0)


@dataclass(frozen=True, eq=False)
class SparseModel:
    """The data, and the prior Π t(s/scale). Together X and B must leave no direction of u free."""

    operator: Operator
    data: Array
    transform: Operator
    prior: Prior
    noise: float = 1.0
    scale: float = 1.0
    group_axes: tuple[int, ...] = ()
    """The axes of s along which coefficients share one variance."""
    preconditioner: Callable[[Array], LinearMap] | None = None
    """From the weights W, an approximate inverse of XᴴX + BᴴWB."""

    def precision(self, weights: Array) -> PosteriorPrecision:
        """XᴴX + BᴴWB."""
        precondition = self.preconditioner(weights) if self.preconditioner else np.copy
        return PosteriorPrecision(self.operator, self.data, self.transform, weights, precondition)

    def weights(self, coefficients: Array, variances: Array) -> Array:
        """The W of the quadratic bound that touches the prior at ‖s‖² + z."""
        return (self.noise / self.scale) ** 2 * self.prior.precision(*self._groups(coefficients, variances))

    def objective(self, mean: Array, variances: Array) -> float:
        """What the inner loop minimises."""
        potentials = self.prior.potential(*self._groups(self.transform.forward(mean), variances))
        return self.misfit(mean) / (2 * self.noise**2) + float(potentials.sum())

    def misfit(self, mean: Array) -> float:
        """‖y − X·mean‖²."""
        return float(squares(self.data - self.operator.forward(mean)).sum())

    def _groups(self, coefficients: Array, variances: Array) -> tuple[Array, int]:
        norms = (squares(coefficients) + variances).sum(axis=self.group_axes, keepdims=True)
        return norms / self.scale**2, real_size(coefficients) // norms.size


@dataclass(frozen=True)
class Inference:
    """The Gaussian's moments, and what was learned with it."""

    mean: Array
    variance: Array
    noise: float
    scale: float
    bounds: Array
    """At each outer iteration, up to a constant. NaN unless the estimator finds a determinant."""
    converged: bool


def double_loop(
    model: SparseModel,
    estimator: VarianceEstimator,
    *,
    learn_noise: bool = False,
    learn_scale: bool = False,
    max_iterations: int = 50,
    tolerance: float = 1e-3,
    progress: Progress = no_progress,
) -> Inference:
    """Iterate until the mean, the variances, the noise and the scale all change by less than `tolerance`."""
    target = model.operator.adjoint(model.data)
    mean, variance = np.zeros_like(target), np.zeros(target.shape)
    norms = operator_norm(model.operator, target), operator_norm(model.transform, target)
    coefficients = model.transform.forward(mean)
    # However many coefficients there are, the prior's normaliser grows as the scale to the rank of B.
    rank = min(real_size(mean), real_size(coefficients))
    weights = model.weights(coefficients, np.full_like(coefficients.real, model.scale**2))
    bounds, converged = [], False
    for iteration in range(max_iterations):
        before: tuple[Any, ...] = mean, variance, model.noise, model.scale
        precision = model.precision(weights)
        solution = precision.solve(target, start=mean, tolerance=INNER_TOLERANCE)
        mean = solution.estimate
        found, noise = estimator(precision), model.noise
        variance, smoothing = noise**2 * found.unknowns, noise**2 * found.coefficients
        if learn_noise:
            expected_misfit = model.misfit(mean) + noise**2 * found.fitted
            model = dataclasses.replace(model, noise=(expected_misfit / real_size(model.data)) ** 0.5)
        if learn_scale:
            coefficients = model.transform.forward(mean)
            energy = (model.weights(coefficients, smoothing) * (squares(coefficients) + smoothing)).sum()
            model = dataclasses.replace(model, scale=model.scale / model.noise * float(energy / rank) ** 0.5)
        bounds.append(
            model.objective(mean, smoothing)
            + found.fitted * (noise / model.noise) ** 2 / 2
            + real_size(model.data) * np.log(model.noise)
            + rank * np.log(model.scale)
            + found.log_determinant / 2
            - real_size(mean) * np.log(noise)
        )
        progress(iteration + 1, max_iterations)
        after: tuple[Any, ...] = mean, variance, model.noise, model.scale
        pairs = zip(before, after, strict=True)
        converged = solution.converged and all(
            np.linalg.norm(new - old) <= tolerance * np.linalg.norm(new) for old, new in pairs
        )
        if converged or iteration + 1 == max_iterations:
            break
        inner = _inner_loop(model, mean, smoothing, norms)
        weights = model.weights(model.transform.forward(inner), smoothing)
    return Inference(mean, variance, model.noise, model.scale, np.array(bounds), converged)


def _inner_loop(model: SparseModel, start: Array, smoothing: Array, norms: tuple[float, float]) -> Array:
    """ADMM, on operators scaled to a norm of 1. It is no descent method, so `start` stays if it is better."""
    data_norm, transform_norm = norms

    def weights(coefficients: Array) -> Array:
        return (transform_norm / data_norm) ** 2 * model.weights(transform_norm * coefficients, smoothing)

    transform = Scaled(model.transform, 1 / transform_norm)
    penalty = float(np.clip(np.median(weights(transform.forward(start))), *PENALTY_RANGE))
    misfit = Misfit(Scaled(model.operator, 1 / data_norm), model.data / data_norm)
    schedule = Schedule(penalty, INNER_ITERATIONS, INNER_TOLERANCE)
    terms = Penalty(transform, [_Reweighted(weights)]), misfit
    estimate = admm(terms, LinearisedStep(), start=start, schedule=schedule).estimate
    return min(start, estimate, key=lambda mean: model.objective(mean, smoothing))


class _Reweighted:
    """The shrinkage of Σ w·|s|²/2, with w a function of the latest coefficients."""

    bands = slice(None)

    def __init__(self, weights: Callable[[Array], Array]) -> None:
        self._weights = weights
        self._share = np.empty(0)

    def reweight(self, scaled: Array, penalty: float) -> None:
        weights = self._weights(scaled / penalty)
        self._share = RELAXATION * weights / (weights + penalty)

    def remove(self, scaled: Array, penalty: float) -> None:
        scaled *= self._share
