"""The Gaussian that stands in for a sparse posterior, and two ways to find its covariance.

Draws come from solving a perturbed system (Papandreou and Yuille, NeurIPS 2010).
A complex number counts as two real ones throughout: the noise is that of each, and a variance their sum.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.linear.conjugate_gradients import LinearMap, LinearSolution, conjugate_gradients
from sparsecli.linear.operators import Operator

# Where conjugate gradients stop. They find the largest variances last, so an early stop lacks those.
STEPS, TOLERANCE = 150, 1e-2


@dataclass(frozen=True, eq=False)
class PosteriorPrecision:
    """A = XᴴX + BᴴWB. Under noise of variance σ² the posterior's covariance is σ²A⁻¹."""

    operator: Operator
    data: Array
    """The measurements, or anything of their shape and type."""
    transform: Operator
    weights: Array
    """The diagonal of W, which broadcasts over the coefficients."""
    precondition: LinearMap = np.copy

    def __call__(self, values: Array) -> Array:
        fit = self.operator.adjoint(self.operator.forward(values))
        return np.asarray(fit + self.transform.adjoint(self.weights * self.transform.forward(values)))

    def solve(
        self, target: Array, *, steps: int = STEPS, tolerance: float = TOLERANCE, start: Array | None = None
    ) -> LinearSolution:
        """A⁻¹·target."""
        return conjugate_gradients(
            self, target, steps=steps, start=start, precondition=self.precondition, tolerance=tolerance
        )

    def draws(self, random: np.random.Generator) -> Iterator[Array]:
        """Endless draws from N(0, A⁻¹): A⁻¹(Xᴴe₁ + Bᴴ√W·e₂) for white noise e."""
        while True:
            yield self.solve(self.perturbation(random)).estimate

    def perturbation(self, random: np.random.Generator) -> Array:
        """A draw from N(0, A)."""
        target = self.operator.adjoint(_white(random, self.data))
        noise = _white(random, self.transform.forward(target))
        target += self.transform.adjoint(np.sqrt(self.weights) * noise)
        return target


@dataclass(frozen=True, eq=False)
class Covariance:
    """A⁻¹, as the sum of the outer products of `deviations`."""

    deviations: list[Array]
    log_determinant: float | None = None
    """log|A|, if the estimator finds it."""


CovarianceEstimator = Callable[[PosteriorPrecision], Covariance]


def exact_covariance(precision: PosteriorPrecision) -> Covariance:
    """From the dense matrix. Memory grows with the square of the unknowns, and time with the cube."""
    from scipy.linalg import solve_triangular

    like = precision.operator.adjoint(precision.data)

    def shaped(reals: Array) -> Array:
        return np.ascontiguousarray(reals, like.real.dtype).view(like.dtype).reshape(like.shape)

    identity = np.eye(real_size(like))
    columns = [np.asarray(precision(shaped(unit)), like.dtype).ravel() for unit in identity]
    lower = np.linalg.cholesky(np.array(columns).view(like.real.dtype).astype(np.float64))
    rows = solve_triangular(lower, identity, lower=True)
    return Covariance(list(map(shaped, rows)), 2 * float(np.log(lower.diagonal()).sum()))


class SampledCovariance:
    """From draws. Every call perturbs with the same noise and starts from the last draws, so few steps do."""

    def __init__(self, samples: int, steps: int, seed: int | tuple[int, ...] = 0) -> None:
        self._steps, self._seed = steps, seed
        self._draws: list[Array | None] = [None] * samples

    def __call__(self, precision: PosteriorPrecision) -> Covariance:
        random = np.random.default_rng(self._seed)
        draws = [
            precision.solve(precision.perturbation(random), steps=self._steps, start=start).estimate
            for start in self._draws
        ]
        self._draws = list(draws)
        return Covariance([draw * len(draws) ** -0.5 for draw in draws])


def real_size(values: Array) -> int:
    """How many real numbers an array holds."""
    return values.size * (2 if np.iscomplexobj(values) else 1)


def squares(values: Array) -> Array:
    """|values|²."""
    return np.asarray(np.square(np.abs(values)))


def _white(random: np.random.Generator, like: Array) -> Array:
    reals = random.standard_normal(real_size(like), np.result_type(like.real, np.float32))
    return (reals.view(like.dtype) if np.iscomplexobj(like) else reals).reshape(like.shape)
