"""Sampling masks [readout, phase]: what was measured, its calibration centre, and thinning a full scan."""

from collections.abc import Iterable

import numpy as np

from sparsecli.core.arrays import Array

Region = tuple[slice, slice]

# The longest side of the calibration region. Coil maps are smooth, so more only costs time.
CALIBRATION_SIDE = 32
# Up to this share of zeros inside measured lines are values that rounded to zero, not gaps.
CHANCE_ZEROS = 0.01
# The share of all lines that thinning keeps in the centre, for the coil maps.
CENTRE_SHARE = 0.08
MIN_CENTRE_LINES = 8
# Thinning spaces the outermost lines (1 + this/2) times as widely as the innermost.
DENSITY_DECAY = 12


def measured_samples(filled: Array, declared: Array | None) -> Array:
    """The declared mask, or else `filled`: where any coil is not zero.

    A row or column that is zero throughout is padding or a partial-Fourier gap, whatever was declared.
    """
    if declared is not None:
        filled = filled & declared
    lines: Array = np.outer(filled.any(axis=1), filled.any(axis=0))
    expected = lines if declared is None else lines & declared
    return expected if filled.sum() >= (1 - CHANCE_ZEROS) * expected.sum() else filled


def on_grid(samples: Array, mask: Array) -> Array:
    """K-space [coil, row, column] from the samples [coil, sample] that `mask` marks."""
    kspace = np.zeros((len(samples), *mask.shape), samples.dtype)
    kspace.reshape(len(kspace), -1)[:, np.flatnonzero(mask)] = samples
    return kspace


