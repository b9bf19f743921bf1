"""Student's t, and its scale-free limit."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array


@dataclass(frozen=True)
class StudentT:
    """t = (1 + ‖s‖²/(ν·scale²))^(−(ν + size)/2). γ is inverse gamma of shape ν/2 and scale ν·scale²/2."""

    degrees_of_freedom: float = 1.0
    scale: float = 1.0

    def potential(self, squared_norm: Array, size: int = 1) -> Array:
        squared_width = self.degrees_of_freedom * self.scale**2
        potential: Array = (self.degrees_of_freedom + size) / 2 * np.log1p(squared_norm / squared_width)
        return potential

    def precision(self, squared_norm: Array, size: int = 1) -> Array:
        return (self.degrees_of_freedom + size) / (self.degrees_of_freedom * self.scale**2 + squared_norm)


@dataclass(frozen=True)
class NormalJeffreys:
    """t = ‖s‖^(−size), from p(γ) ∝ 1/γ. It has no parameter, and a pole at zero."""

    def potential(self, squared_norm: Array, size: int = 1) -> Array:
        return size / 2 * np.log(squared_norm)

    def precision(self, squared_norm: Array, size: int = 1) -> Array:
        return size / squared_norm
