"""A prior of the scale-mixture family on each component, with one scale learned for all of them.

The generalised hyperbolic prior also learns its shape, as in Cheng, Chen, Wu and Theodoridis (IEEE TSP 70,
2022): it narrows where the components are of one size, and stays wide where they are not.
"""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.priors import Prior, prior_named

# The products of tail rate and scale to choose from. ln γ has about their inverse for its variance.
HYPERBOLIC_SHAPES = (0.01, 0.1, 1.0, 4.0, 16.0)
# A shape that spreads ln γ over this width charges a component what the other priors do.
HYPERBOLIC_WIDTH = 5.0
_HYPERBOLIC = "generalised-hyperbolic"


@dataclass(frozen=True)
class ComponentPrior:
    """The `size` real numbers of a component share one variance."""

    name: str
    size: int
    variance: float = 1.0
    """The square of the learned scale."""
    shape: float = HYPERBOLIC_SHAPES[0]

    def precision(self, energy: Array) -> Array:
        """E[1/γ] of components with the expected squared norms `energy`."""
        return _member(self.name, self.shape).precision(energy / self.variance, self.size) / self.variance

    def log_density(self, energy: Array) -> Array:
        """Each component's term of the ELBO, apart from its entropy."""
        advantage = _advantage(self.name, self.shape, self.size, energy / self.variance)
        advantage -= _peak(self.name, self.shape, self.size)[1]
        return np.asarray(advantage - self.size / 2 * np.log(energy / self.size))

    def refitted(self, energy: Array, *, learns_shape: bool = True) -> "ComponentPrior":
        """The best of this prior and those whose peak is at the components' geometric mean."""
        if self.name == "normal-jeffreys" or not len(energy):
            return self
        centre = math.exp(np.log(energy).mean())
        shapes = HYPERBOLIC_SHAPES if learns_shape and self.name == _HYPERBOLIC else (self.shape,)
        centred = (
            replace(self, variance=centre / _peak(self.name, s, self.size)[0], shape=s) for s in shapes
        )
        return max(self, *centred, key=lambda prior: prior.log_density(energy).sum())


def _member(name: str, shape: float) -> Prior:
    return (
        prior_named(name, tail_rate=shape**0.5, scale=shape**0.5)
        if name == _HYPERBOLIC
        else prior_named(name)
    )


def _advantage(name: str, shape: float, size: int, energy: Array) -> Array:
    """The log density over that of the scale-free prior, up to a constant."""
    return np.asarray(size / 2 * np.log(energy) - _member(name, shape).potential(energy, size))


@functools.cache
def _peak(name: str, shape: float, size: int) -> tuple[float, float]:
    """Where the advantage is largest, and the constant that ranks are compared by.

    That is the peak's value, except that shapes are compared with each other as densities of ln(energy).
    """
    energies = np.geomspace(size / 1e4, 1e4 * size**2, 4000)
    advantages = _advantage(name, shape, size, energies)
    constant = float(advantages.max())
    if name == _HYPERBOLIC:
        width = np.trapezoid(np.exp(advantages - constant), np.log(energies))
        constant += math.log(width / HYPERBOLIC_WIDTH)
    return float(energies[advantages.argmax()]), constant
