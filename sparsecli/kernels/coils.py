"""Products with coil maps [coil, set, row, column], and the update of measured lines."""

import math

import numpy as np

from sparsecli.core.arrays import Array, Integers
from sparsecli.kernels import extension


def aligned(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """An empty array that starts on a cache line. A vector that straddles two takes twice as long to load."""
    room = np.empty(math.prod(shape) * dtype.itemsize + 64, np.uint8)
    first = -room.__array_interface__["data"][0] % 64
    return room[first : first - 64].view(dtype).reshape(shape)


def seen_by(maps: Array, images: Array, first: int = 0, *, out: Array | None = None) -> Array:
    """Each coil's image [coil, row, column]: its maps times the images [set, row, column], over the sets.

    The maps may cover only some of the images' columns, from `first` on.
    """
    if out is None:
        out = aligned((len(maps), *maps.shape[2:]), np.result_type(maps, images))
    if _is_compiled(maps, images):
        extension.compiled.seen_by(np.ascontiguousarray(maps), np.ascontiguousarray(images), out, first)
        return out
    images = images[..., first : first + maps.shape[-1]]
    np.multiply(maps[:, 0], images[0], out=out)
    for index in range(1, len(images)):
        out += maps[:, index] * images[index]
    return out


def add_combined(maps: Array, coil_images: Array, total: Array, first: int = 0) -> None:
    """Add the adjoint of `seen_by` to the contiguous `total`."""
    if _is_compiled(maps, coil_images, total):
        extension.compiled.add_combined(*map(np.ascontiguousarray, (maps, coil_images)), total, first)
        return
    for coil_maps, image in zip(maps, coil_images, strict=True):
        total[..., first : first + maps.shape[-1]] += coil_maps.conj() * image


def direct_factor(length: int) -> int:
    """The prime factor of a length that an FFT is slow at, and `update_lines` fast; or else 1."""
    primes = (61, 59, 53, 47, 43, 41, 37, 31, 29, 23, 19, 17, 13) if extension.compiled else ()
    return next((prime for prime in primes if length % prime == 0), 1)


def update_lines(
    twiddles: Array,
    block_of: Integers,
    data: Array,
    kept: float,
    gain: float,
    multiplier: Array,
    blocks: Array,
) -> None:
    """multiplier ← kept·multiplier + gain·(T·blocks − data), and then blocks ← Tᴴ·multiplier, in place.

    `blocks` is [coil, block, q, column], and line m of T·blocks is
    Σ twiddles[m, q]·blocks[:, block_of[m], q]. `block_of` does not fall.
    """
    if _is_compiled(twiddles, data, multiplier, blocks):
        extension.compiled.update_lines(twiddles, block_of, data, kept, gain, multiplier, blocks)
        return
    multiplier *= kept
    multiplier += gain * ((twiddles[..., None] * blocks[:, block_of]).sum(axis=2) - data)
    used, starts = np.unique(block_of, return_index=True)
    spread = twiddles.conj()[..., None] * multiplier[:, :, None]
    blocks[...] = 0
    blocks[:, used] = spread if len(used) == len(block_of) else np.add.reduceat(spread, starts, axis=1)


def _is_compiled(*arrays: Array) -> bool:
    return extension.compiled is not None and all(array.dtype == np.complex64 for array in arrays)
