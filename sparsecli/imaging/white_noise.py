"""The level of white noise in a picture, from the directions in which its flatter patches do not vary.

The largest eigenvalues of the patches' covariance are dropped until the mean of the rest is at most their
median. That mean is σ² (Chen, Zhu and Heng, ICCV 2015).
"""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.imaging.blocks import noisy_blocks

SIDE = 7
MAX_PATCHES = 60_000
# Each round keeps the patches whose variance is under this many times the noise's.
FLAT, ROUNDS = 3.0, 3


def noise_level(planes: Array) -> float:
    """The standard deviation in one channel [..., row, column]. It is 0 where too few patches show it."""
    (blocks,) = noisy_blocks(planes.reshape(-1, 1, *planes.shape[-2:]), SIDE, MAX_PATCHES)
    patches = blocks.reshape(-1, SIDE**2).T
    variances, variance = patches.var(axis=0), np.inf
    for _ in range(ROUNDS + 1):
        flat = patches.compress(variances < FLAT * variance, axis=1)
        if flat.shape[1] < 2 * SIDE**2:
            break
        eigenvalues = np.linalg.eigvalsh(np.cov(flat))
        while eigenvalues.mean() > np.median(eigenvalues) and len(eigenvalues) > 2:
            eigenvalues = eigenvalues[:-1]
        variance = max(eigenvalues.mean(), 0)
    return float(np.sqrt(variance)) if np.isfinite(variance) else 0.0
