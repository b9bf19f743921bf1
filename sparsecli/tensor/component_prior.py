"""A prior of the scale-mixture family on each CP component, with one scale learned for all of them."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.priors import prior_named


@dataclass(frozen=True)
class ComponentPrior:
    """The `size` real numbers of a component, over all modes, share one variance."""

    name: str
    size: int
    variance: float = 1.0
    """The square of the learned scale."""

    def precision(self, energy: Array) -> Array:
        """E[1/γ] of components with the expected squared norms `energy`."""
        return prior_named(self.name).precision(energy / self.variance, self.size) / self.variance

    def log_density(self, energy: Array) -> Array:
        """Each component's term of the ELBO, apart from its entropy."""
        advantage = _advantage(self.name, self.size, energy / self.variance) - _peak(self.name, self.size)[1]
        return np.asarray(advantage - self.size / 2 * np.log(energy / self.size))

    def refitted(self, energy: Array) -> "ComponentPrior":
        """The scale that puts the prior's peak at the components' geometric mean, if that is better."""
        if self.name == "normal-jeffreys" or not len(energy):
            return self
        centred = replace(self, variance=math.exp(np.log(energy).mean()) / _peak(self.name, self.size)[0])
        return max(self, centred, key=lambda prior: prior.log_density(energy).sum())


def _advantage(name: str, size: int, energy: Array) -> Array:
    """The log density over that of the scale-free prior, up to a constant."""
    return np.asarray(size / 2 * np.log(energy) - prior_named(name).potential(energy, size))


@functools.cache
def _peak(name: str, size: int) -> tuple[float, float]:
    """Where the advantage is largest, and its value, which sets the constant that ranks are compared by."""
    energies = np.geomspace(size / 10, 10 * size**2, 2000)
    advantages = _advantage(name, size, energies)
    return float(energies[advantages.argmax()]), float(advantages.max())
