"""The undecimated Haar transform B of periodic planes, its adjoint, and the shrinkage between the two.

The bands of each level are the differences across and down, and the mixed one. The last band is what remains.
"""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.kernels import extension
from sparsecli.kernels.parts import from_parts, to_parts
from sparsecli.kernels.shifts import with_shifted


def analysis(image: Array, levels: int) -> Array:
    """B·image: [..., row, column] → [3·levels + 1, ..., row, column]."""
    bands = np.empty((3 * levels + 1, *image.shape), image.dtype)
    if extension.compiled and image.dtype == np.float32:
        extension.compiled.haar_analysis(_planes(image), _planes(bands, len(bands)))
        return bands
    coarse, low, high = bands[-1], np.empty_like(bands[0]), np.empty_like(bands[0])
    for level in range(levels):
        across, down, mixed = bands[3 * level : 3 * level + 3]
        np.multiply(coarse if level else image, 0.25, out=coarse)
        _split(coarse, 2**level, -2, low, high)
        _split(low, 2**level, -1, coarse, across)
        _split(high, 2**level, -1, down, mixed)
    return bands


def synthesis(bands: Array) -> Array:
    """Bᵀ·bands."""
    coarse = bands[-1]
    image: Array = np.empty(coarse.shape, coarse.dtype)
    if extension.compiled and bands.dtype == np.float32:
        extension.compiled.haar_synthesis(_planes(bands, len(bands)), _planes(image))
        return image
    low, high, *work = (np.empty_like(image) for _ in range(4))
    for level in reversed(range(len(bands) // 3)):
        across, down, mixed = bands[3 * level : 3 * level + 3]
        _merge(coarse, across, 2**level, -1, low, work)
        _merge(down, mixed, 2**level, -1, high, work)
        _merge(low, high, 2**level, -2, image, work)
        image *= 0.25
        coarse = image
    return image


def shrink(image: Array, penalty: float, kept: float, shares: Array, multiplier: Array) -> Array:
    """multiplier ← kept·multiplier + S·(multiplier + penalty·B·image), in place. Returns Bᵀ·multiplier.

    The image is complex, and the multiplier [band, part, ...]. `shares` [4·levels + 1, part, ...] holds S:
    for each level the gradient's symmetric 2 × 2 matrix (its diagonal, then the entry beside it) and the
    mixed band's factor; and last the coarse band's.
    """
    if extension.compiled and image.dtype == np.complex64:
        out = np.empty(image.shape, image.dtype)
        stacks = (_planes(stack, len(stack), 2) for stack in (shares, multiplier))
        extension.compiled.haar_shrink(_planes(image), penalty, kept, *stacks, _planes(out))
        return out
    scaled = analysis(penalty * to_parts(image), len(multiplier) // 3)
    scaled += multiplier
    multiplier *= kept
    multiplier[0::3] += shares[0::4] * scaled[0::3]
    multiplier[0:-1:3] += shares[2::4] * scaled[1::3]
    multiplier[1::3] += shares[1::4] * scaled[1::3] + shares[2::4] * scaled[0:-1:3]
    multiplier[2::3] += shares[3::4] * scaled[2::3]
    return from_parts(synthesis(multiplier))


def _planes(values: Array, *leading: int) -> Array:
    return np.ascontiguousarray(values).reshape(*leading, -1, *values.shape[-2:])


def _split(values: Array, shift: int, axis: int, low: Array, high: Array) -> None:
    with_shifted(np.add, values, values, shift, axis, low)
    with_shifted(np.subtract, values, values, shift, axis, high)


def _merge(low: Array, high: Array, shift: int, axis: int, out: Array, work: list[Array]) -> None:
    """The adjoint of `_split`."""
    with_shifted(
        np.add, np.add(low, high, out=work[0]), np.subtract(low, high, out=work[1]), -shift, axis, out
    )
