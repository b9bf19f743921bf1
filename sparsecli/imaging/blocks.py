"""A sample of a picture's square blocks, in which its noise is measured."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparsecli.core.arrays import Array

# The share of a block that may lie at the ends of the range.
CLIPPED = 0.3


def noisy_blocks(pictures: Array, side: int, count: int, min_step: int = 1) -> Array:
    """Up to about `count` blocks [channel, block, row, column] of pictures [picture, channel, row, column].

    Clipped highlights and blank margins have lost their noise, and show it by repeating one value. They are
    left out, as are blocks with a NaN.
    """
    channels = pictures.shape[1]
    if min(pictures.shape[2:]) < side or np.isnan(pictures).all():
        return np.empty((channels, 0, side, side), pictures.dtype)
    windows = sliding_window_view(pictures, (side, side), axis=(2, 3))
    step = max(int(np.ceil(np.sqrt(windows[:, 0, ..., 0, 0].size / count))), min_step)
    # With the blocks along the last axis, NumPy reduces over the others a whole row at a time.
    blocks = np.ascontiguousarray(windows[:, :, ::step, ::step].transpose(1, 4, 5, 0, 2, 3))
    blocks = blocks.reshape(channels, side, side, -1)
    clipped = ((blocks == np.nanmax(pictures)) | (blocks == np.nanmin(pictures))).mean(axis=(1, 2)) >= CLIPPED
    blank = ((np.ptp(blocks, axis=1) == 0) | (np.ptp(blocks, axis=2) == 0)).any(axis=1)
    # A channel that is blank throughout must not take the others' blocks with it.
    spoiled = (clipped | blank)[~blank.all(axis=1)].any(axis=0) | blank.all(axis=0)
    return np.moveaxis(blocks.compress(~spoiled & ~np.isnan(blocks).any(axis=(0, 1, 2)), axis=3), 3, 1)


def block_frequencies(side: int) -> Array:
    """The length of each frequency of a block's cosine transform, in cycles a pixel."""
    return np.asarray(np.hypot(*np.indices((side, side))) / (2 * side))
