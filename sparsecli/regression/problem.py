"""The least-squares problem that every method solves, and its answer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.likelihoods import LinearLikelihood
from sparsecli.regression.design import DesignMatrix

# Residuals under this share of the target's energy are rounding.
ROUNDING = 1e-14
# An outer loop that has not settled after so many rounds says so.
MAX_ROUNDS = 100
# No prior is wider than this many times a feature's standard error, squared. Beyond, rounding would decide.
MAX_VARIANCE = 1e11


@dataclass(frozen=True, eq=False)
class RegressionProblem:
    """y = xβ + noise, with any intercept already taken out of both."""

    x: DesignMatrix
    y: Array
    groups: Array
    """Each feature's group, numbered from 0."""
    degrees_of_freedom: int
    """The rows, less one for an intercept."""
    likelihood: LinearLikelihood
    """That of the model, of which this problem may be one step."""

    def residual(self, coefficients: Array) -> Array:
        """y − xβ."""
        return np.asarray(self.y - self.x.apply(coefficients))

    @cached_property
    def correlations(self) -> Array:
        """xᴴy."""
        return self.x.correlate(self.y)

    @cached_property
    def energy(self) -> float:
        """‖y‖², and never quite zero."""
        return squared_norm(self.y) or 1e-100

    @property
    def parts(self) -> int:
        """Real numbers in a value."""
        return 2 if self.x.dtype.kind == "c" else 1

    @cached_property
    def spectrum(self) -> "Spectrum":
        """Of all features."""
        return Spectrum.of(self.x.columns(slice(None)))


@dataclass(frozen=True, eq=False)
class Spectrum:
    """xᴴx = Σ values·vvᴴ over the rows vᴴ of `directions`, without the eigenvalues that are zero."""

    values: Array
    directions: Array

    @classmethod
    def of(cls, x: Array) -> "Spectrum":
        """Through the smaller Gram matrix, so that the cost is linear in the longer side."""
        wide = x.shape[1] > len(x)
        values, vectors = np.linalg.eigh(x @ x.T.conj() if wide else x.T.conj() @ x)
        kept = values > 10 * ROUNDING * values.max(initial=0)
        values, rows = values[kept], vectors[:, kept].T.conj()
        return cls(values, (rows / np.sqrt(values)[:, None]) @ x if wide else rows)


@dataclass(frozen=True, eq=False)
class RegressionFit:
    """Every method's coefficients are, or nearly are, the posterior mean under some Gaussian prior."""

    coefficients: Array
    variances: Array
    """That prior's variance for each feature, over the noise's. It is 0 for a dropped feature."""
    converged: bool = True

    @classmethod
    def of(
        cls,
        problem: RegressionProblem,
        kept: Array,
        coefficients: Array,
        variances: Array,
        converged: bool = True,
    ) -> "RegressionFit":
        """From the values of the kept features alone."""
        fit = cls(np.zeros(problem.x.features, problem.x.dtype), np.zeros(problem.x.features), converged)
        fit.coefficients[kept], fit.variances[kept] = coefficients, variances
        return fit

    @property
    def kept(self) -> Array:
        """The features that have an effect."""
        return np.flatnonzero(self.variances)


def squared_norm(values: Array) -> float:
    """Σ|value|²."""
    return float(np.vdot(values, values).real)


def max_variances(problem: RegressionProblem) -> Array:
    """The prior variances that stand for a flat prior."""
    return np.minimum(MAX_VARIANCE / problem.x.norms, problem.likelihood.max_effect_variance)
