"""Any scale mixture prior as a quadratic penalty, whose precision is learned from each neighbourhood."""

from collections.abc import Callable

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.linear.admm import RELAXATION
from sparsecli.linear.shifts import neighbourhood_sum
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
        self._diagonal = self._coupling = np.empty(0)

    def reweight(self, scaled: Array, penalty: float) -> None:
        moments = self._moments(scaled, penalty)
        self._diagonal, self._coupling = _of_tensor(lambda c: self._removed_share(c, penalty), moments)

    def weights(self, coefficients: Array) -> Array:
        """The diagonal of weight·precision(C) at these coefficients."""
        moments = self._moments(coefficients, 1.0)
        return self._weight * _of_tensor(self._prior.precision, moments)[0]

    def remove(self, scaled: Array, penalty: float) -> None:
        if len(scaled) == 1:
            scaled *= self._diagonal
        else:
            crossed = scaled[::-1] * self._coupling
            scaled *= self._diagonal
            scaled += crossed

    def _removed_share(self, variance: Array, penalty: float) -> Array:
        """α·w/(w + ρ) for the weight w = weight·precision."""
        precision = self._prior.precision(variance)
        share: Array = precision + penalty / self._weight
        np.divide(precision, share, out=share)
        share *= RELAXATION
        return share

    def _moments(self, scaled: Array, penalty: float) -> Array:
        """The entries of C: each band's square, then the product of a pair."""
        products = np.empty((2 * len(scaled) - 1, *scaled.shape[1:]), scaled.dtype)
        np.square(scaled, out=products[: len(scaled)])
        if len(scaled) == 2:
            np.multiply(scaled[0], scaled[1], out=products[2])
        gain = 1 / (9 * (penalty * self._unit) ** 2)
        for product in products:
            neighbourhood_sum(product)
            pooled = product.sum(axis=0)
            pooled *= gain * self._pooling / len(product)
            product *= gain * (1 - self._pooling)
            product += pooled
        return products


def _of_tensor(function: Callable[[Array], Array], moments: Array) -> tuple[Array, Array]:
    """The diagonal of function(C + floor) and, for two bands, the entry beside it."""
    if len(moments) == 1:
        return function(moments + VARIANCE_FLOOR), np.empty(0)
    first, second, cross = moments
    mean, skew = (first + second) * 0.5, (first - second) * 0.5
    radius = np.sqrt(skew * skew + cross * cross)
    mean += VARIANCE_FLOOR
    across = function(mean + radius)
    # Rounding can push the smaller eigenvalue of a strong straight edge below the floor.
    along = function(np.maximum(mean - radius, VARIANCE_FLOOR))
    # g(C) = mean(g)·I + slope·(C − mean·I), from the two eigenvalues alone.
    slope = (across - along) / (2 * radius + 1e-12)
    middle = (across + along) * 0.5
    skew *= slope
    diagonal = np.empty_like(moments[:2])
    np.add(middle, skew, out=diagonal[0])
    np.subtract(middle, skew, out=diagonal[1])
    return diagonal, slope * cross
