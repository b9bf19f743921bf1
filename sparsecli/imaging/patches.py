"""A picture as overlapping square patches, and back."""

import functools
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array, Integers
from sparsecli.kernels.patches import add_patches, cut_patches


@dataclass(frozen=True)
class Grid:
    """Patches of `side` pixels, `stride` apart, over a picture that is mirrored at its borders.

    The picture is [layer, row, column]. In a stack each plane's channels follow those of the plane before.
    """

    shape: tuple[int, ...]
    side: int
    stride: int = 1
    turn: int = 0
    """Successive turns move the grid to each of its offsets."""
    planes: int = 1
    patch_planes: int = 1

    @property
    def depth(self) -> int:
        """The layers of a patch."""
        return self.shape[0] // self.planes * self.patch_planes

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of patches down and across. A stack's planes lie below each other."""
        down, across = self._counts_in_plane
        return len(self._first_layers) * down, across

    @functools.cached_property
    def corners(self) -> Integers:
        """Where each patch starts in the flattened padded picture."""
        rows, columns = (self.stride * np.arange(count) for count in self._counts_in_plane)
        height, width = self._padded_shape
        layers = np.array(self._first_layers)
        return np.asarray(((layers[:, None] * height + rows)[..., None] * width + columns).ravel())

    def padded(self, picture: Array) -> Array:
        """The picture with its mirrored borders, in single precision."""
        return np.ascontiguousarray(np.pad(picture, [(0, 0), *self._padding], "symmetric"), np.float32)

    def cut(self, padded: Array, members: Integers) -> Array:
        """Some of the patches of a padded picture, without their layers' means."""
        return cut_patches(padded, self.corners[members], self.side, self.depth)

    def windows(self, picture: Array) -> Array:
        """[patch, layer·row·column]."""
        return cut_patches(self.padded(picture), self.corners, self.side, self.depth, centred=False)

    def patches(self, picture: Array) -> Array:
        """The windows without their layers' means."""
        return cut_patches(self.padded(picture), self.corners, self.side, self.depth)

    def means(self, picture: Array) -> Array:
        """[patch, layer]."""
        padded, (down, across), step = self.padded(picture), self._counts_in_plane, self.stride
        strips = np.asarray(sum(padded[:, row : row + step * down : step] for row in range(self.side)))
        sums = sum(strips[..., column : column + step * across : step] for column in range(self.side))
        means = np.reshape(sums / self.side**2, (len(picture), -1))
        return np.hstack([means[first : first + self.depth] for first in self._first_layers]).T

    def canvas(self) -> Array:
        """A padded picture of zeros, to add patches to."""
        return np.zeros((self.shape[0], *self._padded_shape), np.float32)

    def crop(self, padded: Array) -> Array:
        """The inverse of `padded`."""
        (top, _), (left, _) = self._padding
        return padded[:, top : top + self.shape[1], left : left + self.shape[2]]

    def flat_sum(self, values: Array) -> Array:
        """Each pixel's sum of `values` [patch, layer] over the patches that hold it, one axis at a time."""
        (down, across), (height, width), step = self._counts_in_plane, self._padded_shape, self.stride
        planes = np.zeros((self.shape[0], down, across), np.float32)
        for first, part in zip(self._first_layers, np.split(values, len(self._first_layers)), strict=True):
            planes[first : first + self.depth] += part.T.reshape(-1, down, across)
        strips = np.zeros((len(planes), down, width), np.float32)
        for column in range(self.side):
            strips[..., column : column + step * across : step] += planes
        total = np.zeros((len(planes), height, width), np.float32)
        for row in range(self.side):
            total[:, row : row + step * down : step] += strips
        return self.crop(total)

    def average(self, patches: Array, means: Array, weights: Array) -> Array:
        """Each pixel's weighted mean over the patches that hold it, with their layers' means put back."""
        add_patches(total := self.canvas(), self.corners, self.side, patches, weights)
        column = weights[:, None]
        return np.asarray((self.crop(total) + self.flat_sum(means * column)) / self.flat_sum(column))

    @property
    def _first_layers(self) -> range:
        return range(0, self.shape[0] - self.depth + 1, self.shape[0] // self.planes)

    @property
    def _counts_in_plane(self) -> tuple[int, ...]:
        return tuple((length - self.side) // self.stride + 1 for length in self._padded_shape)

    @property
    def _padding(self) -> list[tuple[int, int]]:
        offsets = (self.turn % self.stride, (self.turn + self.turn // self.stride) % self.stride)
        return [(self.side // 2 - offset, self.side // 2 + offset) for offset in offsets]

    @property
    def _padded_shape(self) -> list[int]:
        return [length + self.side // 2 * 2 for length in self.shape[1:]]
