"""Finding the spectral atom that would raise the evidence most.

It is the add step of sparse Bayesian learning (Tipping and Faul, AISTATS 2003), for kernels in place of
features. `evidence.py` defines each candidate's q and s.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.fft import rfft

from sparsecli.core.arrays import Floats
from sparsecli.gp.evidence import EvidenceTerms
from sparsecli.kernels.toeplitz import correlation_length

# Bandwidths of the candidates times the series' length, and the spacing of each kind on the frequency grid.
_SHAPES = ((0.25, 1), (2.0, 4))
# A candidate is tried if its promised gain exceeds this multiple of ln n. It is also the cost of keeping it.
COST_PER_LOG_SIZE = 1.5
# And this much per point: in a long series any slight misfit is significant, and helps no forecast.
COST_PER_POINT = 0.008


@dataclass(frozen=True)
class Cycle:
    """A spectral atom, in cycles per step, and the log weight that the data suggests for it."""

    frequency: float
    bandwidth: float
    log_weight: float


def cycle_cost(size: int) -> float:
    """The nats that a cycle must gain to pay for having been picked among many."""
    return COST_PER_LOG_SIZE * math.log(size) + COST_PER_POINT * size


def best_cycle(terms: EvidenceTerms) -> Cycle | None:
    """Score every candidate with one FFT. With r = q/s, an atom of rank d promises d(r − 1 − ln r)."""
    size = len(terms.dual)
    fft_length = correlation_length(size)
    spectra = rfft(_envelopes(size) * terms.lags, fft_length).real
    best, best_gain = None, cycle_cost(size)
    for (width, spacing), spectrum in zip(_SHAPES, spectra, strict=True):
        fitted, expected = spectrum[0, ::spacing], spectrum[1, ::spacing]
        expected = np.maximum(expected, 1e-9 * expected.max())
        # The gain rises with r, so the largest r has the largest gain.
        peak = int((fitted / expected).argmax())
        ratio, rank = max(float(fitted[peak] / expected[peak]), 1.0), 2 + 5 * width
        if (gain := rank * (ratio - 1 - math.log(ratio))) > best_gain:
            best_gain, weight = gain, rank * (ratio - 1) / expected[peak]
            best = Cycle(peak * spacing / fft_length, width / size, math.log(weight))
    return best


@functools.lru_cache(maxsize=128)
def _envelopes(size: int) -> Floats:
    return np.array([[np.exp(-2 * (np.pi * width / size * np.arange(size)) ** 2)] for width, _ in _SHAPES])
