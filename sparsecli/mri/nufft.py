"""The Fourier transform at any points of k-space, by finufft, and its normal operator, by FFTs."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from sparsecli.core.arrays import Array
from sparsecli.core.errors import import_extra
from sparsecli.kernels.coils import add_combined, seen_by
from sparsecli.linear.operators import largest_eigenvalue

# The relative error of a transform, and its grid's oversampling. This error is far below any scan's noise.
ACCURACY, UPSAMPLING = 1e-3, 1.25
# More rounds even out the density a little better, at two transforms each.
DENSITY_ROUNDS = 4


class Nufft:
    """Centred images [..., row, column] → Σ image·exp(−2πi·k·x)/√pixels at points k [sample, 2].

    The points are in cycles per pixel. On the grid this is the orthonormal FFT.
    """

    def __init__(self, points: Array, shape: tuple[int, ...]) -> None:
        self._finufft = import_extra("finufft", extra="nufft", purpose="A radial or spiral scan")
        self._angles = [np.ascontiguousarray(2 * np.pi * axis, np.float32) for axis in points.T]
        self._options = {"eps": ACCURACY, "upsampfac": UPSAMPLING, "nthreads": 1}
        self._scale = float(np.prod(shape)) ** -0.5
        self.shape = shape

    def forward(self, images: Array) -> Array:
        images = np.ascontiguousarray(images, np.complex64)
        samples: Array = self._finufft.nufft2d2(*self._angles, images, isign=-1, **self._options)
        samples *= self._scale
        return samples

    def adjoint(self, samples: Array) -> Array:
        samples = np.ascontiguousarray(samples, np.complex64)
        images: Array = self._finufft.nufft2d1(*self._angles, samples, self.shape, isign=1, **self._options)
        images *= self._scale
        return images


def density_weights(points: Array, shape: tuple[int, ...]) -> Array:
    """The share of a grid cell that each sample stands for: 1 if it is alone, less among neighbours.

    This is Pipe and Menon's iteration w ← w/(K∗w). The kernel K is sinc² of the distance in cells, the
    transform of a triangle, so the weights do not make up for gaps: that is the prior's work.
    """
    doubled = Nufft(points, tuple(2 * length for length in shape))
    triangle = 4 * np.outer(*(1 - np.abs(np.arange(-n, n, dtype=np.float32)) / n for n in shape))
    weights = np.ones(len(points), np.float32)
    for _ in range(DENSITY_ROUNDS):
        weights /= np.maximum(doubled.forward(triangle * doubled.adjoint(weights)).real, weights)
    return weights


class Toeplitz:
    """Fᴴ·diag(weights)·F of the `Nufft` F: a convolution, which FFTs of twice the size apply exactly."""

    def __init__(self, points: Array, weights: Array, shape: tuple[int, ...]) -> None:
        doubled = Nufft(points, tuple(2 * length for length in shape))
        self.spectrum: Array = 4 * fft.fft2(fft.ifftshift(doubled.adjoint(weights)), norm="ortho").real
        self.shape = shape

    def __call__(self, image: Array) -> Array:
        # One axis at a time, so that the columns of padding are never transformed.
        rows, columns = self.shape
        spectrum = fft.fft(fft.fft(image, 2 * rows, axis=-2), 2 * columns, axis=-1)
        spectrum *= self.spectrum
        half = fft.ifft(spectrum, axis=-1, overwrite_x=True)[..., :columns]
        result: Array = fft.ifft(half, axis=-2, overwrite_x=True)[..., :rows, :]
        return result

    def norm(self) -> float:
        """A bound on the largest eigenvalue."""
        return largest_eigenvalue(self, np.empty(self.shape, np.complex64))


@dataclass(frozen=True)
class NormalSense:
    """Σ mapsᴴ·Toeplitz·maps over the coils, on images [set, row, column]."""

    toeplitz: Toeplitz
    maps: Array

    def __call__(self, images: Array) -> Array:
        total = np.zeros_like(images)
        for coil in self.maps[:, None]:
            add_combined(coil, self.toeplitz(seen_by(coil, images)), total)
        return total
