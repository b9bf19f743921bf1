"""Sparsifying transforms B of real periodic images: [..., row, column] → [band, ..., row, column]."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.linear.operators import Operator
from sparsecli.linear.shifts import with_shifted


@dataclass(frozen=True)
class BandGroup:
    """Neighbouring bands that a prior treats together: a lone band, or the two components of a gradient."""

    bands: slice
    level: int
    is_coarse: bool = False
    """Whether it holds local means, which are small only where the image is."""


class SparsifyingFrame(Operator, Protocol):
    """A transform with ‖B‖ ≤ 1 whose BᵀB is a convolution."""

    @property
    def groups(self) -> list[BandGroup]:
        """The bands to penalise."""

    def spectrum(self, shape: tuple[int, int]) -> Array | float:
        """The eigenvalues of BᵀB, in the order of `fft2`."""


@dataclass(frozen=True)
class UndecimatedHaar:
    """The filters [1, ±1]/2 along both axes, dilated by 2ˡ at level l and never decimated. BᵀB = I.

    Each level gives two gradient components and a mixed difference. The last band is what remains.
    """

    levels: int

    @property
    def groups(self) -> list[BandGroup]:
        gradients = [BandGroup(slice(3 * level, 3 * level + 2), level) for level in range(self.levels)]
        mixed = [BandGroup(slice(3 * level + 2, 3 * level + 3), level) for level in range(self.levels)]
        return [*gradients, *mixed, BandGroup(slice(3 * self.levels, None), self.levels - 1, is_coarse=True)]

    def spectrum(self, shape: tuple[int, int]) -> float:
        return 1.0

    def forward(self, image: Array) -> Array:
        bands = np.empty((3 * self.levels + 1, *image.shape), image.dtype)
        coarse, low, high = bands[-1], np.empty_like(bands[0]), np.empty_like(bands[0])
        for level in range(self.levels):
            across, down, mixed = bands[3 * level : 3 * level + 3]
            np.multiply(coarse if level else image, 0.25, out=coarse)
            _split(coarse, 2**level, -2, low, high)
            _split(low, 2**level, -1, coarse, across)
            _split(high, 2**level, -1, down, mixed)
        return bands

    def adjoint(self, bands: Array) -> Array:
        coarse = bands[-1]
        image: Array = np.empty_like(coarse)
        low, high, *work = (np.empty_like(coarse) for _ in range(4))
        for level in reversed(range(self.levels)):
            across, down, mixed = bands[3 * level : 3 * level + 3]
            _merge(coarse, across, 2**level, -1, low, work)
            _merge(down, mixed, 2**level, -1, high, work)
            _merge(low, high, 2**level, -2, image, work)
            image *= 0.25
            coarse = image
        return image


def _split(values: Array, shift: int, axis: int, low: Array, high: Array) -> None:
    with_shifted(np.add, values, values, shift, axis, low)
    with_shifted(np.subtract, values, values, shift, axis, high)


def _merge(low: Array, high: Array, shift: int, axis: int, out: Array, work: list[Array]) -> None:
    """The adjoint of `_split`."""
    with_shifted(
        np.add, np.add(low, high, out=work[0]), np.subtract(low, high, out=work[1]), -shift, axis, out
    )
