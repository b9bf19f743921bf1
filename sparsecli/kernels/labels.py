"""Labels on a grid, under a prior that follows the neighbourhood."""

import numpy as np

from sparsecli.core.arrays import Array, Integers
from sparsecli.kernels import extension


def local_labels(scores: Array, offsets: Array, sizes: Array, radius: int) -> Integers:
    """The most probable group [row, column], for log likelihoods `scores` + `offsets`. Overwrites `scores`.

    `scores` is single precision [group, row, column]. A first posterior takes a group's prior probability
    from its size. The second takes it from the mean of the first within `radius`, mirrored at the borders.
    """
    offsets, sizes = (offsets + np.log(sizes)).astype(np.float32), sizes.astype(np.float32)
    if extension.compiled:
        labels = np.zeros(scores.shape[1:], np.int64)
        extension.compiled.local_labels(scores, offsets, sizes, radius, labels)
        return labels
    from scipy.ndimage import uniform_filter

    scores += offsets[:, None, None]
    shares = np.exp(np.maximum(scores - scores.max(axis=0), -30))
    shares /= shares.sum(axis=0)
    nearby = uniform_filter(shares, 2 * radius + 1, axes=(1, 2))
    return np.asarray((shares * nearby / sizes[:, None, None]).argmax(axis=0))
