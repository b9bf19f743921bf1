"""How the noise of one channel grows with brightness, from the flattest blocks of each brightness.

A block is judged by its low frequencies, and its noise is read from its high ones, so that the choice does
not bias the reading (Colom and Buades, Image Processing On Line 3, 2013).
"""

import numpy as np
from scipy import fft

from sparsecli.core.arrays import Array
from sparsecli.imaging.blocks import block_frequencies, noisy_blocks
from sparsecli.imaging.noise_model import NoiseCurve

SIDE, BLOCKS, STEP, HIGH_FREQUENCY = 8, 30_000, 2, 0.2
# Brightness is cut into so many equal spans, and again into so many equal shares of the blocks.
BINS, MIN_BLOCKS = 6, 40
# A bin is all texture if its low frequencies outweigh its high ones this much more than in the flatter bins.
TEXTURED = 2.0
# Variances that differ by less than this factor count as one.
EVEN = 1.5
# A sensor's variance is a straight line. It is taken for one if the bins lie this near it, as a ratio.
STRAIGHT = 1.2
# Else a tone curve has bent it, and the bins are smoothed over this share of the range.
SMOOTHING = 0.08
# A tone curve changes the variance by up to this factor. More is texture that is out of focus.
MAX_BEND = 9.0
KNOTS = 1024


def learn_curve(planes: Array, *, may_bend: bool) -> NoiseCurve | None:
    """For a channel [picture, row, column] of unit contrast. None if its noise is even.

    Without `may_bend` only a straight line counts, as texture at some brightness looks like a bend.
    """
    brightness, variances, counts = _bins(planes)
    if len(counts) < 3 or not variances.min() > 0:
        return None
    values = np.linspace(np.nanmin(planes), np.nanmax(planes), KNOTS)
    line = _line(brightness, variances, counts)
    misfit = np.abs(np.log(np.maximum(line(brightness), 1e-30) / variances))
    if line.coef[1] > 0 and np.average(misfit, weights=np.sqrt(counts)) < np.log(STRAIGHT):
        # Below the darkest bin the line would soon reach zero, which a sensor's read noise does not.
        curve = np.maximum(line(values), variances.min() / 2)
    elif not may_bend:
        return None
    else:
        distances = (np.clip(values, brightness[0], brightness[-1])[:, None] - brightness) ** 2
        weights = np.sqrt(counts) * np.exp((distances.min(axis=1)[:, None] - distances) / (2 * SMOOTHING**2))
        curve = np.exp(
            weights @ np.log(np.minimum(variances, MAX_BEND * variances.min())) / weights.sum(axis=1)
        )
    at_bins = np.interp(brightness, values, curve)
    if at_bins.max() < EVEN * at_bins.min():
        return None
    return NoiseCurve(values, np.sqrt(curve / np.average(at_bins, weights=counts)))


def _bins(planes: Array) -> Array:
    """The brightness, the noise's variance and the number of flat blocks, for each bin that has enough."""
    (blocks,) = noisy_blocks(planes[:, None], SIDE, BLOCKS, STEP)
    if len(blocks) < MIN_BLOCKS:
        return np.empty((3, 0))
    means, power = blocks.mean(axis=(1, 2)), fft.dctn(blocks, axes=(1, 2), norm="ortho") ** 2
    frequencies = block_frequencies(SIDE)
    low = power[:, (frequencies > 0) & (frequencies < HIGH_FREQUENCY)].mean(axis=1)
    high = power[:, frequencies >= HIGH_FREQUENCY].mean(axis=1)
    cuts = np.linspace(0, 1, BINS + 1)[1:-1]
    labels = np.digitize(means, np.union1d(np.quantile(means, cuts), means.min() + np.ptp(means) * cuts))
    bins = []
    for label in np.flatnonzero(np.bincount(labels) >= MIN_BLOCKS):
        members = np.flatnonzero(labels == label)
        flat = members[np.argsort(low[members])[: max(len(members) // 4, MIN_BLOCKS // 2)]]
        variance = np.median(high[flat])
        bins.append([means[flat].mean(), variance, len(flat), np.median(low[flat]) / max(variance, 1e-30)])
    if not bins:
        return np.empty((3, 0))
    table = np.transpose(bins)
    return np.asarray(table[:3, table[3] < TEXTURED * np.quantile(table[3], 0.25)])


def _line(brightness: Array, variances: Array, counts: Array) -> np.polynomial.Polynomial:
    """Read noise plus photon noise, by least squares on the relative errors."""
    weights = counts**0.25 / variances
    return np.polynomial.Polynomial(np.polynomial.polynomial.polyfit(brightness, variances, 1, w=weights))
