"""The prior's term of the objective, on bands [band, part, ..., row, column] of a frame."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.linear.admm import RELAXATION
from sparsecli.linear.operators import Operator
from sparsecli.linear.reweighting import VARIANCE_FLOOR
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
        self._multiplier: Array | None = None

    def advance(self, estimate: Array, penalty: float, *, reweight: bool) -> Array:
        bands = self._frame.forward(penalty * estimate)
        if self._multiplier is None:
            self._multiplier = np.zeros_like(bands)
        # Group by group, so that each stays in cache through its passes.
        for shrinkage in self._shrinkages:
            scaled, multiplier = bands[shrinkage.bands], self._multiplier[shrinkage.bands]
            if reweight:
                shrinkage.reweight(scaled, penalty)
            scaled += multiplier
            shrinkage.remove(scaled, penalty)
            multiplier *= 1 - RELAXATION
            multiplier += scaled
        return self._frame.adjoint(self._multiplier)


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
