"""The marginal likelihood (the evidence) of a stationary Gaussian process with gaps and regressors.

    −log p(z) = (zᵀC⁻¹z + log det C)/2 + constant,   C = Σ αᵢKᵢ

Its derivative in a weight αᵢ is (sᵢ − qᵢ)/2, with sᵢ = tr(C⁻¹Kᵢ) and qᵢ = zᵀC⁻¹KᵢC⁻¹z. A kernel with q < s
explains less than it costs, and its weight falls to zero (Rasmussen and Williams, Gaussian Processes for
Machine Learning, 2006, section 5.4).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.fft import rfft

from sparsecli.core.arrays import Floats
from sparsecli.gp.dense import DensePrecision
from sparsecli.gp.precision import Sampling, StationaryPrecision
from sparsecli.gp.stacking import stack_padded
from sparsecli.gp.toeplitz import ToeplitzPrecision, correlation_length, lag_sums_of_power, power


@dataclass(frozen=True, eq=False)
class Observations:
    """The modelled vector z and its regressors X, as the rows [z, X₁, X₂, ...].

    Each regressor is scaled so that its coefficient has the prior N(0, 1).
    """

    vectors: Floats
    sampling: Sampling
    future: Floats
    """[regressor, step] over the horizon. For a model of differences, the changes since the last point."""


class KernelEvidence:
    """z ~ N(0, C + XXᵀ) for a stack of series, each C given by its first column.

    `objective` is ½(zᵀβ + log det), the negative log evidence up to a constant, where β is the precision
    times z. Its derivative along a stationary kernel K is ½·K's column·(`trace_lags` − `data_lags`).
    """

    def __init__(
        self, columns: Floats, series: Sequence[Observations], vectors: Floats | None = None
    ) -> None:
        if vectors is None:
            vectors = stack_padded([observations.vectors for observations in series])
        self._length = vectors.shape[-1]
        columns = columns[:, : self._length]
        samplings = [observations.sampling for observations in series]
        self.precision: StationaryPrecision
        if len(series) == 1 and samplings[0].prefers_dense:
            self.precision = DensePrecision(columns[0], samplings[0])
        else:
            self.precision = ToeplitzPrecision(columns, samplings)

        solved = self.precision.apply(vectors)
        log_det = self.precision.log_det
        self.dual: Floats = solved[:, 0]
        """β."""
        self.explained: Floats = solved[:, 1:]
        """Rows E such that the regressors lower the precision by EᵀE."""
        self.coefficients: Floats = np.zeros((len(series), 0))
        self.coefficient_root: Floats = np.zeros((len(series), 0, 0))
        """R such that the coefficients' posterior covariance is RᵀR."""
        if regressor_count := vectors.shape[1] - 1:
            gram = vectors[:, 1:] @ solved[:, 1:].swapaxes(1, 2) + np.eye(regressor_count)
            factor = np.linalg.cholesky(gram)
            log_det = log_det + 2 * np.log(np.diagonal(factor, axis1=1, axis2=2)).sum(axis=1)
            self.coefficient_root = np.linalg.inv(factor).astype(float)
            self.explained = self.coefficient_root @ solved[:, 1:]
            scores = np.einsum("brt,bt->br", self.explained, vectors[:, 0])
            self.coefficients = np.einsum("br,brs->bs", scores, self.coefficient_root)
            self.dual = self.dual - np.einsum("br,brt->bt", scores, self.explained)
        self.objective: Floats = 0.5 * (np.einsum("bt,bt->b", vectors[:, 0], self.dual) + log_det)

    @cached_property
    def data_lags(self) -> Floats:
        """The lag sums of ββᵀ: their product with a kernel's column is q = βᵀKβ."""
        return self._lag_sums(self.dual[:, None])

    @cached_property
    def trace_lags(self) -> Floats:
        """The lag sums of the precision: their product with a kernel's column is s = tr(C⁻¹K)."""
        sums = self.precision.lag_sums()
        return sums - self._lag_sums(self.explained) if self.explained.size else sums

    @cached_property
    def bands(self) -> tuple[Floats, Floats]:
        """The precision's diagonal, and the one beside it."""
        diagonal, beside = self.precision.bands()
        explained = self.explained
        return diagonal - np.square(explained).sum(axis=1), beside - (
            explained[..., :-1] * explained[..., 1:]
        ).sum(axis=1)

    def _lag_sums(self, vectors: Floats) -> Floats:
        spectra = rfft(vectors, correlation_length(self._length))
        return lag_sums_of_power(power(spectra), self._length)
