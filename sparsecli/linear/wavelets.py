"""The classical pair of compressed sensing: an orthonormal wavelet, and finite differences."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pywt

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, suggestion
from sparsecli.linear.frames import BandGroup

# Further levels would only split the few coefficients that the centre of k-space settles anyway.
LEVELS = 4
# The wavelet and the differences each take half of ‖B‖² ≤ 1; a difference along two axes has a norm of √8.
_WAVELET_GAIN = 0.5**0.5
_DIFFERENCE_GAIN = 0.25


@dataclass(frozen=True)
class WaveletAndDifferences:
    """Three bands: the differences along both axes, and the periodic wavelet transform in Mallat's layout.

    An odd length passes its last entry through unchanged, so the transform is orthonormal at any size.
    """

    name: str

    def __post_init__(self) -> None:
        names = [name for family in ("haar", "db", "sym", "coif") for name in pywt.wavelist(family)]
        if self.name not in names:
            raise InputError(f"'{self.name}' is not an orthonormal wavelet. {suggestion(self.name, names)}")

    @property
    def groups(self) -> list[BandGroup]:
        return [BandGroup(slice(0, 2), level=0), BandGroup(slice(2, 3), level=0)]

    def spectrum(self, shape: tuple[int, int]) -> Array:
        rows, columns = (4 * np.sin(np.pi * np.arange(length) / length) ** 2 for length in shape)
        eigenvalues: Array = _WAVELET_GAIN**2 + _DIFFERENCE_GAIN**2 * np.add.outer(rows, columns)
        return eigenvalues.astype(np.float32)

    def forward(self, image: Array) -> Array:
        coefficients = _WAVELET_GAIN * image
        for block, axis in _blocks(coefficients):
            block[...] = np.concatenate(pywt.dwt(block, self.name, "periodization", axis), axis)
        differences = [_DIFFERENCE_GAIN * (image - np.roll(image, -1, axis)) for axis in (-1, -2)]
        return np.stack([*differences, coefficients])

    def adjoint(self, bands: Array) -> Array:
        image: Array = _WAVELET_GAIN * bands[2]
        for block, axis in reversed(list(_blocks(image))):
            block[...] = pywt.idwt(*np.split(block, 2, axis), self.name, "periodization", axis)
        for band, axis in (bands[0], -1), (bands[1], -2):
            image += _DIFFERENCE_GAIN * (band - np.roll(band, 1, axis))
        return image


def _blocks(values: Array) -> Iterator[tuple[Array, int]]:
    """The view that each one-dimensional step transforms in place, and its axis."""
    rows, columns = values.shape[-2:]
    for _ in range(LEVELS):
        if min(rows, columns) < 2:
            return
        yield values[..., : rows // 2 * 2, :columns], -2
        yield values[..., :rows, : columns // 2 * 2], -1
        rows, columns = rows // 2, columns // 2
