"""Linear maps, given by their action on arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.kernels.parts import from_parts, to_parts

# A norm is approached from below. The margin keeps the estimate above it.
_LANCZOS_STEPS, _NORM_MARGIN = 10, 1.05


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
        return self.frame.forward(to_parts(image))

    def adjoint(self, bands: Array) -> Array:
        return from_parts(self.frame.adjoint(bands))


def largest_eigenvalue(normal: Callable[[Array], Array], like: Array) -> float:
    """A little more than that of a positive map on arrays like this one, by Lanczos's method.

    Power iteration falls 20% short in as many steps where eigenvalues crowd, and ADMM then rings.
    """
    vector = np.random.default_rng(0).standard_normal(like.shape).astype(like.dtype)
    vector /= np.linalg.norm(vector)
    previous, diagonal, beside = np.zeros_like(vector), [], [0.0]
    for _ in range(_LANCZOS_STEPS):
        image = normal(vector) - beside[-1] * previous
        diagonal.append(float(np.vdot(vector, image).real))
        image -= diagonal[-1] * vector
        beside.append(float(np.linalg.norm(image)))
        previous, vector = vector, image / (beside[-1] or 1)
    return _NORM_MARGIN * float(np.linalg.eigvalsh(np.diag(diagonal) + np.diag(beside[1:-1], -1))[-1])
