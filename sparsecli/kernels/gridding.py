"""Separable interpolation from a periodic complex64 grid to any points, and its adjoint."""

import functools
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

    def adjoint(self, samples: Array) -> Array:
        if extension.compiled is None:
            return np.asarray(self._matrix.T @ samples).reshape(self.shape)
        grid = np.zeros(self.shape, np.complex64)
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
