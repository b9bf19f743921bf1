"""The window of a convolution or a pooling, from its attributes."""

from typing import Any

import numpy as np

from sparsecli.network.arrays import Shape
from sparsecli.network.windows import Window


def window_of(attributes: dict[str, Any], input_lengths: Shape, kernel: Shape) -> Window:
    """With its padding written out. Rounding the output's size up is more padding at the end."""
    axes, lengths = len(kernel), np.array(input_lengths)
    strides, dilations = (np.array(attributes.get(key, [1] * axes)) for key in ("strides", "dilations"))
    before, after = np.reshape(attributes.get("pads", [0] * 2 * axes), (2, axes))
    reach = dilations * (np.array(kernel) - 1) + 1
    if (automatic := attributes.get("auto_pad", b"")).startswith(b"SAME"):
        total = np.maximum((-(-lengths // strides) - 1) * strides + reach - lengths, 0)
        before = total // 2 if automatic == b"SAME_UPPER" else total - total // 2
        after = total - before
    elif attributes.get("ceil_mode"):
        last = -(-(lengths + before + after - reach) // strides)
        last -= last * strides >= lengths + before  # No window starts in the padding.
        after = np.maximum(after, last * strides + reach - lengths - before)
    return Window(kernel, *(tuple(part.tolist()) for part in (strides, dilations, before, after)))
