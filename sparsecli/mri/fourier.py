"""Centred orthonormal transforms of the last two axes."""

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
