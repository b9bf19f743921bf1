"""The Gaussian that stands in for a sparse posterior, and two ways to find its variances.

Draws come from solving a perturbed system (Papandreou and Yuille, NeurIPS 2010).
A complex number counts as two real ones throughout: the noise is that of each, and a variance their sum.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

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

    def draws(
        self, random: np.random.Generator, *, steps: int = STEPS, tolerance: float = TOLERANCE
    ) -> Iterator[Array]:
        """Endless draws from N(0, A⁻¹): A⁻¹(Xᴴe₁ + Bᴴ√W·e₂) for white noise e."""
        while True:
            target = self.operator.adjoint(_white(random, self.data))
            noise = _white(random, self.transform.forward(target))
            target += self.transform.adjoint(np.sqrt(self.weights) * noise)
            yield self.solve(target, steps=steps, tolerance=tolerance).estimate


@dataclass(frozen=True)
class Variances:
    """What the double loop needs of A⁻¹."""

    unknowns: Array
    """diag(A⁻¹)."""
    coefficients: Array
    """diag(BA⁻¹Bᴴ)."""
    fitted: float
    """tr(XA⁻¹Xᴴ): the number of real parameters that the data determine."""
    log_determinant: float = np.nan
    """log|A|, if the estimator finds it."""


class VarianceEstimator(Protocol):
    """Exact for small problems, sampled for large ones."""

    def __call__(self, precision: PosteriorPrecision, /) -> Variances:
        """The variances under unit noise."""


def exact_variances(precision: PosteriorPrecision) -> Variances:
    """From the dense matrix. Memory grows with the square of the unknowns, and time with the cube."""
    from scipy.linalg import solve_triangular

    like = precision.operator.adjoint(precision.data)

    def shaped(reals: Array) -> Array:
        return np.ascontiguousarray(reals, like.real.dtype).view(like.dtype).reshape(like.shape)

    identity = np.eye(real_size(like))
    columns = [np.asarray(precision(shaped(unit)), like.dtype).ravel() for unit in identity]
    lower = np.linalg.cholesky(np.array(columns).view(like.real.dtype).astype(np.float64))
    # A⁻¹ is the sum of rᵀr over the rows r of the factor's inverse.
    sums = _sums_of_squares(precision, map(shaped, solve_triangular(lower, identity, lower=True)))
    return Variances(*sums, log_determinant=2 * float(np.log(lower.diagonal()).sum()))


@dataclass(frozen=True)
class SampledVariances:
    """Means over draws, each with a relative error of about √(2/samples). Every call draws the same noise."""

    samples: int = 16
    steps: int = 300
    tolerance: float = 1e-3
    seed: int = 0

    def __call__(self, precision: PosteriorPrecision) -> Variances:
        draws = precision.draws(np.random.default_rng(self.seed), steps=self.steps, tolerance=self.tolerance)
        scaled = (next(draws) * self.samples**-0.5 for _ in range(self.samples))
        return Variances(*_sums_of_squares(precision, scaled))


def real_size(values: Array) -> int:
    """How many real numbers an array holds."""
    return values.size * (2 if np.iscomplexobj(values) else 1)


def squares(values: Array) -> Array:
    """|values|²."""
    return np.asarray(np.square(np.abs(values)))


def _sums_of_squares(precision: PosteriorPrecision, vectors: Iterator[Array]) -> tuple[Array, Array, float]:
    totals: list[Array] = []
    for vector in vectors:
        fitted = squares(precision.operator.forward(vector)).sum()
        parts = [squares(vector), squares(precision.transform.forward(vector)), fitted]
        totals = [total + part for total, part in zip(totals, parts, strict=True)] if totals else parts
    return totals[0], totals[1], float(totals[2])


def _white(random: np.random.Generator, like: Array) -> Array:
    reals = random.standard_normal(real_size(like), np.result_type(like.real, np.float32))
    return (reals.view(like.dtype) if np.iscomplexobj(like) else reals).reshape(like.shape)
