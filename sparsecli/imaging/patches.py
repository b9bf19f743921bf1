"""A picture as overlapping square patches, and back."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparsecli.core.arrays import Array


@dataclass(frozen=True)
class Grid:
    """Patches of `side` pixels, `stride` apart, over a picture that is mirrored at its borders."""

    shape: tuple[int, ...]
    side: int
    stride: int = 1
    turn: int = 0
    """Successive turns move the grid to each of its offsets."""

    def windows(self, picture: Array) -> Array:
        """[patch, channel·row·column]."""
        padded = np.pad(picture, [(0, 0), *self._padding], "symmetric")
        views = sliding_window_view(padded, (self.side, self.side), (1, 2))[:, :: self.stride, :: self.stride]
        return np.moveaxis(views, 0, 2).copy().reshape(-1, len(picture) * self.side**2)

    def patches(self, picture: Array) -> tuple[Array, Array]:
        """The windows without their channels' means, and those means."""
        patches = self.windows(picture).reshape(-1, self.side**2)
        means = patches @ np.full(self.side**2, self.side**-2, patches.dtype)
        patches -= means[:, None]
        return patches.reshape(-1, len(picture) * self.side**2), means.reshape(-1, len(picture))

    def average(self, patches: Array, weights: Array) -> Array:
        """Each pixel's weighted mean over the patches that hold it. A patch may be one number a channel."""
        channels = self.shape[0]
        extent = self.side if patches.shape[1] > channels else 1
        weighted = (patches.T * weights).reshape(channels, extent, extent, *self.counts)
        return np.asarray(self._sum(weighted) / self._sum(weights.reshape(1, 1, 1, *self.counts)))

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of patches down and across."""
        return tuple((length - self.side) // self.stride + 1 for length in self._padded_shape)

    def _sum(self, parts: Array) -> Array:
        """Add up [channel, row in patch, column in patch, patch row, patch column], one axis at a time."""
        (down, across), (height, width), step = self.counts, self._padded_shape, self.stride
        strips = np.zeros((*parts.shape[:2], down, width), parts.dtype)
        for column in range(self.side):
            strips[..., column : column + step * across : step] += parts[:, :, column % parts.shape[2]]
        total = np.zeros((len(parts), height, width), parts.dtype)
        for row in range(self.side):
            total[:, row : row + step * down : step] += strips[:, row % parts.shape[1]]
        (top, _), (left, _) = self._padding
        return total[:, top : top + self.shape[1], left : left + self.shape[2]]

    @property
    def _padding(self) -> list[tuple[int, int]]:
        offsets = (self.turn % self.stride, (self.turn + self.turn // self.stride) % self.stride)
        return [(self.side // 2 - offset, self.side // 2 + offset) for offset in offsets]

    @property
    def _padded_shape(self) -> list[int]:
        return [length + self.side // 2 * 2 for length in self.shape[1:]]
