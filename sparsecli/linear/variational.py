"""Variational inference by the double loop, for an image u with y = Xu + noise and the frame prior.

It fits N(mean, Σ), and lowers this bound on −log p(y), in which z holds the moments of BΣBᴴ:

    (‖y − X·mean‖² + tr XΣXᴴ)/2σ² + m·log σ + Σ potential((ssᵀ + z)/scale²) + n·log scale − log|Σ|/2

for m measurements and n unknowns. The outer loop renews Σ, and with it the noise and the scale. The inner one
is the MAP problem with ssᵀ + z in place of ssᵀ, solved by reweighted least squares. The method is that of
Seeger and Nickisch (SIAM J. Imaging Sciences 4, 2011). As in `posterior`, a complex number counts as two.
"""

import functools
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.kernels.parts import from_parts, to_parts
from sparsecli.linear.frame_potentials import FramePotentials
from sparsecli.linear.operators import Operator
from sparsecli.linear.posterior import (
    CovarianceEstimator,
    PosteriorPrecision,
    SampledCovariance,
    real_size,
    squares,
)
from sparsecli.linear.reweighting import VARIANCE_FLOOR

# Each solve starts from the last answer, and need not finish for the bound to fall.
REWEIGHTINGS, STEPS = 3, 10
# The loop ends once the bound falls by less than this many nats for each unknown.
MAX_ITERATIONS, TOLERANCE = 20, 0.005
# The variances are smoothed over neighbours, so few draws do. More of them, or more steps, changed no score.
SAMPLES, SAMPLE_STEPS = 3, 15


@dataclass(frozen=True, eq=False)
class SparseModel:
    """`noise` is the standard deviation of each real number in `data`, or a first guess of it."""

    operator: Operator
    data: Array
    measurements: int
    """The real numbers in `data` that were measured. Any others are zero."""
    diagonal: Array | float
    """About that of XᴴX, to precondition with."""
    potentials: FramePotentials
    noise: float

    def precision(self, weights: Array) -> PosteriorPrecision:
        """XᴴX + BᴴWB."""
        inverse = 1 / (self.diagonal + self.potentials.pixel_weights(weights))
        scaled = _parts_scaled if self.potentials.is_complex else np.multiply
        transform, diagonal = self.potentials.diagonalised(weights)
        return PosteriorPrecision(
            self.operator, self.data, transform, diagonal, functools.partial(scaled, inverse)
        )


@dataclass(frozen=True, eq=False)
class Inference:
    """The Gaussian, and what was learned with it. Σ is the sum of the outer products of `deviations`."""

    mean: Array
    deviations: list[Array]
    noise: float
    scale: float
    bounds: Array
    """At each outer iteration, for each unknown, and up to a constant."""
    converged: bool


def double_loop(
    model: SparseModel,
    start: Array,
    *,
    seed: int | tuple[int, ...] = 0,
    estimator: CovarianceEstimator | None = None,
    learn_noise: bool = True,
    max_iterations: int = MAX_ITERATIONS,
    tolerance: float = TOLERANCE,
) -> Inference:
    """From the estimate `start`. Without an `estimator` the covariance comes from draws.

    They give no determinant, so its change is the integral of tr(A⁻¹·dA), by the trapezoid rule.
    """
    estimator = estimator or SampledCovariance(SAMPLES, SAMPLE_STEPS, seed)
    potentials, target, unknowns = model.potentials, model.operator.adjoint(model.data), real_size(start)
    mean, noise, scale = start, model.noise, 1.0
    moments = potentials.moments(mean)
    weights = noise**2 * potentials.weights(moments + potentials.floor(moments, VARIANCE_FLOOR), scale)
    bounds: list[float] = []
    log_determinant, earlier = 0.0, None
    while True:
        covariance = estimator(model.precision(weights))
        unit_moments = np.asarray(sum(map(potentials.moments, covariance.deviations)))
        fitted = sum(_energy(model.operator.forward(deviation)) for deviation in covariance.deviations)
        if covariance.log_determinant is not None:
            log_determinant = covariance.log_determinant
        elif earlier is not None:
            log_determinant += _determinant_change(*earlier, weights, unit_moments)
        earlier, variance = (weights, unit_moments), noise**2
        smoothing = variance * unit_moments
        for _ in range(REWEIGHTINGS):
            precision = model.precision(noise**2 * potentials.weights(moments + smoothing, scale))
            mean = precision.solve(target, start=mean, steps=STEPS, tolerance=0).estimate
            moments = potentials.moments(mean)
        misfit, expected = (
            _energy(model.data - model.operator.forward(mean)) + variance * fitted,
            moments + smoothing,
        )
        if learn_noise:
            noise = (misfit / model.measurements) ** 0.5
        scale *= (float(np.vdot(potentials.weights(expected, scale), expected)) / unknowns) ** 0.5
        data_term = misfit / (2 * noise**2) + model.measurements * np.log(noise)
        entropy = (unknowns * np.log(variance) - log_determinant) / 2
        bounds.append((data_term + potentials.value(expected, scale) - entropy) / unknowns + np.log(scale))
        converged = len(bounds) > 1 and bounds[-2] - bounds[-1] < tolerance
        if converged or len(bounds) == max_iterations:
            deviations = [variance**0.5 * deviation for deviation in covariance.deviations]
            return Inference(mean, deviations, noise, scale, np.array(bounds), converged)
        weights = noise**2 * potentials.weights(expected, scale)


def _determinant_change(weights: Array, moments: Array, new_weights: Array, new_moments: Array) -> float:
    return float(np.vdot(new_weights - weights, moments + new_moments)) / 2


def _energy(values: Array) -> float:
    return float(squares(values).sum(dtype=float))


def _parts_scaled(factors: Array, image: Array) -> Array:
    return from_parts(factors * to_parts(image))
