"""Linear maps, given by their action on arrays."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Operator(Protocol):
    """A map K with Re⟨Ku, v⟩ = Re⟨u, Kᴴv⟩. Both methods return a new array and leave their argument alone."""

    def forward(self, values: Array, /) -> Array:
        """K·values."""

    def adjoint(self, values: Array, /) -> Array:
        """Kᴴ·values."""


@dataclass(frozen=True)
class OnParts:
    """A real frame applied to the two parts of a complex image: [...] → [band, part, ...]."""

    frame: Operator

    def forward(self, image: Array) -> Array:
        return self.frame.forward(np.stack([image.real, image.imag]))

    def adjoint(self, bands: Array) -> Array:
        parts = self.frame.adjoint(bands)
        image = np.empty(parts.shape[1:], np.result_type(parts, np.complex64))
        image.real, image.imag = parts
        return image
