"""Priors whose potential is a power of the norm."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array


@dataclass(frozen=True)
class Gaussian:
    """t = exp(−‖s‖²/2γ), the one member of the family that favours no sparsity."""

    variance: float = 1.0

    def potential(self, squared_norm: Array, size: int = 1) -> Array:
        return squared_norm / (2 * self.variance)

    def precision(self, squared_norm: Array, size: int = 1) -> Array:
        return np.full_like(squared_norm, 1 / self.variance)

    def prox(self, squared_norm: Array, step: float) -> Array:
        return np.full_like(squared_norm, self.variance / (self.variance + step))


@dataclass(frozen=True)
class Laplace:
    """t = exp(−rate·‖s‖): the ℓ₁ penalty, or the group Lasso's. γ is gamma of shape (size + 1)/2."""

    rate: float = 1.0

    def potential(self, squared_norm: Array, size: int = 1) -> Array:
        return self.rate * np.sqrt(squared_norm)

    def precision(self, squared_norm: Array, size: int = 1) -> Array:
        return self.rate / np.sqrt(squared_norm)

    def prox(self, squared_norm: Array, step: float) -> Array:
        threshold = step * self.rate
        factor: Array = 1 - threshold / np.maximum(np.sqrt(squared_norm), threshold)
        return factor


@dataclass(frozen=True)
class ExponentialPower:
    """t = exp(−rate·‖s‖^power). It is log-concave from a power of 1, and a scale mixture up to 2."""

    power: float = 0.5
    rate: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.power <= 2:
            raise ValueError(f"An exponential power prior needs 0 < power ≤ 2, not {self.power}.")

    def potential(self, squared_norm: Array, size: int = 1) -> Array:
        return self.rate * squared_norm ** (self.power / 2)

    def precision(self, squared_norm: Array, size: int = 1) -> Array:
        return self.rate * self.power * squared_norm ** (self.power / 2 - 1)
