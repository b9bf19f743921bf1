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
    total_variance: Floats
    """Of their running sum, which starts after a lead."""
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

    def moments(self, lead: int = 0) -> PosteriorMoments:
        """The prediction, and the components behind it."""
        if self._is_compiled:
            return self._compiled(self._observations.future.shape[1], self._component_count, lead)
        return PosteriorMoments(self.terms, *self._prediction(lead), self._paths())

    def covariance(self) -> Floats:
        """The whole matrix [step, step] of which `moments` gives the diagonal."""
        future = self._observations.future
        steps = np.arange(future.shape[1])
        lags, cross = np.abs(steps[:, None] - steps), self._cross_covariance(steps)
        prior = self.column[lags]
        if self._observations.sampling.differenced:
            prior = prior.cumsum(axis=0).cumsum(axis=1)
        unknown = self._unknown_effects(cross, future)
        result: Floats = prior - self.evidence.precision.apply(cross) @ cross.T + unknown.T @ unknown
        return result

    def _compiled(self, horizon: int, path_count: int, lead: int = 0) -> PosteriorMoments:
        data, size = self._observations, self._observations.sampling.size
        model = self._whole_table, self._weights, self._components
        terms, moments = np.empty((5, size)), np.empty((3, horizon))
        paths, future = np.empty((path_count, size + horizon + 1)), data.future[:, :horizon].copy()
        given = data.vectors, data.sampling.gaps, future, lead
        if not math.isfinite(extension.compiled.posterior(*model, *given, terms, moments, paths)):
            raise np.linalg.LinAlgError("the covariance is not positive definite")
        evidence, variances = (
            EvidenceTerms(terms[0], terms[1:3], terms[3], terms[4, :-1]),
            np.maximum(moments[1:], 0),
        )
        return PosteriorMoments(evidence, moments[0], variances[0], variances[1], paths)

    def _cross_covariance(self, steps: Integers) -> Floats:
        """Between these future steps and the past, without the regressors."""
        size = self._observations.sampling.size
        lags = steps[:, None] + np.arange(size, 0, -1)
        if not self._observations.sampling.differenced:
            return np.take(self.column, lags)
        summed = self.column.cumsum()
        cross: Floats = summed[lags] - summed[size - 1 :: -1]
        return cross

    def _unknown_effects(self, cross: Floats, future: Floats) -> Floats:
        """U such that the coefficients' uncertainty adds UᵀU to the covariance."""
        unknown: Floats = self.evidence.coefficient_root @ future - self.evidence.explained @ cross.T
        return unknown

    def _prediction(self, lead: int) -> tuple[Floats, Floats, Floats]:
        evidence, future = self.evidence, self._observations.future
        horizon = future.shape[1]
        mean, variances = evidence.coefficients @ future, self._prior_variances(horizon, lead)
        is_summed = np.arange(horizon) >= lead
        summed_future, summed_cross = (future * is_summed).cumsum(axis=1), np.zeros((1, 1))
        for start in range(0, horizon, _STEPS_AT_ONCE):
            steps = np.arange(start, min(start + _STEPS_AT_ONCE, horizon))
            cross = self._cross_covariance(steps)
            summed_cross = summed_cross[-1] + (cross * is_summed[steps, None]).cumsum(axis=0)
            mean[steps] += cross @ evidence.dual
            for row, (past, regressors) in enumerate(((cross, future), (summed_cross, summed_future))):
                unknown = np.square(self._unknown_effects(past, regressors[:, steps])).sum(axis=0)
                variances[row, steps] += unknown - evidence.precision.quadratic(past)
        return mean, np.maximum(variances[0], 0), np.maximum(variances[1], 0)

    def _prior_variances(self, horizon: int, lead: int) -> Floats:
        """Of each step, and of the running sum."""
        variances, count = np.zeros((2, horizon)), horizon - lead
        if not self._observations.sampling.differenced:
            variances[0], variances[1, lead:] = self.column[0], variogram(self.column[:count])[1:]
            return variances
        # With the variogram v, steps i and j have the covariance (vᵢ + vⱼ − vᵢ₋ⱼ)/2.
        variances[0] = by_step = variogram(self.column[:horizon])[1:]
        earlier = np.append(0, (by_step[lead:] - by_step[:count]).cumsum()[:-1])
        variances[1, lead:] = (np.arange(1, count + 1) * by_step[lead:] + earlier).cumsum()
        return variances

    def _paths(self) -> Floats:
        members = self._components == np.arange(self._component_count)[:, None]
        columns, dual = (members * self._weights) @ self._table, self.evidence.dual
        two_sided = np.concatenate((columns[:, len(dual) - 1 : 0 : -1], columns), axis=1)
        means: Floats = correlate(dual[None, ::-1].copy(), two_sided, columns.shape[1])[0]
        if not self._observations.sampling.differenced:
            return means
        return np.concatenate((np.zeros((len(means), 1)), means.cumsum(axis=1)), axis=1)
