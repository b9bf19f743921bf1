"""The colours and the spectra of even noise, from the blocks of a picture that show nothing else.

Fine texture looks much like correlated noise. Two things tell them apart: the spectrum of noise is level at
low frequencies and then falls ever faster, and noise is Gaussian.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, linalg, ndimage

from sparsecli.core.arrays import Array
from sparsecli.imaging.blocks import block_frequencies, noisy_blocks

SIDE, BLOCKS, STEP, MIN_BLOCKS = 16, 6000, 4, 100
FREQUENCIES = block_frequencies(SIDE)
# In cycles a pixel: shading lies below the first, and above the second a camera's noise is luminance.
SHADING, FINE = 0.04, 0.2
# A block is flat if its energy is within this factor of the energy that this share of the blocks stay under.
FLAT, FLATTEST = 1.6, 0.05
# The medians of a squared standard normal, and of the kurtosis of a block of them.
_MEDIAN_SQUARE, _MEDIAN_KURTOSIS = 0.455, 2.93
# The lower edges of the octaves in which the spectrum's fall is measured.
OCTAVES = (0.05, 0.1, 0.2, 0.4)
# Correlated noise falls by this many halvings into the last octave, and by no less than into an earlier one,
# give or take the second number.
MIN_FALL, FALL_TOLERANCE = 1.0, 0.3
# The lowest frequencies are at most this many times the next ones, and the luminance at most this many times
# what it is at FINE. More is the picture's own.
MAX_LOWEST, MAX_LUMINANCE = 3.0, 3.0


@dataclass(frozen=True, eq=False)
class NoiseSpectrum:
    """As in `NoiseModel`. The first component has the finest grain, which in a photograph is luminance."""

    unmixing: Array
    spectra: Array
    totals: Array
    """The components' mean spectra over all blocks, flat or not."""
    falls: Array
    """The halvings of the first component's spectrum from each of `OCTAVES` to the next."""
    excess_kurtosis: float
    skewness: float
    """Both are of the first component in the flat blocks."""

    @property
    def falls_like_noise(self) -> bool:
        """White noise over a texture falls ever slower instead, and ends level."""
        return bool(self.falls[-1] > MIN_FALL and np.diff(self.falls).max() > -FALL_TOLERANCE)

    @property
    def texture_score(self) -> float:
        """About 0 for pure noise, which is Gaussian, and whose fall at least doubles with each octave.

        The moments count as in Jarque and Bera's test.
        """
        return max(self.excess_kurtosis**2 + 4 * self.skewness**2, float(self.falls[0] - self.falls[1] / 2))


def measure_spectrum(pictures: Array) -> NoiseSpectrum | None:
    """For pictures [picture, channel, row, column]. None if too few blocks have any noise."""
    blocks = noisy_blocks(pictures, SIDE, BLOCKS, STEP)
    if blocks.shape[1] < MIN_BLOCKS:
        return None
    coefficients, used = fft.dctn(blocks, axes=(2, 3), norm="ortho"), FREQUENCIES > SHADING
    energies = np.sum(coefficients[..., used] ** 2, axis=(0, 2))
    flat = energies <= np.quantile(energies, 4 * FLATTEST)
    fine, broad = (_covariance(coefficients[:, flat][..., band]) for band in (FREQUENCIES > FINE, used))
    unmixing = linalg.eigh(fine, broad)[1].T
    unmixing = unmixing[np.argsort(-np.vecdot(unmixing @ fine, unmixing) / np.vecdot(unmixing, unmixing))]
    unmixing /= np.linalg.norm(unmixing, axis=1, keepdims=True)
    coefficients = np.tensordot(unmixing.astype(np.float32), coefficients, 1)
    power = coefficients**2
    for _ in range(2):
        spectra = _median_spectra(power[:, flat])[:, used]
        energies = np.einsum("cbf,cf->b", power[..., used], 1 / (spectra + spectra.mean(axis=1)[:, None]))
        flat = energies <= FLAT * np.quantile(energies, FLATTEST)
    spectra = _median_spectra(power[:, flat])
    return NoiseSpectrum(
        unmixing,
        _without_shading(spectra),
        power.mean(axis=1),
        -np.diff(np.log2([_ring(spectra[0], low, 2 * low) for low in OCTAVES])),
        *_moments(coefficients[0, flat], spectra[0]),
    )


def _covariance(coefficients: Array) -> Array:
    """Between the channels. The small ridge is for channels that repeat each other."""
    rows = coefficients.reshape(len(coefficients), -1).astype(float)
    covariance = rows @ rows.T / rows.shape[1]
    return np.asarray(covariance + (1e-6 * covariance.trace() + 1e-30) * np.eye(len(rows)))


def _median_spectra(power: Array) -> Array:
    spectra = np.median(power, axis=1) / _MEDIAN_SQUARE
    return np.asarray(spectra + 1e-6 * np.median(spectra[0]) + 1e-20)


def _ring(spectra: Array, low: float, high: float) -> Array:
    return np.asarray(spectra[..., (low < FREQUENCIES) & (high >= FREQUENCIES)].mean(axis=-1))


def _without_shading(spectra: Array) -> Array:
    spectra, lowest = spectra.copy(), FREQUENCIES < 1.5 * SHADING
    spectra[0] = np.minimum(spectra[0], MAX_LUMINANCE * _ring(spectra[0], 0.75 * FINE, 1.25 * FINE))
    limits = MAX_LOWEST * _ring(spectra, 1.5 * SHADING, 2 * SHADING)
    spectra[:, lowest] = np.minimum(spectra[:, lowest], limits[:, None])
    spectra[:, 0, 0] = (spectra[:, 0, 1] + spectra[:, 1, 0]) / 2
    return np.asarray(np.exp(ndimage.gaussian_filter(np.log(spectra), (0, 0.7, 0.7))))


def _moments(coefficients: Array, spectrum: Array) -> tuple[float, float]:
    """The excess kurtosis and the skewness within blocks, whitened so that their pixels count singly."""
    used = FREQUENCIES > SHADING
    white = fft.idctn(
        coefficients * used / np.sqrt(spectrum + spectrum[used].mean()), axes=(1, 2), norm="ortho"
    )
    white /= np.sqrt(np.mean(white**2, axis=(1, 2), keepdims=True)) + 1e-20
    squares = white**2
    return float(np.median(np.mean(squares**2, axis=(1, 2)))) - _MEDIAN_KURTOSIS, float(
        np.mean(squares * white)
    )
