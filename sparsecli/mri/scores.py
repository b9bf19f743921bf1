"""How near an image is to its reference, inside the body, and as fastMRI's evaluator sees it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparsecli.linear.operators import Array

SMOOTHING_PIXELS = 1.5
FOREGROUND_SHARE = 0.15
# SSIM's window and its two stabilising constants, as scikit-image sets them.
SSIM_WINDOW, SSIM_CONSTANTS = 7, (0.01, 0.03)


@dataclass(frozen=True)
class Score:
    """Both are taken over the foreground."""

    psnr: float
    """In dB, with the reference's maximum as the peak."""
    hfen: float
    """The relative error after a Laplacian of Gaussian: lost or false detail."""


def foreground(reference: Array) -> Array:
    """Where the smoothed reference exceeds a share of its 99th percentile, with holes filled."""
    from scipy import ndimage

    smooth = ndimage.gaussian_filter(reference, SMOOTHING_PIXELS)
    inside: Array = ndimage.binary_fill_holes(smooth > FOREGROUND_SHARE * np.percentile(smooth, 99))
    return inside


def score(image: Array, reference: Array) -> Score:
    """Score a magnitude image against a reference that is not zero throughout."""
    from scipy import ndimage

    peak = float(reference.max())
    reference = reference.astype(np.float64) / peak
    error, inside = image / peak - reference, foreground(reference)
    lost, detail = (
        np.linalg.norm(ndimage.gaussian_laplace(values, SMOOTHING_PIXELS)[inside])
        for values in (error, reference)
    )
    # Below the resolution of float32 an error means nothing, and zero would make the score infinite.
    error_size = max(float(np.sqrt(np.mean(error[inside] ** 2))), float(np.finfo(np.float32).eps))
    return Score(psnr=float(-20 * np.log10(error_size)), hfen=float(lost / detail))


@dataclass(frozen=True)
class Agreement:
    """One slice's part in a volume's scores: means over the slice, relative to the volume's peak."""

    squared_error: float
    energy: float
    ssim: float


def central_square(image: Array) -> Array:
    """What fastMRI's evaluator looks at: the middle rows, as many as the image is wide."""
    side = min(image.shape)
    return image[(len(image) - side) // 2 : (len(image) + side) // 2]


def agreement(image: Array, reference: Array, peak: float) -> Agreement:
    """Compare the images' central squares."""
    from scipy import ndimage

    ours, theirs = (central_square(values).astype(np.float64) / peak for values in (image, reference))

    def local_mean(values: Array) -> Array:
        margin = SSIM_WINDOW // 2
        means: Array = ndimage.uniform_filter(values, SSIM_WINDOW)[margin:-margin, margin:-margin]
        return means

    first, second = local_mean(ours), local_mean(theirs)
    product, squares = first * second, first**2 + second**2
    unbiased = SSIM_WINDOW**2 / (SSIM_WINDOW**2 - 1)
    covariance = unbiased * (local_mean(ours * theirs) - product)
    variances = unbiased * (local_mean(ours**2 + theirs**2) - squares)
    dark, flat = np.square(SSIM_CONSTANTS)
    similarity = (2 * product + dark) * (2 * covariance + flat) / ((squares + dark) * (variances + flat))
    return Agreement(
        float(np.mean((ours - theirs) ** 2)), float(np.mean(theirs**2)), float(similarity.mean())
    )


def volume_scores(slices: Sequence[Agreement]) -> dict[str, float]:
    """NMSE, PSNR and SSIM of a volume, background included."""
    error, energy, ssim = np.mean([(part.squared_error, part.energy, part.ssim) for part in slices], axis=0)
    error = max(error, float(np.finfo(np.float32).eps) ** 2)
    return {"nmse": float(error / energy), "psnr": float(-10 * np.log10(error)), "ssim": float(ssim)}
