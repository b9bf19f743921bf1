"""How far each pixel may lie from the full scan's: a posterior variance, calibrated on the scan itself.

The slice is solved again without some of its samples. If the posterior were right, the image would move by
as much as those samples lower the variance. The ratio of the two scales the variance, and where the image
moved shapes it.
"""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.scores import variance_scale
from sparsecli.kernels.shifts import neighbourhood_sum
from sparsecli.linear.admm import Solution
from sparsecli.mri.calibration import Calibration
from sparsecli.mri.coils import unit_phase
from sparsecli.mri.fourier import root_sum_of_squares
from sparsecli.mri.pixel_variances import MAX_EXACT_LINES, DrawnVariances, ExactVariances, PixelVariances
from sparsecli.mri.sampling import has_lines
from sparsecli.mri.scores import FOREGROUND_SHARE, SMOOTHING_PIXELS, foreground
from sparsecli.mri.solver import ReconstructionSettings, misfit_level, slice_prior, solve, solving_maps

# A fold holds out one outer line or sample in so many. More of them moves further from the scan's own mask.
HOLD_ONE_IN = 4
# A few lines are a noisy sample, so lines get a second fold. Thousands of scattered samples need none.
LINE_FOLDS = (1, 3)
# A fold gets this share of the slice's iterations. With fewer, the movement is mostly unfinished work.
FOLD_EFFORT = 0.75
# The share of the map that follows the image's movement, and that movement's smoothing, in pixels.
MOVEMENT_SHARE, MOVEMENT_PIXELS = 0.4, 5.0
# On the variance. Scattered errors have tails so heavy that intervals from their variance are too wide.
SCATTERED_MARGIN = 0.5


@dataclass(frozen=True)
class PixelUncertainty:
    """The variance of the magnitude [row, column], in the calibration's units."""

    variance: Array
    held_out: float = 0.0
    """The share of the samples that calibrated it; 0 if none could be spared."""


def noise_uncertainty(calibration: Calibration) -> PixelUncertainty:
    """For a full scan: the half of the noise that lies along the signal."""
    return PixelUncertainty(calibration.noise**2 / 2 * calibration.mask.mean() * _gain(calibration))


def pixel_uncertainty(
    calibration: Calibration,
    settings: ReconstructionSettings,
    solution: Solution,
    coil_images: Array,
    *,
    threads: int = 1,
) -> PixelUncertainty:
    """For the solver's solution, and the coil images that it gave."""
    from scipy.ndimage import gaussian_filter

    mask, noise = calibration.mask, misfit_level(calibration)
    magnitude = root_sum_of_squares(coil_images)
    inside, posterior = foreground(magnitude), _posterior(calibration, settings, solution.estimate)
    # Where the maps are zero, so is the image, whatever the prior allows.
    shape = posterior.variance * calibration.maps.any(axis=(0, 1))
    # Texture and the maps' error grow with brightness, which the prior does not know.
    shape = shape * np.sqrt(gaussian_filter(magnitude, SMOOTHING_PIXELS) + FOREGROUND_SHARE)
    expected = noise**2 / 2 * float(posterior.variance[inside].mean())

    folds, moved, ratios = _folds(calibration, settings.seed), np.zeros_like(magnitude), []
    brief = dataclasses.replace(settings, iterations=math.ceil(FOLD_EFFORT * len(solution.dual_residuals)))
    for held in folds:
        kept = mask & ~held
        without = dataclasses.replace(calibration, mask=kept, kspace=calibration.kspace * kept)
        movement = root_sum_of_squares(solve(without, brief, threads=threads)[0]) - magnitude
        moved += np.square(movement)
        predicted = noise**2 * max(posterior.growth(kept, inside), 0) + calibration.noise**2 * held.mean()
        ratios.append(variance_scale(movement[inside], predicted / 2))
    shape = _unit_mean(shape, inside)
    if folds:
        shape += MOVEMENT_SHARE * (_unit_mean(gaussian_filter(moved, MOVEMENT_PIXELS), inside) - shape)
        # One line can rule a fold, which a geometric mean forgives.
        expected *= np.prod(ratios) ** (1 / len(ratios))
    unmeasured_noise = calibration.noise**2 / 2 * (1 - mask.mean())
    margin = 1.0 if has_lines(mask) else SCATTERED_MARGIN
    variance = (margin * expected * shape + unmeasured_noise) * _gain(calibration)
    return PixelUncertainty(variance, float(sum(held.sum() for held in folds) / mask.sum()))


def _posterior(calibration: Calibration, settings: ReconstructionSettings, images: Array) -> PixelVariances:
    mask, (maps, is_real) = calibration.mask, solving_maps(calibration, settings)
    # The variances need a frame that is the same at every shift, which a wavelet is not.
    prior = slice_prior(calibration, dataclasses.replace(settings, wavelet=None), is_real=True)
    if not is_real:
        phase = unit_phase(neighbourhood_sum(images.copy()))
        maps, images = maps * phase, images * phase.conj()
    if has_lines(mask) and len(mask) <= MAX_EXACT_LINES:
        return ExactVariances(mask, maps, images, prior)
    return DrawnVariances(mask, maps, images, prior, seed=settings.seed)


def _folds(calibration: Calibration, seed: int) -> list[Array]:
    """The samples to hold out. The centre stays, as the maps and the phase came from it."""
    outer = calibration.mask.copy()
    if has_lines(calibration.mask):
        outer[calibration.region[0]] = False
        lines = np.flatnonzero(outer.any(axis=1))
        ranked = lines[np.argsort(np.abs(lines - len(outer) // 2 + 0.25))]
        rows = np.arange(len(outer))[:, None]
        folds = [outer & np.isin(rows, ranked[first::HOLD_ONE_IN]) for first in LINE_FOLDS]
    else:
        outer[calibration.region] = False
        folds = [outer & (np.random.default_rng(seed).random(outer.shape) < 1 / HOLD_ONE_IN)]
    return [held for held in folds if 0 < held.sum() < calibration.mask.sum()]


def _gain(calibration: Calibration) -> Array:
    """The variance in the real coils for a unit of it in the virtual ones, which whitening makes uneven."""
    if not calibration.is_whitened:
        return np.ones(calibration.mask.shape, np.float32)
    gain = np.square(root_sum_of_squares(np.tensordot(calibration.unmixing, calibration.maps[:, 0], 1)))
    return np.where(gain > 0, gain, 1)


def _unit_mean(values: Array, inside: Array) -> Array:
    return np.asarray(values / (values[inside].mean() or 1))
