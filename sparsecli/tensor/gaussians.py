"""Independent Gaussian posteriors, one for each slice of a mode."""

import functools
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.kernels.symmetric import packed_moments, shifted_inverses
from sparsecli.tensor.cells import Cells


@dataclass(frozen=True, eq=False)
class FactorRows:
    """`mean` [slice, p] and `covariance` [slice, p, p], whose first axis is 1 where all slices share it."""

    mean: Array
    covariance: Array
    log_volume: Array
    """Twice the entropy, less that of unit variances: Σ ln|V| over slices."""

    @classmethod
    def exact(cls, mean: Array) -> "FactorRows":
        """A starting point, with zero variance."""
        return cls(mean, np.zeros((1, mean.shape[1], mean.shape[1]), mean.dtype), np.zeros(()))

    @classmethod
    def given(
        cls, gram: Array, target: Array, noise_precision: float, prior_precision: Array
    ) -> "FactorRows":
        """The posterior of each a, where y = zᵀa + noise, from `gram` = Σ E[z̄zᵀ] and `target` = Σ y·E[z̄]."""
        covariance, log_volume = shifted_inverses(gram, noise_precision, prior_precision)
        mean = noise_precision * (covariance @ target[..., None])[..., 0]
        return cls(mean, covariance, np.asarray(log_volume * len(target) / len(gram)))

    @functools.cached_property
    def second_moments(self) -> Array:
        """E[aaᴴ] of each slice."""
        return np.asarray(self.mean[:, :, None] * self.mean[:, None].conj() + self.covariance)

    @functools.cached_property
    def single_moments(self) -> Array:
        """The upper triangles of `second_moments`, in single precision."""
        return packed_moments(self.mean, self.covariance)

    @functools.cached_property
    def gram(self) -> Array:
        """Σ E[aaᴴ] over the slices."""
        return np.asarray(self.mean.T @ self.mean.conj() + len(self.mean) * self.covariance.mean(axis=0))

    @functools.cached_property
    def energy(self) -> Array:
        """Σ E|a|² of each column."""
        variances = np.einsum("ipp->p", self.covariance).real * (len(self.mean) / len(self.covariance))
        return np.asarray(np.vecdot(self.mean.T, self.mean.T).real + variances)

    def error_terms(self, gram: Array, target: Array) -> tuple[float, float]:
        """Added to Σ|y|², the first gives the squared error of these means, and both the expected one."""
        misfit = np.vdot(self.mean, (gram @ self.mean[..., None])[..., 0] - 2 * target).real
        traces = np.vecdot(*(part.reshape(len(part), -1) for part in (gram, self.covariance))).real
        return float(misfit), float(traces.mean() * len(self.mean))

    def divergence(self, prior_precision: Array) -> float:
        """The Kullback-Leibler divergence of real rows from N(0, 1/prior_precision)."""
        per_column = prior_precision * self.energy - len(self.mean) * (1 + np.log(prior_precision))
        return float(per_column.sum() - self.log_volume) / 2

    def take(self, columns: Array) -> "FactorRows":
        """Some columns. The entropy is out of date until the next update."""
        return FactorRows(self.mean[:, columns], self.covariance[:, columns[:, None], columns], np.zeros(()))

    def scaled(self, factors: Array) -> "FactorRows":
        """Each column times its factor."""
        log_volume = self.log_volume + 2 * len(self.mean) * np.log(np.abs(factors)).sum()
        return FactorRows(
            self.mean * factors, self.covariance * np.outer(factors, factors.conj()), log_volume
        )

    def mapped(self, matrix: Array, *, after: int = 1) -> "FactorRows":
        """Each row as an array [..., len(matrix), after], with `matrix` applied along its middle axis."""

        def apply(array: Array) -> Array:
            if after == 1:
                return (array.reshape(-1, len(matrix)) @ matrix).reshape(array.shape)
            return np.asarray(matrix.T @ array.reshape(-1, len(matrix), after)).reshape(array.shape)

        log_volume = self.log_volume + 2 * self.mean.size / len(matrix) * np.linalg.slogdet(matrix)[1]
        return FactorRows(apply(self.mean), apply(apply(self.covariance).mT), log_volume)

    def like_the_rest(self, unseen: Array) -> "FactorRows":
        """Some slices get the mean and the covariance of the others."""
        if not unseen.any():
            return self
        mean = self.mean.copy()
        mean[unseen] = centre = mean[~unseen].mean(axis=0)
        covariance = np.broadcast_to(self.covariance, (len(mean), *self.covariance.shape[1:])).copy()
        covariance[unseen] = self.second_moments[~unseen].mean(axis=0)
        # Few slices say little of their covariance, so part of the prior's width stays.
        covariance[unseen] -= (1 - 1 / np.count_nonzero(~unseen)) * np.outer(centre, centre.conj())
        return FactorRows(mean, covariance, self.log_volume)


def with_unseen_like_the_rest(modes: list[FactorRows], cells: Cells) -> list[FactorRows]:
    """The prior puts a slice without data at zero. The other slices of its mode are a better guess."""
    return [rows.like_the_rest(cells.counts(mode) == 0) for mode, rows in enumerate(modes)]
