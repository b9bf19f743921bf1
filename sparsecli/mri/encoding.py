"""The operators that ADMM applies to a Cartesian scan: from images to the measured samples, and back."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from sparsecli.core.arrays import Array
from sparsecli.kernels import coils

# Prime factors of a length that an FFT is slow at, and a direct sum for the measured lines still fast.
AWKWARD_PRIMES = (61, 59, 53, 47, 43, 41, 37, 31, 29, 23, 19, 17, 13)
# Coil images are worked on so many pixels at a time, which then stay in a core's own cache.
CACHED_PIXELS = 2**16


class SampledFourier:
    """mask·FFT of images [coil, row, column], giving the measured samples alone.

    The shifts that centre k-space are folded into the data once, by `samples`. Where the mask is made of
    whole rows, so is the transform along them, which leaves one-dimensional FFTs. If their length is P·Q for
    an awkward prime Q, as 368 is, the FFTs have length P and only the measured lines get the last step:

        X[k] = Σ exp(−2πi·qk/PQ)·FFT(x[q], x[q + Q], …)[k mod P]  over q < Q

    That is the transform decomposition of Sorensen and Burrus (IEEE Trans. Signal Processing 41, 1993).
    """

    def __init__(self, mask: Array) -> None:
        self.shape = mask.shape
        self.has_whole_rows = bool((mask == mask[:, :1]).all())
        self._axes = (-2,) if self.has_whole_rows else (-2, -1)
        self._measured = np.flatnonzero(fft.ifftshift(mask[:, 0] if self.has_whole_rows else mask))
        # Lines are gathered as rows of the plane, and single samples as rows of length one.
        self._as_rows = mask.shape if self.has_whole_rows else (mask.size, 1)
        self._prime = next((q for q in AWKWARD_PRIMES if self.has_whole_rows and len(mask) % q == 0), 1)
        if self._prime > 1:
            blocks = len(mask) // self._prime
            self._measured = self._measured[np.argsort(self._measured % blocks, kind="stable")]
            self._starts = np.searchsorted(self._measured % blocks, np.arange(blocks + 1))
            turns = np.outer(self._measured, np.arange(self._prime)) / len(mask)
            self._twiddles = (np.exp(-2j * np.pi * turns) / np.sqrt(self._prime)).astype(np.complex64)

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
        if self._prime == 1:
            return self._gather(fft.fftn(images, axes=self._axes, norm="ortho", overwrite_x=overwrite))
        blocks = images.reshape(len(images), -1, self._prime * images.shape[-1])
        blocks = fft.fft(blocks, axis=1, norm="ortho", overwrite_x=overwrite)
        blocks = blocks.reshape(*blocks.shape[:2], self._prime, -1)
        return coils.gather_lines(self._twiddles, self._starts, blocks)

    def adjoint(self, samples: Array) -> Array:
        if self._prime == 1:
            spectrum = np.zeros((len(samples), self._as_rows[0], samples.shape[-1]), samples.dtype)
            spectrum[:, self._measured] = samples
            spectrum = spectrum.reshape(len(samples), self.shape[0], -1)
        else:
            spectrum = coils.spread_lines(self._twiddles, self._starts, samples)
            spectrum = spectrum.reshape(*spectrum.shape[:2], -1)
        images: Array = fft.ifftn(spectrum, axes=self._axes, norm="ortho", overwrite_x=True)
        return images.reshape(len(samples), self.shape[0], -1)

    def _gather(self, spectrum: Array) -> Array:
        return spectrum.reshape(*spectrum.shape[:-2], self._as_rows[0], -1).take(self._measured, axis=-2)


@dataclass(frozen=True)
class Sense:
    """mask·FFT·maps, from images [set, row, column] to each coil's samples.

    `maps` is [coil, set, row, column]. With a mask of lines it may be any of the image's columns.
    """

    fourier: SampledFourier
    maps: Array

    def forward(self, images: Array) -> Array:
        seen = (coils.seen_by(self.maps[block], images) for block in cached_blocks(self.maps))
        return np.concatenate([self.fourier.forward(block, overwrite=True) for block in seen])

    def adjoint(self, samples: Array) -> Array:
        total = np.zeros(self.maps.shape[1:], samples.dtype)
        for block in cached_blocks(self.maps):
            coils.add_combined(self.maps[block], self.fourier.adjoint(samples[block]), total)
        return total


def cached_blocks(maps: Array) -> list[slice]:
    """The coils in turn, as many at a time as stay in cache."""
    count = max(1, CACHED_PIXELS // (maps.shape[2] * maps.shape[3]))
    return [slice(first, first + count) for first in range(0, len(maps), count)]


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
