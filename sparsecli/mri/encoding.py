"""The operators that ADMM applies to a Cartesian scan: from images to the measured samples, and back."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from sparsecli.core.arrays import Array
from sparsecli.kernels.coils import add_combined, seen_by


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

    def forward(self, images: Array, *, overwrite: bool = False) -> Array:
        return self._gather(fft.fftn(images, axes=self._axes, norm="ortho", overwrite_x=overwrite))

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
    """mask·FFT·maps, from images [set, row, column] to each coil's samples.

    `maps` is [coil, set, row, column]. It works on one coil at a time, which then stays in cache.
    """

    fourier: SampledFourier
    maps: Array

    def forward(self, images: Array) -> Array:
        seen = (seen_by(coil, images) for coil in self.maps[:, None])
        return np.concatenate([self.fourier.forward(image, overwrite=True) for image in seen])

    def adjoint(self, samples: Array) -> Array:
        total = np.zeros(self.maps.shape[1:], samples.dtype)
        for coil, values in zip(self.maps[:, None], samples[:, None], strict=True):
            add_combined(coil, self.fourier.adjoint(values), total)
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
