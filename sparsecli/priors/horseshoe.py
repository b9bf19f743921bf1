"""The horseshoe prior: a pole at zero and Cauchy tails."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array

# Nodes of the trapezoid rule in log v. It converges geometrically; more nodes only cost time.
QUADRATURE_NODES = 256


@dataclass(frozen=True)
class Horseshoe:
    """√γ = scale·λ, with λ half-Cauchy.

    With z = ‖s‖²/(2·scale²) and a = (size + 1)/2, t ∝ z^(1 − a)·E[1/(z + v)] for v ~ gamma(a).
    """

    scale: float = 1.0

    def potential(self, squared_norm: Array, size: int = 1) -> Array:
        energy, shape = squared_norm / (2 * self.scale**2), (size + 1) / 2
        potential: Array = (shape - 1) * np.log(energy) - np.log(_mean_reciprocal(energy, shape))
        return potential

    def precision(self, squared_norm: Array, size: int = 1) -> Array:
        energy, shape = squared_norm / (2 * self.scale**2), (size + 1) / 2
        return (
            2 * shape / squared_norm * _mean_reciprocal(energy, shape + 1) / _mean_reciprocal(energy, shape)
        )


def _mean_reciprocal(offset: Array, shape: float) -> Array:
    """E[1/(offset + v)] for v ~ gamma(shape)."""
    # The nodes follow the gamma law, which narrows in log v as its shape grows.
    width = shape**-0.5
    logs = np.log(shape) + np.linspace(-48 * width**2 - 8 * width, 7 * width, QUADRATURE_NODES)
    nodes = np.exp(logs)
    log_weights = shape * logs - nodes
    weights = np.exp(log_weights - log_weights.max())
    total = np.zeros(np.shape(offset))
    for node, weight in zip(nodes, weights / weights.sum(), strict=True):
        total += weight / (offset + node)
    return total
