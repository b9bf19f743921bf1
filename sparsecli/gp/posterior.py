"""Gaussian process prediction, in the units of the modelled vector z.

With the covariance k between a future step and the past, the mean is kᵀC⁻¹z, and the variance is the prior's
less kᵀC⁻¹k (Rasmussen and Williams, Gaussian Processes for Machine Learning, 2006, section 2.2).
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparsecli.core.arrays import Floats, Integers
from sparsecli.gp.atoms import FIRST_SEASON
from sparsecli.gp.dense import variogram
from sparsecli.gp.evidence import EvidenceTerms, KernelEvidence, Observations
from sparsecli.kernels import extension
from sparsecli.kernels.toeplitz import correlate

# Steps of the horizon that are predicted in one product. It bounds the memory of a long horizon.
_STEPS_AT_ONCE = 64


class PosteriorMoments(NamedTuple):
    """What a fitted model says about the series and its horizon."""

    terms: EvidenceTerms
    mean: Floats
    """Of the next observations or, with differences, of their change from now."""
    variance: Floats
    paths: Floats
    """The mean [component, time]. Differences are summed up again, from zero at the first point."""


class SeriesPosterior:
    """A Gaussian process given its observations. Each quantity is computed when it is first asked for.

    `table` [atom, lag] reaches over the series and its horizon. `components` numbers each atom's.
    """

    def __init__(
        self, observations: Observations, table: Floats, weights: Floats, components: Integers
    ) -> None:
        self._observations, self._weights, self._components = observations, weights, components
        self._whole_table = table
        self._table = table[:, : observations.sampling.size + observations.future.shape[1]]
        self._component_count = max(FIRST_SEASON, max(components.tolist()) + 1)
        self._is_compiled = observations.sampling.differenced and observations.sampling.suits_kernels

    @cached_property
    def column(self) -> Floats:
        """The covariance over the lags of the series and its horizon."""
        return self._weights @ self._table

    @cached_property
    def evidence(self) -> KernelEvidence:
        """The evidence at these weights."""
        return KernelEvidence(self.column, self._observations)

    @cached_property
    def terms(self) -> EvidenceTerms:
        """What tells how the evidence would change with another atom or effect."""
        return self._compiled(0, 0).terms if self._is_compiled else self.evidence.terms()

    def moments(self) -> PosteriorMoments:
        """The prediction, and the components behind it."""
        if self._is_compiled:
            return self._compiled(self._observations.future.shape[1], self._component_count)
        return PosteriorMoments(self.terms, *self._prediction(), self._paths())

    def _compiled(self, horizon: int, path_count: int) -> PosteriorMoments:
        data, size = self._observations, self._observations.sampling.size
        model = self._whole_table, self._weights, self._components
        terms, moments = np.empty((5, size)), np.empty((2, horizon))
        paths, future = np.empty((path_count, size + horizon + 1)), data.future[:, :horizon].copy()
        given = data.vectors, data.sampling.gaps, future
        if not math.isfinite(extension.compiled.posterior(*model, *given, terms, moments, paths)):
            raise np.linalg.LinAlgError("the covariance is not positive definite")
        evidence = EvidenceTerms(terms[0], terms[1:3], terms[3], terms[4, :-1])
        return PosteriorMoments(evidence, moments[0], np.maximum(moments[1], 0), paths)

    def _prediction(self) -> tuple[Floats, Floats]:
        evidence, regressors = self.evidence, self._observations.future
        size, horizon = len(evidence.dual), regressors.shape[1]
        differenced = self._observations.sampling.differenced
        mean = evidence.coefficients @ regressors
        variance = variogram(self.column[:horizon])[1:] if differenced else np.full(horizon, self.column[0])
        by_lag = self.column.cumsum() if differenced else self.column
        lags_from_last = np.arange(size - 1, -1, -1)
        for start in range(0, horizon, _STEPS_AT_ONCE):
            steps = slice(start, min(start + _STEPS_AT_ONCE, horizon))
            cross = by_lag[np.arange(steps.start + 1, steps.stop + 1)[:, None] + lags_from_last]
            if differenced:
                cross -= by_lag[size - 1 :: -1]
            mean[steps] += cross @ evidence.dual
            variance[steps] -= evidence.precision.quadratic(cross)
            if len(regressors):
                unknown = evidence.coefficient_root @ regressors[:, steps] - evidence.explained @ cross.T
                variance[steps] += np.square(unknown).sum(axis=0)
        return mean, np.maximum(variance, 0)

    def _paths(self) -> Floats:
        members = self._components == np.arange(self._component_count)[:, None]
        columns, dual = (members * self._weights) @ self._table, self.evidence.dual
        two_sided = np.concatenate((columns[:, len(dual) - 1 : 0 : -1], columns), axis=1)
        means: Floats = correlate(dual[None, ::-1].copy(), two_sided, columns.shape[1])[0]
        if not self._observations.sampling.differenced:
            return means
        return np.concatenate((np.zeros((len(means), 1)), means.cumsum(axis=1)), axis=1)
