"""Centred orthonormal transforms of the last two axes, and the operators that ADMM applies."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from sparsecli.core.arrays import Array

_PLANE = (-2, -1)


def to_image(kspace: Array, axes: tuple[int, ...] = _PLANE) -> Array:
    """The image of k-space whose zero frequency is at index n // 2."""
    shifted = fft.ifftshift(kspace, axes)
    image: Array = fft.fftshift(fft.ifftn(shifted, axes=axes, norm="ortho", overwrite_x=True), axes)
    return image


def to_kspace(image: Array, axes: tuple[int, ...] = _PLANE) -> Array:
    """The inverse of `to_image`."""
    shifted = fft.ifftshift(image, axes)
    kspace: Array = fft.fftshift(fft.fftn(shifted, axes=axes, norm="ortho", overwrite_x=True), axes)
    return kspace


def root_sum_of_squares(coil_images: Array) -> Array:
    """Combine the first axis, without overflow or underflow at any scale."""
    magnitudes = np.abs(coil_images)
    peak = magnitudes.max() or 1
    magnitudes /= peak
    combined: Array = peak * np.sqrt(np.einsum("c...,c...->...", magnitudes, magnitudes))
    return combined


def coil_combined(kspace: Array) -> Array:
    """The plain image of k-space [coil, row, column]: the root sum of squares of the coils' images."""
    # Leaving k-space unshifted changes only the images' phase.
    image: Array = fft.fftshift(root_sum_of_squares(fft.ifft2(kspace, norm="ortho")))
    return image


class SampledFourier:
    """mask·FFT of images [..., row, column], giving the measured samples alone.

    The shifts that centre k-space are folded into the data once, by `samples`. Where the mask is made of
    whole rows, so is the transform along them, which leaves one-dimensional FFTs.
    """

    def __init__(self, mask: Array) -> None:
        self.shape = mask.shape
        self._has_lines = bool((mask == mask[:, :1]).all())
        self._axes = (-2,) if self._has_lines else _PLANE
        unshifted = fft.ifftshift(mask)
        self._measured = np.flatnonzero(unshifted[:, 0] if self._has_lines else unshifted)
        # Lines are gathered as rows of the plane, and single samples as rows of length one.
        self._as_rows = mask.shape if self._has_lines else (mask.size, 1)

    def samples(self, kspace: Array) -> Array:
        """Centred k-space [coil, row, column] in the form that `forward` gives."""
        # Centring the image is a shift by n // 2, which is a ramp of phase in k-space.
        ramps = [np.exp(-2j * np.pi * fft.fftfreq(n) * (n // 2)).astype(kspace.dtype) for n in self.shape]
        positions = fft.ifftshift(np.arange(kspace[0].size).reshape(self.shape))
        samples: Array = kspace.reshape(len(kspace), -1).take(self._gather(positions), axis=1)
        samples *= self._gather(np.outer(*ramps))
        if self._has_lines:
            samples = fft.ifft(samples, norm="ortho", overwrite_x=True)
        return samples

    def forward(self, images: Array, *, overwrite: bool = False) -> Array:
        return self._gather(fft.fftn(images, axes=self._axes, norm="ortho", overwrite_x=overwrite))

    def adjoint(self, samples: Array) -> Array:
        images: Array = fft.ifftn(self._zero_filled(samples), axes=self._axes, norm="ortho", overwrite_x=True)
        return images

    def transpose(self, samples: Array) -> Array:
        """The adjoint without its complex conjugation."""
        images: Array = fft.fftn(self._zero_filled(samples), axes=self._axes, norm="ortho", overwrite_x=True)
        return images

    def _gather(self, spectrum: Array) -> Array:
        return spectrum.reshape(*spectrum.shape[:-2], *self._as_rows).take(self._measured, axis=-2)

    def _zero_filled(self, samples: Array) -> Array:
        spectrum = np.zeros((*samples.shape[:-2], *self._as_rows), samples.dtype)
        spectrum[..., self._measured, :] = samples
        return spectrum.reshape(*samples.shape[:-2], *self.shape)


@dataclass(frozen=True)
class Sense:
    """mask·FFT·maps, from images [set, row, column] to each coil's samples.

    `maps` is [coil, set, row, column]. It works on one coil at a time, which then stays in cache.
    """

    fourier: SampledFourier
    maps: Array

    def forward(self, images: Array) -> Array:
        return np.stack([self.fourier.forward(seen_by(coil, images), overwrite=True) for coil in self.maps])

    def adjoint(self, samples: Array) -> Array:
        # Conjugating the few samples and the sum spares a conjugate copy of the maps.
        total = np.zeros(self.maps.shape[1:], samples.dtype)
        product = np.empty_like(total)
        for coil, values in zip(self.maps, samples.conj(), strict=True):
            total += np.multiply(coil, self.fourier.transpose(values), out=product)
        np.conjugate(total, out=total)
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


def seen_by(coil_maps: Array, images: Array) -> Array:
    """The image in one coil: its maps [set, row, column] times the images, summed over the sets."""
    image: Array = coil_maps[0] * images[0]
    for sensitivity, other in zip(coil_maps[1:], images[1:], strict=True):
        image += sensitivity * other
    return image
