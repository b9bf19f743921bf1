"""The prior's term of the objective, on bands [band, part, ..., row, column] of a frame."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.kernels import haar
from sparsecli.kernels.coils import aligned
from sparsecli.kernels.parts import to_parts
from sparsecli.linear.admm import RELAXATION
from sparsecli.linear.operators import Operator
from sparsecli.linear.reweighting import VARIANCE_FLOOR, NeighbourhoodShrinkage
from sparsecli.priors import ProximalPrior


class Shrinkage(Protocol):
    """The proximal map of a penalty f on some of the bands. Its arguments are ρ times the coefficients."""

    @property
    def bands(self) -> slice:
        """The bands that it acts on."""

    def reweight(self, scaled: Array, penalty: float) -> None:
        """Adapt f to the current estimate."""

    def remove(self, scaled: Array, penalty: float) -> None:
        """Overwrite v with α·(v − ρ·prox(v/ρ)): what shrinking takes away, over-relaxed."""


class Penalty:
    """The term Σ f(Bu). Bands that no shrinkage names are free."""

    def __init__(self, frame: Operator, shrinkages: Sequence[Shrinkage]) -> None:
        self._frame = frame
        self._shrinkages = shrinkages
        self.multiplier = np.empty(0)

    def advance(self, estimate: Array, penalty: float, *, reweight: bool) -> Array:
        bands = self._frame.forward(penalty * estimate)
        if not self.multiplier.size:
            self.multiplier = np.zeros_like(bands)
        # Group by group, so that each stays in cache through its passes.
        for shrinkage in self._shrinkages:
            scaled, multiplier = bands[shrinkage.bands], self.multiplier[shrinkage.bands]
            if reweight:
                shrinkage.reweight(scaled, penalty)
            scaled += multiplier
            shrinkage.remove(scaled, penalty)
            multiplier *= 1 - RELAXATION
            multiplier += scaled
        return self._frame.adjoint(self.multiplier)


class HaarPenalty:
    """`Penalty` for a complex image in the undecimated Haar frame, where the shrinkage is linear.

    One pass then does the transform, the update and the adjoint, and the bands are stored only to reweight.
    Coefficients are free wherever `within` [row, column] is 0.
    """

    def __init__(
        self, levels: int, shrinkages: Sequence[NeighbourhoodShrinkage], within: Array | None = None
    ) -> None:
        self._within = within
        self._levels = levels
        self._shrinkages = shrinkages
        self.multiplier = self._shares = np.empty(0)

    def advance(self, estimate: Array, penalty: float, *, reweight: bool) -> Array:
        if not self.multiplier.size:
            both = aligned((7 * self._levels + 2, 2, *estimate.shape), estimate.real.dtype)
            both[...] = 0
            self.multiplier, self._shares = np.split(both, [3 * self._levels + 1])
        if reweight:
            bands = haar.analysis(to_parts(penalty * estimate), self._levels)
            for shrinkage in self._shrinkages:
                scaled, first = bands[shrinkage.bands], shrinkage.bands.start
                first += (first + 1) // 3  # Each gradient before it has three shares for its two bands.
                shrinkage.removed_shares(scaled, penalty, self._shares[first : first + 2 * len(scaled) - 1])
            if self._within is not None:
                self._shares *= self._within
        return haar.shrink(estimate, penalty, 1 - RELAXATION, self._shares, self.multiplier)


class ProximalShrinkage:
    """f(s) = weight·unit²·potential(‖s‖²/unit²), a group being the parts of one coefficient."""

    def __init__(self, bands: slice, prior: ProximalPrior, *, weight: float, unit: float) -> None:
        self.bands = bands
        self._prior = prior
        self._weight = weight
        self._unit = unit

    def reweight(self, scaled: Array, penalty: float) -> None:
        """The penalty is fixed."""

    def remove(self, scaled: Array, penalty: float) -> None:
        squared_norm = np.square(scaled).sum(axis=1, keepdims=True) / (penalty * self._unit) ** 2
        scaled *= RELAXATION * (1 - self._prior.prox(squared_norm, self._weight / penalty))

    def weights(self, coefficients: Array) -> Array:
        """Those of the quadratic bound that touches f at these coefficients."""
        squared_norm = np.square(coefficients / self._unit).sum(axis=1, keepdims=True)
        return np.asarray(self._weight * self._prior.precision(squared_norm + VARIANCE_FLOOR))
