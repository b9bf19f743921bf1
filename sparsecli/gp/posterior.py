"""Predictions, components and the spectrum of one fitted series, in the units of its modelled vector."""

from functools import cached_property

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from sparsecli.gp.arrays import Floats
from sparsecli.gp.dense import variogram
from sparsecli.gp.evidence import Evidence, Observations

_BAND_EDGES = np.geomspace(1 / 8192, 0.5, 257)
SPECTRUM_FREQUENCIES = np.sqrt(_BAND_EDGES[1:] * _BAND_EDGES[:-1])
_STEPS_AT_ONCE = 128


class Posterior:
    """A Gaussian process given its observations. `table` must reach over the series and the horizon."""

    def __init__(self, observations: Observations, table: Floats, weights: Floats) -> None:
        self.observations = observations
        self._size = observations.sampling.size
        self._differenced = observations.sampling.differenced
        self._table, self._weights = table, weights
        self._column = weights @ table

    @cached_property
    def evidence(self) -> Evidence:
        """The evidence at these weights, as a stack of one."""
        return Evidence(self._column[None], [self.observations])

    def predict(self, regressors: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of each next observation, given the regressors [regressor, step] there.

        For a model of differences both the answer and the regressors are changes since the last point.
        """
        evidence, horizon = self.evidence, regressors.shape[1]
        column = self._column[: self._size + horizon]
        variance = variogram(column[:horizon])[1:] if self._differenced else np.full(horizon, column[0])
        mean = evidence.coefficients[0] @ regressors
        reach = np.cumsum(column) if self._differenced else column
        ages = np.arange(self._size, 0, -1)
        for start in range(0, horizon, _STEPS_AT_ONCE):
            steps = np.arange(start, min(horizon, start + _STEPS_AT_ONCE))
            cross = reach[steps[:, None] + ages]
            if self._differenced:
                cross -= reach[ages - 1]
            mean[steps] += cross @ evidence.dual[0]
            variance[steps] -= np.einsum("ht,ht->h", cross, evidence.precision.apply(cross[None])[0])
            if len(regressors):
                unknown = (
                    evidence.coefficient_root[0] @ regressors[:, steps] - evidence.explained[0] @ cross.T
                )
                variance[steps] += np.square(unknown).sum(axis=0)
        return mean, np.maximum(variance, 0)

    def components(self, names: tuple[str, ...], horizon: int) -> dict[str, Floats]:
        """The posterior mean of the atoms of each name, over the series and the horizon.

        For a model of differences they are summed up again, from zero at the first point.
        """
        distinct = list(dict.fromkeys(names))
        size, length = self._size, self._size + horizon
        members = np.array([[name == other for other in names] for name in distinct])
        columns = (members * self._weights) @ self._table[:, :length]
        two_sided = np.concatenate((columns[:, size - 1 : 0 : -1], columns), axis=1)
        fft_length = next_fast_len(two_sided.shape[1], real=True)
        product = rfft(two_sided, fft_length) * rfft(self.evidence.dual[0], fft_length)
        means = irfft(product, fft_length)[:, size - 1 : size - 1 + length]
        if self._differenced:
            means = np.concatenate((np.zeros((len(means), 1)), np.cumsum(means, axis=1)), axis=1)
        return dict(zip(distinct, means, strict=True))

    def spectrum(self) -> Floats:
        """The series' spectral density at the resolution of its length, averaged around each frequency."""
        size = self._size
        fft_length = 8 * next_fast_len(size, real=True)
        # Parzen's window keeps the density positive, and leaks little from the peaks.
        share = np.arange(size) / size
        tapered = self._column[:size] * (2 * (1 - share) ** 3 - np.maximum(1 - 2 * share, 0) ** 3)
        density = np.maximum(2 * rfft(tapered, fft_length).real[1:] - tapered[0], 0)
        frequencies = np.arange(1, len(density) + 1) / fft_length
        if self._differenced:
            density /= np.square(2 * np.sin(np.pi * frequencies))
        # Summing down from the top keeps a trend's huge power out of the other bands' rounding.
        above = np.interp(_BAND_EDGES, frequencies, np.cumsum(density[::-1])[::-1]) / fft_length
        bands: Floats = (above[:-1] - above[1:]) / (_BAND_EDGES[1:] - _BAND_EDGES[:-1])
        bands[_BAND_EDGES[:-1] < 1 / size] = np.nan
        return bands
