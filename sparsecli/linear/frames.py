"""Sparsifying transforms B of real periodic images: [..., row, column] → [band, ..., row, column]."""

from dataclasses import dataclass
from typing import Protocol

from sparsecli.core.arrays import Array
from sparsecli.kernels import haar
from sparsecli.linear.operators import Operator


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

    @property
    def shares(self) -> list[float]:
        """Of a pixel's energy in each band: 4^−(l + 1) at level l. They give about the diagonal of BᵀWB."""
        return [0.25 ** min(band // 3 + 1, self.levels) for band in range(3 * self.levels + 1)]

    def spectrum(self, shape: tuple[int, int]) -> float:
        return 1.0

    def forward(self, image: Array) -> Array:
        return haar.analysis(image, self.levels)

    def adjoint(self, bands: Array) -> Array:
        return haar.synthesis(bands)
