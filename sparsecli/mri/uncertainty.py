"""How far each pixel may lie from the full scan's: a posterior variance, calibrated on the scan itself.

The frames are solved again without some of their samples. If the posterior were right, the image would move
by as much as those samples lower the variance. The ratio of the two scales the variance, and where the image
moved shapes it.
"""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.scores import variance_scale
from sparsecli.kernels.shifts import neighbourhood_sum
from sparsecli.mri.calibration import Calibration
from sparsecli.mri.coils import unit_phase
from sparsecli.mri.fourier import root_sum_of_squares
from sparsecli.mri.frames import Frame
from sparsecli.mri.pixel_variances import MAX_EXACT_LINES, DrawnVariances, ExactVariances, PixelVariances
from sparsecli.mri.scores import FOREGROUND_SHARE, SMOOTHING_PIXELS, foreground
from sparsecli.mri.solver import Fit, ReconstructionSettings, chosen_prior, solve

# A fold gets this share of the fit's iterations. With fewer, the movement is mostly unfinished work.
FOLD_EFFORT = 0.75
# The share of the map that follows the image's movement, and that movement's smoothing, in pixels.
MOVEMENT_SHARE, MOVEMENT_PIXELS = 0.4, 5.0
# The share of the movement that counts as signal even if noise could explain it all.
LEAST_SIGNAL = 0.25
# On the variance. Unless lines alias, errors sit at edges, and intervals from their variance are too wide.
EDGE_MARGIN = 0.5


@dataclass(frozen=True)
class PixelUncertainty:
    """The variance of the magnitude [frame, row, column], in the calibration's units."""

    variance: Array
    held_out: float = 0.0
    """The share of the samples that calibrated it; 0 if none could be spared."""


def noise_variance(frame: Frame) -> Array:
    """For a full scan: the half of the noise that lies along the signal."""
    return np.asarray(frame.calibration.noise**2 / 2 * frame.encoding.sampled * _gain(frame.calibration))


def pixel_uncertainty(fit: Fit, settings: ReconstructionSettings, *, threads: int = 1) -> PixelUncertainty:
    """For every frame of a fit. Each has the posterior that it would have alone, and all share one scale."""
    from scipy.ndimage import gaussian_filter

    frames, magnitudes = fit.frames, _magnitudes(fit)
    folds = list(zip(*(frame.encoding.folds(settings.seed) for frame in frames), strict=False))
    effort = math.ceil(FOLD_EFFORT * len(fit.solution.dual_residuals))
    movements = []
    for fold in folds:
        thinned = [dataclasses.replace(frame, encoding=one) for frame, one in zip(frames, fold, strict=True)]
        refit = solve(thinned, dataclasses.replace(settings, iterations=effort), threads=threads)
        movements.append(_magnitudes(refit) - magnitudes)

    variances, ratios, held_out = np.empty_like(magnitudes), [], 0.0
    for index, (frame, magnitude) in enumerate(zip(frames, magnitudes, strict=True)):
        inside, posterior = foreground(magnitude), _posterior(fit, index, settings)
        # Where the maps are zero, so is the image, whatever the prior allows.
        shape = posterior.variance * frame.calibration.maps.any(axis=(0, 1))
        # Texture and the maps' error grow with brightness, which the prior does not know.
        shape = shape * np.sqrt(gaussian_filter(magnitude, SMOOTHING_PIXELS) + FOREGROUND_SHARE)
        shape, moved = _unit_mean(shape, inside), np.zeros_like(magnitude)
        for fold, movement in zip(folds, movements, strict=True):
            held = frame.encoding.sampled - fold[index].sampled
            growth = fit.prior.unit**2 * max(posterior.growth(fold[index], inside), 0)
            # The held samples' own noise moves the image too, and is none of the posterior's doing.
            noise = frame.calibration.noise**2 / 2 * held
            observed = float(np.mean(np.square(movement[index][inside])))
            signal = max(observed - noise, LEAST_SIGNAL * observed)
            ratios.append(variance_scale(np.sqrt(signal), growth / 2))
            moved += np.square(movement[index])
            held_out += held / frame.encoding.sampled / len(frames)
        if folds:
            shape += MOVEMENT_SHARE * (_unit_mean(gaussian_filter(moved, MOVEMENT_PIXELS), inside) - shape)
        margin = 1.0 if len(frames) == 1 and _aliases(frame.encoding.lines) else EDGE_MARGIN
        variances[index] = margin * fit.prior.unit**2 / 2 * float(posterior.variance[inside].mean()) * shape
    if ratios:
        # One line can rule a fold, which a geometric mean forgives.
        ratio = float(np.prod(np.power(ratios, 1 / len(ratios))))
        # Movement past the prediction is in part the thinner scan breaking down, which the whole does not.
        variances *= min(ratio, math.sqrt(ratio))
    return PixelUncertainty(np.array(list(map(against_full_scan, variances, frames))), held_out)


def against_full_scan(variance: Array, frame: Frame) -> Array:
    """From a posterior variance in the virtual coils. The full scan also has the missing samples' noise."""
    unmeasured = frame.calibration.noise**2 / 2 * (1 - frame.encoding.sampled)
    return np.asarray((variance + unmeasured) * _gain(frame.calibration), variance.dtype)


def _aliases(lines: Array | None) -> bool:
    """Whether whole lines are missing between measured ones, as they are not under partial Fourier."""
    return lines is not None and bool((np.diff(np.flatnonzero(lines)) > 1).any())


def _magnitudes(fit: Fit) -> Array:
    return np.stack([root_sum_of_squares(fit.coil_images(index)[0]) for index in range(len(fit.frames))])


def _posterior(fit: Fit, index: int, settings: ReconstructionSettings) -> PixelVariances:
    encoding, maps = fit.frames[index].encoding, fit.maps[index]
    images = fit.solution.estimate[index, : maps.shape[1]]
    # The variances need a frame that is the same at every shift, which a wavelet is not.
    prior = chosen_prior(dataclasses.replace(settings, wavelet=None), fit.prior.unit, is_real=True)
    if not fit.is_real:
        phase = unit_phase(neighbourhood_sum(images.copy()))
        maps, images = maps * phase, images * phase.conj()
    if encoding.lines is not None and len(encoding.lines) <= MAX_EXACT_LINES:
        return ExactVariances(encoding.lines, maps, images, prior)
    return DrawnVariances(encoding, maps, images, prior, seed=settings.seed)


def _gain(calibration: Calibration) -> Array:
    """The variance in the real coils for a unit of it in the virtual ones, which whitening makes uneven."""
    if not calibration.is_whitened:
        return np.ones(calibration.maps.shape[2:], np.float32)
    gain = np.square(root_sum_of_squares(np.tensordot(calibration.unmixing, calibration.maps[:, 0], 1)))
    return np.where(gain > 0, gain, 1)


def _unit_mean(values: Array, inside: Array) -> Array:
    return np.asarray(values / (values[inside].mean() or 1))
