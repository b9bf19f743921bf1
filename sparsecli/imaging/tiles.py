"""Overlapping tiles of a large picture, which fade into each other."""

import itertools
from dataclasses import dataclass
from types import EllipsisType

import numpy as np

from sparsecli.core.arrays import Array


@dataclass(frozen=True)
class Tile:
    """A window of the frames, and how far it reaches into the neighbour on each side."""

    spans: tuple[tuple[int, int], ...]
    margins: tuple[tuple[int, int], ...]

    def window(self, factor: int = 1) -> tuple[EllipsisType, slice, slice]:
        """Its rows and columns, in a picture `factor` times the frames' size."""
        rows, columns = (slice(factor * start, factor * stop) for start, stop in self.spans)
        return ..., rows, columns

    def weights(self, factor: int) -> Array:
        """The outer half of a margin counts for nothing. The weights of all tiles add up to 1."""
        profiles = []
        for (start, stop), (before, after) in zip(self.spans, self.margins, strict=True):
            inward = (np.arange(factor * (stop - start)) + 0.5) / factor
            rising, falling = (
                np.clip(inward / margin - 0.5, 0, 1) if margin else np.ones_like(inward)
                for margin in (before, after)
            )
            profiles.append(rising * falling[::-1])
        return np.outer(*profiles).astype(np.float32)


def tiles(shape: tuple[int, ...], side: int, margin: int) -> list[Tile]:
    """Tiles of about `side` pixels, and `margin` more towards each neighbour."""
    axes = []
    for length in shape:
        cuts = np.linspace(0, length, max(round(length / max(side, 4 * margin)), 1) + 1).astype(int).tolist()
        parts = []
        for start, stop in itertools.pairwise(cuts):
            before, after = margin * (start > 0), margin * (stop < length)
            parts.append(((start - before, stop + after), (before, after)))
        axes.append(parts)
    return [Tile((rows[0], columns[0]), (rows[1], columns[1])) for rows, columns in itertools.product(*axes)]
