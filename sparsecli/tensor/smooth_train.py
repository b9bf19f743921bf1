"""A tensor train for pictures: y[i, j, c] = Σ u[i, r]·g[j, r, s]·w[s, c], smooth along i and along j."""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter

from sparsecli.core.arrays import Array
from sparsecli.kernels.symmetric import pack, unpack
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.fibres import Fibres
from sparsecli.tensor.model import Factors
from sparsecli.tensor.noise import NoisePrecision
from sparsecli.tensor.train import orthogonal_train

# A rank index is gone when it explains less than this many noise variances, over all observed values.
NEGLIGIBLE = 1.0
_ONE_COLOUR = np.ones((1, 1))


class SmoothTrain:
    """w is fixed at the colours' principal axes. A grey picture has two modes, and no w."""

    def __init__(self, cells: Cells, ranks: tuple[int, ...], *, noise: NoisePrecision, prune: bool) -> None:
        self._shape = cells.shape
        self.observe(cells)
        self.noise, self.elbo, self._prune = noise, -math.inf, prune
        fill = _smooth_fill(self._values, self._mask)
        pixels = fill.reshape(-1, fill.shape[2])
        self._colours = np.linalg.eigh(pixels.T @ pixels)[1].T[::-1][: (*ranks, 1)[1]]
        unfolded = (fill @ self._colours.T).reshape(len(fill), -1)
        basis = np.linalg.eigh(unfolded @ unfolded.T)[1][:, ::-1][:, : ranks[0]]
        self._down = Fibres.exact(basis[..., None])
        self._across = Fibres.exact((basis.T @ unfolded).reshape(ranks[0], fill.shape[1], -1).swapaxes(0, 1))

    @property
    def ranks(self) -> tuple[int, ...]:
        return self._across.mean.shape[1 : len(self._shape)]

    def observe(self, cells: Cells) -> None:
        picture = np.atleast_3d(cells.dense())
        self._mask, self._values = (~np.isnan(picture)).astype(float), np.nan_to_num(picture)
        self._count, self._energy = cells.count, cells.energy

    def sweep(self, *, warming: bool = False) -> None:
        noise, (height, width, channels), rank = self.noise.precision, self._mask.shape, self.ranks[0]
        mask, values = self._mask.reshape(height, -1), self._values.reshape(height, -1)
        mean, moments = _mixed(self._across, self._colours)
        gram, target = unpack(mask @ moments, rank), values @ mean
        self._down = self._down.updated(noise * gram[:, None], noise * target[:, None], _ONE_COLOUR)
        mean, moments = _mixed(self._down, _ONE_COLOUR)
        gram, target = mask.T @ moments, values.T @ mean
        shape = (width, channels, rank)
        self._across = self._across.updated(
            unpack(noise * gram, rank).reshape(*shape, rank), noise * target.reshape(shape), self._colours
        )
        mean, moments = _mixed(self._across, self._colours)
        square = np.einsum("ip,ip->p", gram, moments) @ pack(2 - np.eye(rank)[None])[0]
        error = self._energy - 2 * np.vdot(target, mean) + square
        self.noise = self.noise.updated(self._count, error, warming=warming)
        self.elbo = (
            self.noise.log_likelihood(self._count, error) - self._down.divergence - self._across.divergence
        )
        strength = np.mean(self._down.mean[..., 0] ** 2, axis=0) * np.mean(mean**2, axis=0)
        kept = (strength * noise * self._count > NEGLIGIBLE) | (strength == strength.max())
        if self._prune and not kept.all():
            self._down, self._across = self._down.take(kept), self._across.take(kept)

    def smaller(self) -> Iterator[Self]:
        return iter(())

    def completed_by(self, cells: Cells) -> Self:
        return self  # Smoothness has already filled an unseen row or column from its neighbours.

    def predict(self, index: Array | None = None) -> tuple[Array, Array]:
        down, down_variance = self._down.mean[..., 0], self._down.variance[..., 0]
        across = (self._across.mean @ self._colours).swapaxes(0, 1).reshape(self.ranks[0], -1)
        across_variance = (self._across.variance @ self._colours**2).swapaxes(0, 1).reshape(across.shape)
        variance = (down**2 + down_variance) @ across_variance + down_variance @ across**2
        where = ... if index is None else tuple(index)
        return (down @ across).reshape(self._shape)[where], variance.reshape(self._shape)[where]

    def factors(self, scale: float) -> Factors:
        cores = [
            self._down.mean.transpose(2, 0, 1),
            self._across.mean.swapaxes(0, 1),
            self._colours[..., None],
        ]
        if len(self._shape) == 2:
            cores = [cores[0], cores[1] * self._colours.item()]
        return orthogonal_train(cores, scale)


def _mixed(fibres: Fibres, colours: Array) -> tuple[Array, Array]:
    """For each position and channel: the mean of t = fibres·colours, and the upper triangle of E[ttᵀ]."""
    rank = fibres.mean.shape[1]
    mean, variance = (
        part.mT.reshape(-1, rank) for part in (fibres.mean @ colours, fibres.variance @ colours**2)
    )
    row, column = np.triu_indices(rank)
    moments = mean[:, row] * mean[:, column]
    moments[:, row == column] += variance
    return mean, moments


def _smooth_fill(values: Array, mask: Array) -> Array:
    """Local means of the observed values, from as near as there are any."""
    fill = np.full_like(values, values.sum() / mask.sum())
    for width in (16.0, 4.0, 1.0):
        total, weight = (gaussian_filter(part, (width, width, 0)) for part in (values, mask))
        fill = (total + 0.01 * fill) / (weight + 0.01)
    return np.where(mask > 0, values, fill)
