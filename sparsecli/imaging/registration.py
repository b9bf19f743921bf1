"""The shifts between frames of one scene, to a small fraction of a pixel."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from sparsecli.core.arrays import Array

# Smoothing hides aliasing and noise from the gradients, at the price of the finest detail.
SMOOTHING, STEPS = 1.0, 8
MAX_WINDOW = 1024
# Frames that still differ by this share of their contrast show something else, or are rotated.
MISFIT = 0.2
_MARGIN = 4


@dataclass(frozen=True, eq=False)
class Alignment:
    """The other frame shows at each pixel what the first shows `shift` pixels further down and right."""

    shift: Array
    matches: bool
    """Whether the shift explains what the frames differ in, apart from their noise."""


def align(first: Array, other: Array, noise: float) -> Alignment:
    """Cross-correlation finds the whole pixels, and Lucas-Kanade steps the rest. Both frames are grey."""
    window = tuple(slice(max(n - MAX_WINDOW, 0) // 2, (n + MAX_WINDOW) // 2) for n in first.shape)
    first, other = (
        ndimage.gaussian_filter(frame[window].astype(float), SMOOTHING) for frame in (first, other)
    )
    taper = np.outer(*map(np.hanning, first.shape))
    spectra = [fft.rfft2(taper * (frame - frame.mean())) for frame in (first, other)]
    cross = spectra[0] * spectra[1].conj()
    correlation = fft.irfft2(cross / (np.sqrt(np.abs(cross)) + 1e-30), first.shape)
    half = np.array(first.shape) // 2
    shift = (np.unravel_index(correlation.argmax(), first.shape) + half) % first.shape - half.astype(float)

    inside = tuple(
        slice(_MARGIN + max(-int(step), 0), length - _MARGIN - max(int(step), 0))
        for step, length in zip(shift, first.shape, strict=True)
    )
    if min(other[inside].shape) < 2:
        return Alignment(shift, matches=False)
    slopes = np.reshape(np.gradient(other[inside]), (2, -1)).T
    for _ in range(STEPS):
        difference = (other - ndimage.shift(first, -shift, mode="nearest"))[inside]
        step = np.linalg.lstsq(slopes, difference.ravel() - difference.mean(), rcond=1e-3)[0]
        shift += step
        if np.abs(step).max() < 1e-3:
            break
    return Alignment(shift, bool(difference.var() <= noise**2 / 2 + MISFIT**2 * first.var()))


def moved(frame: Array, shift: Array) -> Array:
    """A frame [channel, row, column] with a shift of whole pixels undone, and NaN where it saw nothing."""
    return np.asarray(ndimage.shift(frame, (0, *shift), order=0, cval=np.nan))
