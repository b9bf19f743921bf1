"""Square patches, read from and added to a picture in place: all of them at once would not fit in any cache.

A picture is single precision [channel, row, column], and a patch is [channel·row·column]. A corner is the
place of a patch's first pixel in a flattened channel.
"""

import numpy as np

from sparsecli.core.arrays import Array, Integers
from sparsecli.kernels import extension

# Patches in a block that stays in cache.
BLOCK = 1024


def patch_places(shape: tuple[int, ...], corners: Integers, side: int) -> Integers:
    """Where the values of each patch lie in the flattened picture."""
    return np.asarray(
        corners[:, None] + np.ravel_multi_index(np.ix_(*map(range, (shape[0], side, side))), shape).ravel()
    )


def cut_patches(picture: Array, corners: Integers, side: int) -> Array:
    """The patches, each without the means of its channels."""
    if extension.compiled:
        patches = np.empty((len(corners), len(picture) * side**2), np.float32)
        _check(extension.compiled.cut_patches(picture, corners, side, patches))
        return patches
    patches = picture.take(patch_places(picture.shape, corners, side))
    channels = patches.reshape(-1, side**2)
    channels -= channels.mean(axis=1, keepdims=True)
    return patches


def add_patches(picture: Array, corners: Integers, side: int, patches: Array, weights: Array) -> None:
    """Add each patch, times its weight, to the picture."""
    if extension.compiled:
        _check(extension.compiled.add_patches(picture, corners, side, np.ascontiguousarray(patches), weights))
    else:
        places = patch_places(picture.shape, corners, side)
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
        along = axes @ picture.take(patch_places(picture.shape, row_corners, side)).T
        chosen = wanted[:, row // 4].repeat(16, axis=1)[:, : len(row_corners)]
        energies[:, row] = np.where(chosen, membership @ np.square(along, out=along), -np.inf)
    return energies


def _check(fits: float) -> None:
    if not fits:
        raise IndexError("The patches do not fit the picture.")
