"""The level of white noise in a picture, from the directions in which its flatter patches do not vary.

The largest eigenvalues of the patches' covariance are dropped until the mean of the rest is at most their
median. That mean is σ² (Chen, Zhu and Heng, ICCV 2015).
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparsecli.core.arrays import Array

SIDE = 7
MAX_PATCHES = 60_000
# Each round keeps the patches whose variance is under this many times the noise's.
FLAT, ROUNDS = 3.0, 3
# The share of a patch that may lie at the ends of the range.
CLIPPED = 0.3


def noise_level(plane: Array) -> float:
    """The standard deviation, from patches without a NaN. It is 0 where there are too few of them."""
    if min(plane.shape) < SIDE:
        return 0.0
    windows = sliding_window_view(plane, (SIDE, SIDE))
    step = int(np.ceil(np.sqrt(windows[..., 0, 0].size / MAX_PATCHES)))
    # With the patches along the last axis, NumPy reduces over the others a whole row at a time.
    views = np.ascontiguousarray(windows[::step, ::step].transpose(2, 3, 0, 1)).reshape(SIDE, SIDE, -1)
    patches = views.reshape(SIDE**2, -1)
    # Clipped highlights and blank margins have lost their noise, and show it by repeating one value.
    clipped = (patches == np.nanmax(plane)) | (patches == np.nanmin(plane))
    blank = ((np.ptp(views, axis=0) == 0) | (np.ptp(views, axis=1) == 0)).any(axis=0)
    variances, usable, variance = patches.var(axis=0), (clipped.mean(axis=0) < CLIPPED) & ~blank, np.inf
    for _ in range(ROUNDS + 1):
        flat = patches.compress(usable & (variances < FLAT * variance), axis=1)
        if flat.shape[1] < 2 * SIDE**2:
            break
        eigenvalues = np.linalg.eigvalsh(np.cov(flat))
        while eigenvalues.mean() > np.median(eigenvalues) and len(eigenvalues) > 2:
            eigenvalues = eigenvalues[:-1]
        variance = max(eigenvalues.mean(), 0)
    return float(np.sqrt(variance)) if np.isfinite(variance) else 0.0
