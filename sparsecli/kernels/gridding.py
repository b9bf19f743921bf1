"""Separable interpolation from a periodic complex64 grid to any points, and its adjoint."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array, Integers
from sparsecli.kernels import extension

# The rows and columns that a point reaches. gridding.c is compiled for it.
WIDTH = 6


@dataclass(frozen=True)
class Interpolation:
    """sample[m] = Σ weights[m, 0, i]·weights[m, 1, j]·grid[corners[m, 0] + i, corners[m, 1] + j]."""

    corners: Integers
    weights: Array
    shape: tuple[int, ...]

    def forward(self, grid: Array) -> Array:
        if extension.compiled is None:
            return np.asarray(self._matrix @ grid.ravel())
        samples = np.empty(len(self.corners), np.complex64)
        extension.compiled.interpolate(self.corners, self.weights, grid, samples)
        return samples

    def adjoint(self, samples: Array, onto: Array | None = None) -> Array:
        """It is added to the grid `onto`, if there is one."""
        grid = np.zeros(self.shape, np.complex64) if onto is None else onto
        if extension.compiled is None:
            grid += (self._matrix.T @ samples).reshape(self.shape)
        else:
            extension.compiled.spread(self.corners, self.weights, samples, grid)
        return grid

    @functools.cached_property
    def _matrix(self) -> Any:
        from scipy.sparse import csr_array

        reached = (self.corners[..., None] + np.arange(WIDTH)) % np.array(self.shape)[:, None]
        cells = reached[:, 0, :, None] * self.shape[1] + reached[:, 1, None]
        products = (self.weights[:, 0, :, None] * self.weights[:, 1, None]).astype(np.complex64)
        starts = np.arange(0, cells.size + 1, WIDTH**2)
        return csr_array((products.ravel(), cells.ravel(), starts), (len(cells), np.prod(self.shape)))


class VolumeInterpolation:
    """The same with three axes, as a sum over planes. Points sorted along the first are fastest."""

    def __init__(self, corners: Integers, weights: Array, shape: tuple[int, ...]) -> None:
        self._shape, self._across = shape, np.ascontiguousarray(weights[:, 0].T)
        in_plane = np.ascontiguousarray(corners[:, 1:]), np.ascontiguousarray(weights[:, 1:])
        edges = [0, *np.flatnonzero(np.diff(corners[:, 0])) + 1, len(corners)]
        self._runs = [
            (
                run,
                (corners[run.start, 0] + np.arange(WIDTH)) % shape[0],
                Interpolation(in_plane[0][run], in_plane[1][run], shape[1:]),
            )
            for run in itertools.starmap(slice, itertools.pairwise(edges))
        ]

    def forward(self, grid: Array) -> Array:
        samples = np.zeros(self._across.shape[1], np.complex64)
        for run, planes, interpolation in self._runs:
            for plane, weights in zip(planes, self._across[:, run], strict=True):
                samples[run] += weights * interpolation.forward(grid[plane])
        return samples

    def adjoint(self, samples: Array) -> Array:
        grid = np.zeros(self._shape, np.complex64)
        for run, planes, interpolation in self._runs:
            for plane, weights in zip(planes, self._across[:, run], strict=True):
                interpolation.adjoint(weights * samples[run], onto=grid[plane])
        return grid
