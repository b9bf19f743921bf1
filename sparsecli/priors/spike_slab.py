"""The spike-and-slab prior: each group is either nearly zero or freely drawn."""

import math
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array


@dataclass(frozen=True)
class SpikeAndSlab:
    """γ is `slab_variance` with probability `inclusion`, and `spike_variance` otherwise."""

    inclusion: float = 0.1
    spike_variance: float = 1e-4
    slab_variance: float = 1.0

    def potential(self, squared_norm: Array, size: int = 1) -> Array:
        potential: Array = -np.logaddexp(*self._log_densities(squared_norm, size))
        return potential

    def precision(self, squared_norm: Array, size: int = 1) -> Array:
        spike, slab = self._log_densities(squared_norm, size)
        in_spike: Array = (1 + np.tanh((spike - slab) / 2)) / 2
        return np.asarray(in_spike / self.spike_variance + (1 - in_spike) / self.slab_variance)

    def _log_densities(self, squared_norm: Array, size: int) -> list[Array]:
        components = (1 - self.inclusion, self.spike_variance), (self.inclusion, self.slab_variance)
        return [
            math.log(share) - size / 2 * math.log(variance) - squared_norm / (2 * variance)
            for share, variance in components
        ]
