"""The marginal likelihood (the evidence) of a stationary Gaussian process with gaps and regressors.

    −log p(z) = (zᵀC⁻¹z + log det C)/2 + constant,   C = Σ αᵢKᵢ

Its derivative in a weight αᵢ is (sᵢ − qᵢ)/2, with sᵢ = tr(C⁻¹Kᵢ) and qᵢ = zᵀC⁻¹KᵢC⁻¹z. A kernel with q < s
explains less than it costs, and its weight falls to zero (Rasmussen and Williams, Gaussian Processes for
Machine Learning, 2006, section 5.4).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.gp.dense import DensePrecision
from sparsecli.gp.precision import Sampling, StationaryPrecision
from sparsecli.gp.toeplitz import ToeplitzPrecision, lowered_bands
from sparsecli.kernels.toeplitz import lag_sums


@dataclass(frozen=True, eq=False)
class Observations:
    """The modelled vector z and its regressors X, as the rows [z, X₁, X₂, ...].

    Each regressor is scaled so that its coefficient has the prior N(0, 1).
    """

    vectors: Floats
    sampling: Sampling
    future: Floats
    """[regressor, step] over the horizon. For a model of differences, the changes since the last point."""


class EvidenceTerms(NamedTuple):
    """The parts of a `KernelEvidence` that score a candidate atom or effect."""

    dual: Floats
    lags: Floats
    """`data_lags` and `trace_lags`, as two rows."""
    diagonal: Floats
    """The precision's diagonal."""
    beside: Floats
    """The diagonal next to it."""


class KernelEvidence:
    """z ~ N(0, C + XXᵀ) with C given by its first column.

    `objective` is ½(zᵀβ + log det), the negative log evidence up to a constant, where β is the precision
    times z. Its derivative along a stationary kernel K is ½·K's column·(`trace_lags` − `data_lags`).
    """

    def __init__(self, column: Floats, observations: Observations) -> None:
        vectors, sampling = observations.vectors, observations.sampling
        solver = DensePrecision if sampling.prefers_dense else ToeplitzPrecision
        self.precision: StationaryPrecision = solver(column[: sampling.size], sampling)
        solved = self.precision.apply(vectors)
        log_det = self.precision.log_det
        self.dual: Floats = solved[0]
        """β."""
        self.explained: Floats = solved[1:]
        """Rows E such that the regressors lower the precision by EᵀE."""
        self.coefficients: Floats = np.zeros(0)
        """The posterior mean of each regressor's coefficient."""
        self.coefficient_root: Floats = np.zeros((0, 0))
        """R such that the coefficients' posterior covariance is RᵀR."""
        if regressor_count := len(vectors) - 1:
            factor = np.linalg.cholesky(vectors[1:] @ solved[1:].T + np.eye(regressor_count))
            log_det += 2 * np.log(factor.diagonal()).sum()
            self.coefficient_root = np.linalg.inv(factor).astype(float)
            self.explained = self.coefficient_root @ solved[1:]
            scores = self.explained @ vectors[0]
            self.coefficients = scores @ self.coefficient_root
            self.dual = self.dual - scores @ self.explained
        self.objective = 0.5 * float(vectors[0] @ self.dual + log_det)

    @cached_property
    def data_lags(self) -> Floats:
        """The lag sums of ββᵀ: their product with a kernel's column is q = βᵀKβ."""
        return lag_sums(self.dual[None])

    @cached_property
    def trace_lags(self) -> Floats:
        """The lag sums of the precision: their product with a kernel's column is s = tr(C⁻¹K)."""
        return self.precision.lag_sums() - lag_sums(self.explained)

    def terms(self) -> EvidenceTerms:
        """What scores a candidate."""
        bands = lowered_bands(*self.precision.bands(), self.explained)
        return EvidenceTerms(self.dual, np.array([self.data_lags, self.trace_lags]), *bands)
