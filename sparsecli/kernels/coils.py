"""Products with coil maps [coil, set, row, column], and the sums that finish a sampled Fourier transform."""

from itertools import pairwise

import numpy as np

from sparsecli.core.arrays import Array, Integers
from sparsecli.kernels import extension


def seen_by(maps: Array, images: Array) -> Array:
    """Each coil's image [coil, row, column]: its maps times the images [set, row, column], over the sets."""
    if _is_compiled(maps, images):
        coil_images = np.empty_like(maps, shape=(len(maps), *maps.shape[2:]), order="C")
        extension.compiled.seen_by(*map(np.ascontiguousarray, (maps, images)), coil_images)
        return coil_images
    coil_images = maps[:, 0] * images[0]
    for index in range(1, len(images)):
        coil_images += maps[:, index] * images[index]
    return coil_images


def add_combined(maps: Array, coil_images: Array, total: Array) -> None:
    """Add the adjoint of `seen_by` to the contiguous `total`."""
    if _is_compiled(maps, coil_images, total):
        extension.compiled.add_combined(*map(np.ascontiguousarray, (maps, coil_images)), total)
        return
    for coil_maps, image in zip(maps, coil_images, strict=True):
        total += coil_maps.conj() * image


def gather_lines(twiddles: Array, starts: Integers, blocks: Array) -> Array:
    """lines[:, m] = Σ twiddles[m, q]·blocks[:, p, q] over q, for m from starts[p] up to starts[p + 1]."""
    lines = np.empty((len(blocks), len(twiddles), blocks.shape[-1]), blocks.dtype)
    if _is_compiled(twiddles, blocks):
        extension.compiled.gather_lines(twiddles, starts, np.ascontiguousarray(blocks), lines)
        return lines
    for block, (first, last) in enumerate(pairwise(starts)):
        lines[:, first:last] = twiddles[first:last] @ blocks[:, block]
    return lines


def spread_lines(twiddles: Array, starts: Integers, lines: Array) -> Array:
    """The adjoint of `gather_lines`."""
    blocks = np.empty((len(lines), len(starts) - 1, twiddles.shape[1], lines.shape[-1]), lines.dtype)
    if _is_compiled(twiddles, lines):
        extension.compiled.spread_lines(twiddles, starts, np.ascontiguousarray(lines), blocks)
        return blocks
    for block, (first, last) in enumerate(pairwise(starts)):
        blocks[:, block] = twiddles[first:last].conj().T @ lines[:, first:last]
    return blocks


def _is_compiled(*arrays: Array) -> bool:
    return extension.compiled is not None and all(array.dtype == np.complex64 for array in arrays)
