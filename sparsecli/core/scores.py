"""The scores that every command and benchmark reports."""

import numpy as np

from sparsecli.core.arrays import Array

# The window and the two stabilising constants, as scikit-image sets them.
SSIM_WINDOW, SSIM_CONSTANTS = 7, (0.01, 0.03)
# How many standard deviations a normal interval reaches to each side.
NORMAL_90, NORMAL_95 = 1.6448536, 1.959964
CALIBRATION_BINS = 15


def psnr(mean_squared_error: float) -> float:
    """In dB, for a peak of 1. Below the resolution of float32 an error means nothing, so it stays finite."""
    return float(-10 * np.log10(max(mean_squared_error, float(np.finfo(np.float32).eps) ** 2)))


def ssim(ours: Array, theirs: Array) -> float:
    """The mean structural similarity of two grey pictures that run from 0 to 1."""
    from scipy import ndimage

    def local_mean(values: Array) -> Array:
        margin = SSIM_WINDOW // 2
        return np.asarray(ndimage.uniform_filter(values, SSIM_WINDOW)[margin:-margin, margin:-margin])

    first, second = local_mean(ours), local_mean(theirs)
    product, squares = first * second, first**2 + second**2
    unbiased = SSIM_WINDOW**2 / (SSIM_WINDOW**2 - 1)
    covariance = unbiased * (local_mean(ours * theirs) - product)
    variances = unbiased * (local_mean(ours**2 + theirs**2) - squares)
    dark, flat = np.square(SSIM_CONSTANTS)
    return float(
        np.mean((2 * product + dark) * (2 * covariance + flat) / ((squares + dark) * (variances + flat)))
    )


def rmse(errors: Array) -> float:
    """The root mean square of real or complex errors."""
    return float(np.sqrt(np.mean(np.abs(errors) ** 2)))


def coverage(errors: Array, half_widths: Array) -> float:
    """The share of the errors that lie within their intervals."""
    return float(np.mean(np.abs(errors) <= half_widths))


def log_loss(probabilities: Array, is_second: Array) -> float:
    """The mean of −ln p(the true class), from the probabilities of the second of two classes."""
    return -float(np.mean(np.log(np.maximum(np.where(is_second, probabilities, 1 - probabilities), 1e-15))))


def calibration_error(probabilities: Array, targets: Array) -> float:
    """The mean gap between confidence and accuracy, over equal bins of confidence."""
    confidence = probabilities.max(axis=0)
    right = probabilities.argmax(axis=0) == targets.argmax(axis=0)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def variance_scale(errors: Array, variances: Array | float) -> float:
    """The factor that makes predicted variances as large as the squared errors on held-out data.

    Every solver that calibrates its intervals does so by this ratio of means. It is 1 if nothing is
    predicted.
    """
    predicted = float(np.mean(variances))
    return float(np.mean(np.abs(errors) ** 2)) / predicted if predicted else 1.0
