"""Any scale mixture prior as a quadratic penalty, whose precision is learned from each neighbourhood."""

from collections.abc import Callable

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.kernels.neighbourhoods import of_covariance
from sparsecli.linear.admm import RELAXATION
from sparsecli.priors import Prior

# Stands in for the posterior variance, in units². Without it a coefficient that reaches zero stays there.
VARIANCE_FLOOR = 0.12


class NeighbourhoodShrinkage:
    """f(s) = weight·sᵀ·precision(C)·s/2, with C = mean₃ₓ₃(ssᵀ)/unit² + VARIANCE_FLOOR·I.

    For one band C is a number. For the two components of a gradient it is the structure tensor, and the
    precision applies to its eigenvalues: the image is smoothed along an edge, at any angle, and not across.

    Each part of a complex image has its own C, of which the share `pooling` is the mean over the parts.
    """

    def __init__(self, bands: slice, prior: Prior, *, weight: float, unit: float, pooling: float) -> None:
        self.bands = bands
        self._prior = prior
        self._weight = weight
        self._unit = unit
        self._pooling = pooling
        self._shares = np.empty(0)

    def reweight(self, scaled: Array, penalty: float) -> None:
        self._shares = self.removed_shares(scaled, penalty)

    def removed_shares(self, scaled: Array, penalty: float, out: Array | None = None) -> Array:
        """α·W/(W + ρ) for W = weight·precision(C): its diagonal and, for two bands, the entry beside it."""

        def share(variance: Array) -> Array:
            precision = self._prior.precision(variance)
            return RELAXATION * precision / (precision + penalty / self._weight)

        return self._of_covariance(share, scaled, penalty * self._unit, out)

    def weights(self, coefficients: Array) -> Array:
        """The diagonal of weight·precision(C) at these coefficients."""
        precision = self._of_covariance(self._prior.precision, coefficients, self._unit)
        return self._weight * precision[: len(coefficients)]

    def remove(self, scaled: Array, penalty: float) -> None:
        if len(scaled) == 1:
            scaled *= self._shares
        else:
            crossed = scaled[::-1] * self._shares[2]
            scaled *= self._shares[:2]
            scaled += crossed

    def _of_covariance(
        self, function: Callable[[Array], Array], bands: Array, unit: float, out: Array | None = None
    ) -> Array:
        if out is None:
            out = np.empty((2 * len(bands) - 1, *bands.shape[1:]), bands.dtype)
        of_covariance(function, bands, out, unit=unit, pooling=self._pooling, floor=VARIANCE_FLOOR)
        return out
