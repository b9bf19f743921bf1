"""A scale mixture prior on an image's coefficients s = Bu in a frame, for MRI and for pictures alike.

A coefficient's variance is learned from its 3 × 3 neighbourhood, C = mean₃ₓ₃(s²)/unit² + floor, and the
prior's quadratic bound there has the weight

    W = weight·precision(C) / precision(1 + floor)

ADMM shrinks by W, and the Gaussian of precision XᴴX + BᵀWB gives the error bars. So both come from one prior.
Learning variances from neighbourhoods follows Portilla et al. (IEEE Trans. Image Processing 12, 2003).
"""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.linear.frames import SparsifyingFrame, UndecimatedHaar
from sparsecli.linear.penalties import ProximalShrinkage
from sparsecli.linear.reweighting import VARIANCE_FLOOR, NeighbourhoodShrinkage
from sparsecli.priors import Prior, ProximalPrior

# One level is faster and a little worse; a third gains nothing.
HAAR = UndecimatedHaar(levels=2)
# The variance of what is to be removed from a band, noise or aliasing, falls by this factor with each level.
LEVEL_DECAY = 3.5


@dataclass(frozen=True)
class FramePrior:
    """For bands [band, part, ..., row, column]. The parts are real and imaginary ones, or colour channels."""

    prior: Prior
    unit: float
    """The size of a coefficient of the finest level that is hardly more than noise."""
    weight: float
    """W of such a coefficient, which puts every prior on one footing."""
    pooling: float = 1.0
    """The share of a variance that the parts have in common."""
    frame: SparsifyingFrame = HAAR
    coarse: tuple[Prior, float] | None = None
    """A prior on the local means, and its weight. Without one they are free."""

    def shrinkages(self) -> list[NeighbourhoodShrinkage | ProximalShrinkage]:
        """One for each group of bands. A prior with a proximal map is convex, and is taken as it stands."""
        found: list[NeighbourhoodShrinkage | ProximalShrinkage] = []
        for group in self.frame.groups:
            if (chosen := self.coarse if group.is_coarse else (self.prior, self.weight)) is None:
                continue
            (prior, weight), unit = chosen, self.unit * LEVEL_DECAY ** (-group.level / 2)
            if isinstance(prior, ProximalPrior):
                found.append(ProximalShrinkage(group.bands, prior, weight=weight, unit=unit))
            else:
                weight /= prior.precision(np.array([1 + VARIANCE_FLOOR])).item()
                found.append(
                    NeighbourhoodShrinkage(group.bands, prior, weight=weight, unit=unit, pooling=self.pooling)
                )
        return found

    def weights(self, bands: Array) -> Array:
        """The diagonal of W at these coefficients."""
        weights = np.zeros_like(bands)
        for shrinkage in self.shrinkages():
            weights[shrinkage.bands] = shrinkage.weights(bands[shrinkage.bands])
        return weights
