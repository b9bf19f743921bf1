"""What the solver needs to know of how a frame was sampled, and the operators of Cartesian scans."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy import fft

from sparsecli.core.arrays import Array
from sparsecli.kernels.coils import add_combined, seen_by
from sparsecli.linear.admm import Term
from sparsecli.linear.operators import Operator

# A fold holds out one outer line, shot or sample in so many. More moves further from the scan's own sampling.
HOLD_ONE_IN = 4


class Encoding(Protocol):
    """One frame's samples y in virtual coils, with the transform X from a coil's image to them. ‖X‖ ≤ 1."""

    @property
    def transform(self) -> Operator:
        """X, on images [..., row, column]."""

    @property
    def data(self) -> Array:
        """y, as [coil, ...]."""

    @property
    def sampled(self) -> float:
        """The share of the grid that the samples stand for."""

    @property
    def noise_gain(self) -> float:
        """The noise in the outer part of y, over that of a raw sample."""

    @property
    def total_weight(self) -> float:
        """The energy that raw noise of unit variance has in one coil's y."""

    @property
    def lines(self) -> Array | None:
        """Which rows of centred k-space are measured, if each has the same samples."""

    @property
    def spectrum(self) -> Array | None:
        """XᴴX in the order of `fft2`, if that makes it diagonal."""

    def smooth_phase(self, maps: Array) -> Array | None:
        """That of the image [set, row, column], if the centre is large enough to tell it."""

    def plain_estimate(self, maps: Array) -> Array:
        """The zero-filled or gridded image [set, row, column]."""

    def misfits(self, maps: Array, plain_estimate: Array) -> list[Term]:
        """Terms that add up to ‖y − X·maps·u‖²/2."""

    def folds(self, seed: int) -> list[Self]:
        """The same frame, each time without some of its outer samples."""


class SampledFourier:
    """mask·FFT of images [..., row, column], giving the measured samples alone.

    The shifts that centre k-space are folded into the data once, by `samples`. Where the mask is made of
    whole rows, so is the transform along them, which leaves one-dimensional FFTs.
    """

    def __init__(self, mask: Array) -> None:
        self.shape = mask.shape
        self.has_whole_rows = bool((mask == mask[:, :1]).all())
        self._axes = (-2,) if self.has_whole_rows else (-2, -1)
        self.measured = np.flatnonzero(fft.ifftshift(mask[:, 0] if self.has_whole_rows else mask))
        # Lines are gathered as rows of the plane, and single samples as rows of length one.
        self._as_rows = mask.shape if self.has_whole_rows else (mask.size, 1)

    def samples(self, kspace: Array) -> Array:
        """Centred k-space [coil, row, column] in the form that `forward` gives."""
        # Centring the image is a shift by n // 2, which is a ramp of phase in k-space.
        ramps = [np.exp(-2j * np.pi * fft.fftfreq(n) * (n // 2)).astype(kspace.dtype) for n in self.shape]
        positions = fft.ifftshift(np.arange(kspace[0].size).reshape(self.shape))
        samples: Array = kspace.reshape(len(kspace), -1).take(self._gather(positions), axis=1)
        samples *= self._gather(np.outer(*ramps))
        if self.has_whole_rows:
            samples = fft.ifft(samples, norm="ortho", overwrite_x=True)
        return samples

    def forward(self, images: Array) -> Array:
        return self._gather(fft.fftn(images, axes=self._axes, norm="ortho"))

    def adjoint(self, samples: Array) -> Array:
        spectrum = np.zeros((*samples.shape[:-2], *self._as_rows), samples.dtype)
        spectrum[..., self.measured, :] = samples
        spectrum = spectrum.reshape(*samples.shape[:-2], *self.shape)
        images: Array = fft.ifftn(spectrum, axes=self._axes, norm="ortho", overwrite_x=True)
        return images

    def _gather(self, spectrum: Array) -> Array:
        return spectrum.reshape(*spectrum.shape[:-2], *self._as_rows).take(self.measured, axis=-2)


@dataclass(frozen=True)
class Sense:
    """X·maps, from images [set, row, column] to each coil's samples.

    `maps` is [coil, set, row, column]. It works on one coil at a time, which then stays in cache.
    """

    transform: Operator
    maps: Array

    def forward(self, images: Array) -> Array:
        seen = (seen_by(coil, images) for coil in self.maps[:, None])
        return np.concatenate([self.transform.forward(image) for image in seen])

    def adjoint(self, samples: Array) -> Array:
        total = np.zeros(self.maps.shape[1:], samples.dtype)
        for coil, values in zip(self.maps[:, None], samples[:, None], strict=True):
            add_combined(coil, self.transform.adjoint(values), total)
        return total


@dataclass(frozen=True)
class PhasedFourier:
    """FFT·phase for a map of modulus 1: the unitary transform in which one coil's mask is diagonal."""

    phase: Array

    def forward(self, image: Array) -> Array:
        spectrum: Array = fft.fft2(self.phase * image, norm="ortho", overwrite_x=True)
        return spectrum

    def adjoint(self, spectrum: Array) -> Array:
        image: Array = fft.ifft2(spectrum, norm="ortho") * self.phase.conj()
        return image
