"""How near an image is to its reference, inside the body."""

from dataclasses import dataclass

import numpy as np

from sparsecli.linear.operators import Array

SMOOTHING_PIXELS = 1.5
FOREGROUND_SHARE = 0.15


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
