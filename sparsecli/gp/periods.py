"""Which seasons are worth comparing, when no calendar says."""

import math

import numpy as np
from scipy.fft import rfft

from sparsecli.core.arrays import Floats
from sparsecli.kernels.toeplitz import correlate, correlation_length

# Periods that time steps commonly have. They pay a smaller penalty than one picked from the data.
COMMON_PERIODS = (4.0, 7.0, 12.0, 24.0, 48.0, 365.25 / 7, 168.0, 336.0, 365.25)
SEASON_PENALTY = 2.0
# How often any but a calendar's shortest season must have come round.
MIN_TURNS = 1.5
# Autocorrelation peaks to try. Each costs a fit.
PEAKS_TRIED = 3
# Standard errors by which the autocorrelation at a lag must exceed that at the lags before it.
MIN_PEAK = 2.0


def usable_periods(periods: tuple[float, ...], size: int) -> tuple[float, ...]:
    """Those of a calendar's seasons that come round often enough to be learned."""
    return tuple(p for p in periods if size >= (p + 2 if p == min(periods) else MIN_TURNS * p))


def candidate_periods(values: Floats) -> dict[float, float]:
    """Plausible periods of a series without gaps, each with its penalty in nats."""
    size = len(values)
    longest = int(size / 2)
    if longest < 2:
        return {}
    steps = np.linspace(-1, 1, size)
    trend = np.polynomial.polynomial.Polynomial.fit(steps, values, 2)(steps)
    strength = np.maximum(_peak_heights(values - trend, longest), _peak_heights(np.diff(values), longest))
    strength *= math.sqrt(size)

    candidates = {}
    for period in COMMON_PERIODS:
        if period <= longest and strength[round(period)] > MIN_PEAK:
            candidates[period] = SEASON_PENALTY
    inner = strength[2:-1]
    peaks = 2 + np.flatnonzero((inner > strength[1:-2]) & (inner >= strength[3:]) & (inner > MIN_PEAK + 1))
    if len(peaks):
        # A season also peaks at its multiples, so the earliest strong peak is tried whatever its rank.
        first_strong = peaks[strength[peaks] > 0.6 * strength[peaks].max()][0]
        for lag in [first_strong, *peaks[np.argsort(-strength[peaks])][: PEAKS_TRIED - 1]]:
            for period in (float(lag), _refined(values - trend, int(lag))):
                candidates.setdefault(period, math.log(size))
    return candidates


def _peak_heights(values: Floats, longest: int) -> Floats:
    """The autocorrelation at each lag, above its mean over the half of the lags just before."""
    centred = values[None] - values.mean()
    sums = correlate(centred, centred, longest + 2)[0, 0]
    if sums[0] <= 0:
        return np.zeros(longest + 2)
    correlation = sums / sums[0]
    lags, running = np.arange(2, longest + 2), np.cumsum(correlation)
    before = (running[lags - 1] - running[lags // 2 - 1]) / (lags - lags // 2)
    return np.concatenate(([0, 0], np.minimum(correlation[2:] - before, correlation[2:])))


def _refined(values: Floats, lag: int) -> float:
    """The period within a step of `lag` whose first harmonics hold the most power."""
    fft_length = 32 * correlation_length(len(values))
    spectrum = np.abs(rfft(values * np.hanning(len(values)), fft_length)) ** 2
    periods = np.linspace(max(2, lag - 1), lag + 1, 201)
    harmonics = np.arange(1, max(1, min(6, (lag - 1) // 2)) + 1)
    bins = np.rint(np.outer(fft_length / periods, harmonics)).astype(int)
    period = round(float(periods[spectrum[bins].sum(axis=1).argmax()]), 2)
    # A difference that never adds up to a tenth of a turn cannot be seen.
    return period if abs(period - lag) * len(values) > 0.1 * lag**2 else float(lag)
