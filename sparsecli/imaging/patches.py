"""A picture as overlapping square patches, and back."""

import functools
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array, Integers
from sparsecli.kernels.patches import add_patches, cut_patches, patch_places


@dataclass(frozen=True)
class Grid:
    """Patches of `side` pixels, `stride` apart, over a picture that is mirrored at its borders."""

    shape: tuple[int, ...]
    side: int
    stride: int = 1
    turn: int = 0
    """Successive turns move the grid to each of its offsets."""

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of patches down and across."""
        return tuple((length - self.side) // self.stride + 1 for length in self._padded_shape)

    @functools.cached_property
    def corners(self) -> Integers:
        """Where each patch starts in a flattened channel of the padded picture."""
        rows, columns = (self.stride * np.arange(count) for count in self.counts)
        return np.asarray(rows[:, None] * self._padded_shape[1] + columns).ravel()

    def padded(self, picture: Array) -> Array:
        """The picture with its mirrored borders, in single precision."""
        return np.ascontiguousarray(np.pad(picture, [(0, 0), *self._padding], "symmetric"), np.float32)

    def windows(self, picture: Array) -> Array:
        """[patch, channel·row·column]."""
        padded = self.padded(picture)
        return padded.take(patch_places(padded.shape, self.corners, self.side))

    def patches(self, picture: Array) -> Array:
        """The windows without their channels' means."""
        return cut_patches(self.padded(picture), self.corners, self.side)

    def means(self, picture: Array) -> Array:
        """[patch, channel]."""
        padded, (down, across), step = self.padded(picture), self.counts, self.stride
        strips = np.asarray(sum(padded[:, row : row + step * down : step] for row in range(self.side)))
        sums = sum(strips[..., column : column + step * across : step] for column in range(self.side))
        return np.reshape(sums / self.side**2, (len(picture), -1)).T

    def canvas(self) -> Array:
        """A padded picture of zeros, to add patches to."""
        return np.zeros((self.shape[0], *self._padded_shape), np.float32)

    def crop(self, padded: Array) -> Array:
        """The inverse of `padded`."""
        (top, _), (left, _) = self._padding
        return padded[:, top : top + self.shape[1], left : left + self.shape[2]]

    def flat_sum(self, values: Array) -> Array:
        """Each pixel's sum of `values` [patch, channel] over the patches that hold it, one axis at a time."""
        (down, across), (height, width), step = self.counts, self._padded_shape, self.stride
        planes = np.ascontiguousarray(values.T).reshape(-1, down, across)
        strips = np.zeros((len(planes), down, width), np.float32)
        for column in range(self.side):
            strips[..., column : column + step * across : step] += planes
        total = np.zeros((len(planes), height, width), np.float32)
        for row in range(self.side):
            total[:, row : row + step * down : step] += strips
        return self.crop(total)

    def average(self, patches: Array, means: Array, weights: Array) -> Array:
        """Each pixel's weighted mean over the patches that hold it, with their channels' means put back."""
        add_patches(total := self.canvas(), self.corners, self.side, patches, weights)
        column = weights[:, None]
        return np.asarray((self.crop(total) + self.flat_sum(means * column)) / self.flat_sum(column))

    @property
    def _padding(self) -> list[tuple[int, int]]:
        offsets = (self.turn % self.stride, (self.turn + self.turn // self.stride) % self.stride)
        return [(self.side // 2 - offset, self.side // 2 + offset) for offset in offsets]

    @property
    def _padded_shape(self) -> list[int]:
        return [length + self.side // 2 * 2 for length in self.shape[1:]]
