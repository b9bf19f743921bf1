"""The spectral density that a fitted covariance stands for."""

import functools

import numpy as np
from scipy.fft import next_fast_len, rfft

from sparsecli.core.arrays import Floats

_BAND_EDGES = np.geomspace(1 / 8192, 0.5, 257)
SPECTRUM_FREQUENCIES = np.sqrt(_BAND_EDGES[1:] * _BAND_EDGES[:-1])


def amplitude_spectrum(column: Floats, *, differenced: bool) -> Floats:
    """The root of the series' density, at the resolution of its length and averaged around each frequency.

    It is NaN at periods longer than the series.
    """
    taper, edges, gain, widths = _grid(len(column), differenced)
    density = np.maximum(rfft(column * taper, 2 * len(edges)).real[1:], 0) * gain
    # Summing down from the top keeps a trend's huge power out of the other bands' rounding.
    above = np.interp(_BAND_EDGES, edges, density[::-1].cumsum()[::-1] - density)
    bands: Floats = np.sqrt(np.abs(above[:-1] - above[1:]) / widths)
    return bands


@functools.lru_cache(maxsize=128)
def _grid(size: int, differenced: bool) -> tuple[Floats, Floats, Floats | float, Floats]:
    """The taper; the upper edge and the gain of each FFT bin; and each band's width in bins, or NaN."""
    # Parzen's window keeps the density positive, and leaks little from the peaks. Lags above 0 count twice.
    share = np.arange(size) / size
    taper = 2 * (2 * (1 - share) ** 3 - np.maximum(1 - 2 * share, 0) ** 3)
    taper[0] = 1
    count = 4 * next_fast_len(size, real=True)
    frequencies = np.arange(1, count + 1) / (2 * count)
    gain = np.square(2 * np.sin(np.pi * frequencies)) ** -1 if differenced else 1.0
    widths = np.where(_BAND_EDGES[:-1] < 1 / size, np.nan, 2 * count * np.diff(_BAND_EDGES))
    return taper, frequencies + 0.25 / count, gain, widths
