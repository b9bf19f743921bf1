"""A smooth first guess of a picture, from which every solver starts."""

import numpy as np
from scipy.ndimage import gaussian_filter, zoom

from sparsecli.core.arrays import Array


def smooth_fill(picture: Array) -> Array:
    """Every NaN becomes a mean of the nearest measured pixels, however far they are."""
    gaps = np.isnan(picture)
    if not gaps.any():
        return picture
    return np.where(gaps, _local_means(np.nan_to_num(picture), (~gaps).astype(picture.dtype)), picture)


def enlarged(picture: Array, factor: int) -> Array:
    """Cubic interpolation, where each pixel is the middle of `factor` × `factor` new ones."""
    if factor == 1:
        return picture
    return np.array([zoom(plane, factor, mode="reflect", grid_mode=True) for plane in picture])


def _local_means(total: Array, weight: Array) -> Array:
    if max(total.shape[1:]) == 1:
        return np.asarray(total / np.where(weight > 0, weight, 1))
    total, weight = (gaussian_filter(part, (0, 0.8, 0.8)) for part in (total, weight))
    coarse = _local_means(total[:, ::2, ::2], weight[:, ::2, ::2]).repeat(2, axis=1).repeat(2, axis=2)
    coarse = gaussian_filter(coarse[:, : total.shape[1], : total.shape[2]], (0, 1, 1))
    return np.asarray((total + 0.01 * coarse) / (weight + 0.01))
