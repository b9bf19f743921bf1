"""How alike two pictures look."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# The window and the two stabilising constants, as scikit-image sets them.
SSIM_WINDOW, SSIM_CONSTANTS = 7, (0.01, 0.03)


def psnr(mean_squared_error: float) -> float:
    """In dB, for a peak of 1. Below the resolution of float32 an error means nothing, so it stays finite."""
    return float(-10 * np.log10(max(mean_squared_error, float(np.finfo(np.float32).eps) ** 2)))


def ssim(ours: NDArray[Any], theirs: NDArray[Any]) -> float:
    """The mean structural similarity of two grey pictures that run from 0 to 1."""
    from scipy import ndimage

    def local_mean(values: NDArray[Any]) -> NDArray[Any]:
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