def pooled_kspace(frames: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The mean k-space of frames, each given as samples and mask, and where any of them has a sample."""
    total, hits = np.zeros((), np.complex64), np.zeros((), np.float32)
    for samples, mask in frames:
        total, hits = total + on_grid(samples, mask), hits + mask
    return total / np.maximum(hits, 1), hits > 0


def has_lines(mask: Array) -> bool:
    """Whether every measured row has the same samples."""
    filled_rows = mask[mask.any(axis=1)]
    return bool((filled_rows == filled_rows[0]).all())


def is_unbroken(mask: Array) -> bool:
    """Whether the measured samples fill a rectangle: a full scan, perhaps padded or with partial Fourier."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return len(rows) == 0 or bool(mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].all())


def is_padded_full_scan(mask: Array) -> bool:
    """Whether only an even border is missing: zeros added for interpolation, not partial Fourier."""
    lines: list[Array] = [np.asarray(mask.any(axis=axis)) for axis in (0, 1)]
    return is_unbroken(mask) and all(abs(line.argmax() - line[::-1].argmax()) <= 2 for line in lines)


def calibration_region(mask: Array) -> Region:
    """A fully measured rectangle, grown side by side from the centre; empty if that is missing."""
    centre = [length // 2 for length in mask.shape]
    if not mask[tuple(centre)]:
        return slice(centre[0], centre[0]), slice(centre[1], centre[1])
    bounds = [[middle, middle + 1] for middle in centre]
    for _ in range(CALIBRATION_SIDE // 2):
        for axis, end in np.ndindex(2, 2):
            grown = [list(pair) for pair in bounds]
            grown[axis][end] += 1 if end else -1
            start, stop = grown[axis]
            fits = start >= 0 and stop <= mask.shape[axis] and stop - start <= CALIBRATION_SIDE
            if fits and mask[slice(*grown[0]), slice(*grown[1])].all():
                bounds = grown
    return slice(*bounds[0]), slice(*bounds[1])


def central_region(shape: tuple[int, ...], side: int = CALIBRATION_SIDE) -> Region:
    """The square around the centre of k-space, measured or not."""
    rows, columns = (slice(max(0, n // 2 - side // 2), min(n, n // 2 + side // 2)) for n in shape)
    return rows, columns


def region_shape(region: Region) -> tuple[int, int]:
    """The lengths of a region's sides."""
    return region[0].stop - region[0].start, region[1].stop - region[1].start


def thinned_lines(count: int, acceleration: float, frame: int = 0) -> Array:
    """A mask [phase] that keeps 1/acceleration of the lines. Each frame's fill the gaps of those before."""
    kept = max(1, round(count / acceleration))
    centre = centre_lines(count, kept, CENTRE_SHARE)
    return quantile_lines(np.ones(count, bool), centre, kept, frame * (5**0.5 - 1) / 2)


def centre_lines(count: int, kept: int, share: float) -> Array:
    """The mask of the full centre, which is this share of all lines unless few are kept."""
    width = min(kept, max(MIN_CENTRE_LINES, min(round(share * count), kept // 2)))
    frequency = np.arange(count) - count // 2
    return np.asarray((frequency >= -(width // 2)) & (frequency < width - width // 2))


def equispaced_lines(allowed: Array, centre: Array, kept: int) -> Array:
    """The centre, and other allowed lines as evenly as they can be, to make `kept` in all."""
    mask, outer = centre.copy(), np.flatnonzero(allowed & ~centre)
    mask[outer[evenly_spaced(len(outer), kept - int(centre.sum()))]] = True
    return mask


def random_lines(allowed: Array, centre: Array, kept: int, random: np.random.Generator) -> Array:
    """The same, with the others drawn from `line_density`."""
    mask, outer = centre.copy(), np.flatnonzero(allowed & ~centre)
    density = line_density(len(mask))[outer]
    mask[random.choice(outer, kept - int(centre.sum()), replace=False, p=density / density.sum())] = True
    return mask


def line_density(count: int) -> Array:
    """1/(1 + DENSITY_DECAY·|k|/count)."""
    return np.asarray(1 / (1 + DENSITY_DECAY * np.abs(np.arange(count) - count // 2) / count))


def evenly_spaced(length: int, count: int) -> Array:
    """The middles of `count` equal stretches of a range, or all of a shorter range."""
    count = min(count, length)
    return np.asarray((2 * np.arange(count) + 1) * length // (2 * count or 1))


def quantile_lines(allowed: Array, centre: Array, kept: int, shift: float = 0.0) -> Array:
    """The centre, and other allowed lines at equal quantiles of `line_density`, moved by `shift` steps."""
    mask, outer, wanted = centre.copy(), np.flatnonzero(allowed & ~centre), kept - int(centre.sum())
    density = line_density(len(mask))[outer]
    # No line can be taken twice: those that would be are certain, and the rest share what is left.
    while wanted and (certain := density * wanted >= density.sum()).any():
        mask[outer[certain]] = True
        outer, density, wanted = outer[~certain], density[~certain], wanted - int(certain.sum())
    if wanted > 0:
        # The quantiles are off-centre, so that lines do not pair up with their mirror images.
        quantiles = (np.arange(wanted) + (0.25 + shift) % 1) / wanted * density.sum()
        mask[outer[np.searchsorted(np.cumsum(density), quantiles)]] = True
    return mask


def full_centre(mask: Array, region: Region) -> tuple[int, ...]:
    """The sides of the calibration region, were they not limited to what the coil maps need."""
    if 0 in region_shape(region):
        return 0, 0
    sides = []
    for whole in np.asarray(mask[:, region[1]].all(axis=1)), np.asarray(mask[region[0]].all(axis=0)):
        gaps = np.flatnonzero(~np.pad(whole, 1)) - 1
        sides.append(int(gaps[gaps > len(whole) // 2].min() - gaps[gaps < len(whole) // 2].max() - 1))
    return tuple(sides)


def calibration_block(calibration: Array) -> Array:
    """The fully sampled block at the centre of the last two axes."""
    filled = np.asarray(calibration.any(axis=tuple(range(calibration.ndim - 2))))
    rows, columns = calibration_region(measured_samples(filled, None))
    return calibration[..., rows, columns]
