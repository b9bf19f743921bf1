"""How near an image is to its reference, inside the body, and as fastMRI's evaluator sees it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.scores import NORMAL_90, coverage, psnr, ssim

SMOOTHING_PIXELS = 1.5
FOREGROUND_SHARE = 0.15


@dataclass(frozen=True)
class ImageScore:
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


def score(image: Array, reference: Array) -> ImageScore:
    """Score a magnitude image against a reference that is not zero throughout."""
    from scipy import ndimage

    peak = float(reference.max())
    reference = reference.astype(np.float64) / peak
    error, inside = image / peak - reference, foreground(reference)
    lost, detail = (
        np.linalg.norm(ndimage.gaussian_laplace(values, SMOOTHING_PIXELS)[inside])
        for values in (error, reference)
    )
    return ImageScore(psnr=psnr(float(np.mean(error[inside] ** 2))), hfen=float(lost / detail))


def foreground_coverage(image: Array, std: Array, reference: Array) -> float:
    """The share of the foreground in which the 90% interval holds the reference."""
    inside = foreground(reference)
    return coverage((image - reference)[inside], NORMAL_90 * std[inside])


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
    ours, theirs = (central_square(values).astype(np.float64) / peak for values in (image, reference))
    return Agreement(float(np.mean((ours - theirs) ** 2)), float(np.mean(theirs**2)), ssim(ours, theirs))


def volume_scores(slices: Sequence[Agreement]) -> dict[str, float]:
    """NMSE, PSNR and SSIM of a volume, background included."""
    error, energy, similarity = np.mean([(s.squared_error, s.energy, s.ssim) for s in slices], axis=0)
    return {
        "fastmri_nmse": float(error / energy),
        "fastmri_psnr": psnr(error),
        "fastmri_ssim": float(similarity),
    }
