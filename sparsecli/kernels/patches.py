"""Square patches, read from and added to a picture in place: all of them at once would not fit in any cache.

A picture is single precision [layer, row, column], where a layer is one channel of one plane. A patch is
[layer·row·column], through `depth` layers or else all. A corner is the place of a patch's first value in the
flattened picture.
"""

import numpy as np

from sparsecli.core.arrays import Array, Integers
from sparsecli.kernels import extension

# Patches in a block that stays in cache.
BLOCK = 1024
# The patches side by side that `patch_distances` compares in one go.
SEARCH_WIDTH = 32


def patch_places(shape: tuple[int, ...], corners: Integers, side: int, depth: int = 0) -> Integers:
    """Where the values of each patch lie in the flattened picture."""
    offsets = np.ravel_multi_index(np.ix_(*map(range, (depth or shape[0], side, side))), shape)
    return np.asarray(corners[..., None] + offsets.ravel())


def cut_patches(
    picture: Array, corners: Integers, side: int, depth: int = 0, *, centred: bool = True
) -> Array:
    """The patches, each without the means of its layers if `centred`."""
    if extension.compiled:
        patches = np.empty((len(corners), (depth or len(picture)) * side**2), np.float32)
        _check(extension.compiled.cut_patches(picture, corners, side, int(centred), patches))
        return patches
    patches = picture.take(patch_places(picture.shape, corners, side, depth))
    if centred:
        layers = patches.reshape(-1, side**2)
        layers -= layers.mean(axis=1, keepdims=True)
    return patches


def add_patches(picture: Array, corners: Integers, side: int, patches: Array, weights: Array) -> None:
    """Add each patch, times its weight, to the picture."""
    if extension.compiled:
        _check(extension.compiled.add_patches(picture, corners, side, np.ascontiguousarray(patches), weights))
    else:
        places = patch_places(picture.shape, corners, side, patches.shape[1] // side**2)
        np.add.at(picture.reshape(-1), places.ravel(), (patches * weights[:, None]).ravel())


def patch_energies(picture: Array, corners: Integers, side: int, bases: list[Array], wanted: Array) -> Array:
    """‖basis·patch‖² as [basis, row, column], for `corners` [row, column] and bases [axis, value].

    The patches keep their means. `wanted` [basis, ⌈rows/4⌉, ⌈columns/16⌉] picks tiles of 4 × 16 patches, and
    the others get −∞.
    """
    axes, ranks = np.ascontiguousarray(np.vstack(bases)), np.array(list(map(len, bases)), np.int64)
    energies = np.empty((len(bases), *corners.shape), np.float32)
    if extension.compiled:
        flags = np.ascontiguousarray(wanted, np.int64)
        _check(extension.compiled.patch_energies(picture, corners, side, axes, ranks, flags, energies))
        return energies
    membership = np.repeat(np.eye(len(bases), dtype=np.float32), ranks, axis=1)
    for row, row_corners in enumerate(corners):
        along = (
            axes @ picture.take(patch_places(picture.shape, row_corners, side, axes.shape[1] // side**2)).T
        )
        chosen = wanted[:, row // 4].repeat(16, axis=1)[:, : len(row_corners)]
        energies[:, row] = np.where(chosen, membership @ np.square(along, out=along), -np.inf)
    return energies


def patch_distances(
    picture: Array, corners: Integers, starts: Integers, rows: Integers, side: int, depth: int
) -> Array:
    """The squared distances [patch, row, column] to the patches at start + row + column."""
    distances = np.empty((len(corners), len(rows), SEARCH_WIDTH), np.float32)
    if extension.compiled:
        size = depth * side**2
        _check(extension.compiled.patch_distances(picture, corners, starts, rows, side, size, distances))
        return distances
    lines = np.lib.stride_tricks.sliding_window_view(picture.ravel(), SEARCH_WIDTH)
    distances[:] = 0
    for offset in patch_places(picture.shape, np.zeros((), np.int64), side, depth):
        others = lines[starts[:, None] + rows + offset]
        distances += (others - picture.take(corners + offset)[:, None, None]) ** 2
    return distances


def _check(fits: float) -> None:
    if not fits:
        raise IndexError("The patches do not fit the picture.")
