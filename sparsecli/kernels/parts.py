"""Complex arrays as two real ones."""

import numpy as np

from sparsecli.core.arrays import Array


def to_parts(image: Array) -> Array:
    """The real and the imaginary part, along a new first axis."""
    return np.stack([image.real, image.imag])


def from_parts(parts: Array) -> Array:
    """The inverse of `to_parts`."""
    image = np.empty(parts.shape[1:], np.result_type(parts, np.complex64))
    image.real, image.imag = parts
    return image
