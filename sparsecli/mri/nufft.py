"""The Fourier transform at any points of k-space, by gridding, and its normal operator.

An FFT on a finer grid is interpolated with a narrow kernel, whose own transform is divided out beforehand.
The kernel is exp(β·√(1 − z²)) for |z| ≤ 1 (Barnett et al., SIAM J. Sci. Comput. 41, 2019).
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from sparsecli.core.arrays import Array
from sparsecli.kernels.coils import add_combined, aligned, seen_by
from sparsecli.kernels.gridding import WIDTH, Interpolation, VolumeInterpolation
from sparsecli.linear.operators import largest_eigenvalue

# The grid's least oversampling. It leaves a relative error under 1%, which is less than the maps' own.
UPSAMPLING = 1.125
# More rounds even out the density a little better, at two transforms each.
DENSITY_ROUNDS = 4


class Nufft:
    """Centred images or volumes → Σ image·exp(−2πi·k·x)/√pixels at points k [sample, axis].

    The points are in cycles per pixel. On the grid this is the orthonormal FFT.
    """

    def __init__(self, points: Array, shape: tuple[int, ...]) -> None:
        self.shape = shape
        grid = tuple(2 * fft.next_fast_len(math.ceil(UPSAMPLING * n / 2), real=True) for n in shape)
        positions = (points + 0.5) * grid
        corners = np.ceil(positions - WIDTH / 2).astype(np.int64, order="C")
        offsets = (corners - positions).astype(np.float32)[..., None] + np.arange(WIDTH, dtype=np.float32)
        # The image and its spectrum lie in the middle of the grid, which gives each alternating signs.
        signs = _signs(corners)[..., None] * _signs(np.arange(WIDTH))
        kind = Interpolation if len(shape) == 2 else VolumeInterpolation
        self._interpolation = kind(corners, _kernel(offsets) * signs, grid)
        sides = list(zip(shape, grid, strict=True))
        self.grid, self.inside = grid, tuple(slice(g // 2 - n // 2, g // 2 - n // 2 + n) for n, g in sides)
        self.correction = _outer([_correction(n, g) for n, g in sides])

    def forward(self, images: Array) -> Array:
        if images.ndim > len(self.shape):
            return np.stack([self.forward(image) for image in images])
        grid = np.zeros(self.grid, np.complex64)
        np.multiply(images, self.correction, out=grid[self.inside])
        return self.from_grid(grid)

    def adjoint(self, samples: Array) -> Array:
        if samples.ndim > 1:
            return np.stack([self.adjoint(values) for values in samples])
        return np.asarray(self.to_rows(samples)[..., self.inside[-1]] * self.correction)

    def from_grid(self, grid: Array) -> Array:
        """The samples of a corrected image that lies `inside` the grid, which is destroyed."""
        for axis in range(grid.ndim - 1, 0, -1):  # The padding along the earlier axes needs no transform.
            grid[self.inside[:axis]] = fft.fft(grid[self.inside[:axis]], axis=axis, overwrite_x=True)
        return self._interpolation.forward(fft.fft(grid, axis=0, overwrite_x=True))

    def to_rows(self, samples: Array) -> Array:
        """The adjoint of `from_grid`, in the image's rows alone."""
        grid = self._interpolation.adjoint(np.ascontiguousarray(samples, np.complex64))
        for axis, kept in enumerate((*self.inside[:-1], slice(None))):
            grid = fft.ifft(grid, axis=axis, norm="forward", overwrite_x=True)[
                (slice(None),) * axis + (kept,)
            ]
        return grid


def _outer(factors: list[Array]) -> Array:
    return np.asarray(functools.reduce(np.multiply.outer, factors), np.float32)


def _kernel(offsets: Array) -> Array:
    """At these distances in cells. β is the largest that keeps the image's aliases out, less 3%."""
    beta = 0.97 * math.pi * WIDTH * (1 - 1 / (2 * UPSAMPLING))
    return np.asarray(np.exp(beta * (np.sqrt(np.maximum(1 - np.square(offsets * (2 / WIDTH)), 0)) - 1)))


def _correction(length: int, cells: int) -> Array:
    """Along one axis: the inverse of the kernel's transform, by quadrature, with the signs and the scale."""
    nodes, pixels = np.linspace(-WIDTH / 2, WIDTH / 2, 16 * WIDTH + 1), np.arange(length) - length // 2
    transform = np.cos(2 * np.pi / cells * np.outer(pixels, nodes)) @ _kernel(nodes) * (nodes[1] - nodes[0])
    return np.asarray(_signs(pixels) / (transform * math.sqrt(length)))


def _signs(integers: Array) -> Array:
    return np.asarray(1 - 2 * (integers & 1), np.float32)


def density_weights(points: Array, shape: tuple[int, ...]) -> Array:
    """The share of a grid cell that each sample stands for: 1 if it is alone, less among neighbours.

    This is Pipe and Menon's iteration w ← w/(K∗w). The kernel K is sinc² of the distance in cells, the
    transform of a triangle, so the weights do not make up for gaps: that is the prior's work.
    """
    doubled = Nufft(points, tuple(2 * length for length in shape))
    triangle = _outer([2 - 2 * np.abs(np.arange(-n, n, dtype=np.float32)) / n for n in shape])
    weights = np.ones(len(points), np.float32)
    for _ in range(DENSITY_ROUNDS):
        weights /= np.maximum(doubled.forward(triangle * doubled.adjoint(weights)).real, weights)
    return weights


class WeightedNufft:
    """diag(√weights)·F for the transform F."""

    def __init__(self, nufft: Nufft, weights: Array) -> None:
        self.nufft, self.weights, self.roots = nufft, weights, np.sqrt(weights)

    def forward(self, images: Array) -> Array:
        return np.asarray(self.roots * self.nufft.forward(images))

    def adjoint(self, samples: Array) -> Array:
        return self.nufft.adjoint(self.roots * samples)


@dataclass(frozen=True)
class NormalNufft:
    """Fᴴ·diag(weights)·F for the transform F."""

    nufft: Nufft
    weights: Array

    def __call__(self, images: Array) -> Array:
        return self.nufft.adjoint(self.weights * self.nufft.forward(images))

    def norm(self) -> float:
        """A bound on the largest eigenvalue."""
        return largest_eigenvalue(self, np.empty(self.nufft.shape, np.complex64))


class NormalSense:
    """Σ mapsᴴ·normal·maps over the coils, on images [set, row, column].

    The maps are corrected and widened to the grid once, so that each product goes straight into the grid.
    """

    def __init__(self, normal: NormalNufft, maps: Array) -> None:
        self._nufft, self._weights = normal.nufft, normal.weights
        self._maps = self._widened(maps * self._nufft.correction)

    def __call__(self, images: Array) -> Array:
        nufft, images = self._nufft, self._widened(images)
        total, grid = np.zeros_like(images), aligned(nufft.grid, images.dtype)
        rows, columns = nufft.inside
        for coil in self._maps[:, None]:
            grid[: rows.start] = grid[rows.stop :] = 0
            seen_by(coil, images, out=grid[None, rows])
            add_combined(coil, nufft.to_rows(self._weights * nufft.from_grid(grid))[None], total)
        return total[..., columns]

    def _widened(self, planes: Array) -> Array:
        wide = np.zeros((*planes.shape[:-1], self._nufft.grid[1]), np.complex64)
        wide[..., self._nufft.inside[1]] = planes
        return wide
