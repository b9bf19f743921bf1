"""Gaussian process prediction, in the units of the modelled vector z.

With the covariance k between a future step and the past, the mean is kᵀC⁻¹z, and the variance is the prior's
less kᵀC⁻¹k (Rasmussen and Williams, Gaussian Processes for Machine Learning, 2006, section 2.2).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from sparsecli.core.arrays import Floats, Integers
from sparsecli.gp.atoms import FIRST_SEASON
from sparsecli.gp.dense import variogram
from sparsecli.gp.evidence import KernelEvidence, Observations
from sparsecli.gp.stacking import stack_padded
from sparsecli.gp.toeplitz import CACHED_POINTS


class PosteriorStack:
    """Gaussian processes given their observations. Each quantity is computed for all, when one first asks.

    `tables` [series, atom, lag] reach over each series and its horizon. `components` numbers each atom's.
    """

    def __init__(
        self, series: Sequence[Observations], tables: Floats, weights: Floats, components: Integers
    ) -> None:
        self.series = series
        self._tables, self._weights, self._components = tables, weights, components
        self._differenced = series[0].sampling.differenced
        self._sizes = np.array([observations.sampling.size for observations in series])

    @cached_property
    def columns(self) -> Floats:
        """Each series' covariance over lags."""
        return (self._weights[:, None] @ self._tables)[:, 0]

    @cached_property
    def evidence(self) -> KernelEvidence:
        """The evidence at these weights."""
        return KernelEvidence(self.columns, self.series)

    @cached_property
    def prediction(self) -> tuple[Floats, Floats]:
        """The mean and variance [series, step] of the next observations, or of their change from now."""
        evidence, columns = self.evidence, self.columns
        regressors = stack_padded([observations.future for observations in self.series])
        (count, length), horizon = evidence.dual.shape, regressors.shape[-1]
        mean = (evidence.coefficients[:, None] @ regressors)[:, 0]
        variance = (
            variogram(columns[:, :horizon])[:, 1:]
            if self._differenced
            else np.repeat(columns[:, :1], horizon, axis=1)
        )

        # Entry i of a row of `ahead` is the covariance at lag n + horizon − 1 − i, so each step's
        # covariance with the past is one slice of it.
        lags = np.clip(
            self._sizes[:, None] + (horizon - 1) - np.arange(length + horizon), 0, columns.shape[1] - 1
        )
        ahead = np.take_along_axis(np.cumsum(columns, axis=1) if self._differenced else columns, lags, axis=1)
        slices = np.lib.stride_tricks.sliding_window_view(ahead, length, axis=1)
        inside = (np.arange(length) < self._sizes[:, None])[:, None]
        stride = max(1, CACHED_POINTS // (count * length))
        for start in range(0, horizon, stride):
            steps = slice(start, start + stride)
            cross = slices[:, horizon - 1 :: -1][:, steps]
            cross = (cross - slices[:, horizon:] if self._differenced else cross) * inside
            mean[:, steps] += (cross @ evidence.dual[..., None])[..., 0]
            unknown = evidence.coefficient_root @ regressors[
                ..., steps
            ] - evidence.explained @ cross.swapaxes(1, 2)
            variance[:, steps] += np.square(unknown).sum(axis=1) - evidence.precision.quadratic(cross)
        return mean, np.maximum(variance, 0)

    @cached_property
    def paths(self) -> Floats:
        """The posterior mean [series, component, time] over each series and its horizon.

        For a model of differences they are summed up again, from zero at the first point.
        """
        members = (
            self._components[:, None] == np.arange(max(FIRST_SEASON, self._components.max() + 1))[:, None]
        )
        columns = (members * self._weights[:, None]) @ self._tables
        dual = self.evidence.dual
        size, length = dual.shape[1], columns.shape[-1]
        two_sided = np.concatenate((columns[..., size - 1 : 0 : -1], columns), axis=-1)
        fft_length = next_fast_len(two_sided.shape[-1], real=True)
        product = rfft(two_sided, fft_length) * rfft(dual, fft_length)[:, None]
        means: Floats = irfft(product, fft_length)[..., size - 1 : size - 1 + length]
        return np.cumsum(np.pad(means, ((0, 0), (0, 0), (1, 0))), axis=-1) if self._differenced else means


@dataclass(frozen=True, eq=False)
class SeriesPosterior:
    """One series of a stack, without the stack's padding."""

    stack: PosteriorStack
    row: int = 0

    @property
    def _observations(self) -> Observations:
        return self.stack.series[self.row]

    def _own(self, array: Floats, extra: int = 0) -> Floats:
        return array[self.row, ..., : self._observations.sampling.size + extra]

    @property
    def column(self) -> Floats:
        """The covariance over lags."""
        return self._own(self.stack.columns)

    @property
    def dual(self) -> Floats:
        """The precision times the modelled vector."""
        return self._own(self.stack.evidence.dual)

    @property
    def lag_sums(self) -> Floats:
        """The rows `KernelEvidence.data_lags` and `KernelEvidence.trace_lags`."""
        return np.array([self._own(self.stack.evidence.data_lags), self._own(self.stack.evidence.trace_lags)])

    @property
    def bands(self) -> tuple[Floats, Floats]:
        """The precision's diagonal, and the one beside it."""
        diagonal, beside = self.stack.evidence.bands
        return self._own(diagonal), self._own(beside, -1)

    @property
    def coefficients(self) -> Floats:
        """The posterior mean of each regressor's coefficient."""
        return self.stack.evidence.coefficients[self.row, : len(self._observations.future)]

    @property
    def prediction(self) -> tuple[Floats, Floats]:
        """See `PosteriorStack.prediction`."""
        mean, variance = self.stack.prediction
        horizon = self._observations.future.shape[1]
        return mean[self.row, :horizon], variance[self.row, :horizon]

    @property
    def paths(self) -> Floats:
        """See `PosteriorStack.paths`."""
        observations = self._observations
        return self._own(self.stack.paths, observations.future.shape[1] + observations.sampling.differenced)
