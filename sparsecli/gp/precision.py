"""What the evidence needs from a solver, and the choice between the two solvers."""

from typing import Protocol

import numpy as np

from sparsecli.core.arrays import Flags, Floats, Integers
from sparsecli.kernels.toeplitz import sums_directly

_NO_GAPS = np.zeros((0, 2), dtype=np.intp)


class Sampling:
    """Which points of a regular grid were observed. The first and the last always were.

    The modelled vector is the series on the whole grid, or its differences. A missing point is a column
    of a matrix H of effects with a flat prior, so the value that stands in for it is irrelevant.
    """

    def __init__(self, observed: Flags, differenced: bool) -> None:
        self.observed, self.differenced = observed, differenced
        self.size = len(observed) - differenced
        """The length of the modelled vector."""
        self.gaps: Integers = _NO_GAPS
        """Each column of H as a pair (i, j) that stands for eᵢ − eⱼ, where e₋₁ is zero."""
        if len(missing := (~observed).nonzero()[0]):
            pair = (missing - 1, missing) if differenced else (missing, np.full_like(missing, -1))
            self.gaps = np.array(pair).T.copy()
        self.prefers_dense = len(missing) > 32 and bool(
            np.greater(*solver_costs(len(observed), len(missing)))
        )
        """Whether so much is missing that a dense factor of the rest is the cheaper way."""
        self.suits_kernels = sums_directly(self.size) and not self.prefers_dense
        """Whether the compiled fit and posterior are the faster."""


def solver_costs(points: Floats | int, gaps: Floats | int) -> tuple[Floats, Floats]:
    """Rough nanoseconds for one evaluation of the evidence: on the Toeplitz path, and on the dense one."""
    points, gaps = np.asarray(points, dtype=float), np.asarray(gaps, dtype=float)
    observed = points - gaps
    return points * (0.3 * points + 25 * gaps + 0.15 * gaps**2), observed**2 * (15 + 0.03 * observed)


class StationaryPrecision(Protocol):
    """P = C⁻¹ − C⁻¹H(HᵀC⁻¹H)⁻¹HᵀC⁻¹, for a stationary covariance C and the gaps H."""

    log_det: float
    """log det C + log det HᵀC⁻¹H; infinite where C is not positive definite."""

    def apply(self, vectors: Floats) -> Floats:
        """P·x for each row x."""

    def quadratic(self, vectors: Floats) -> Floats:
        """xᵀP·x for each row x."""

    def lag_sums(self) -> Floats:
        """Σ P[i, j] over |i − j| = k, for each lag k. So tr(P·K) is their product with K's first column."""

    def bands(self) -> tuple[Floats, Floats]:
        """P[i, i] and P[i, i + 1]."""
