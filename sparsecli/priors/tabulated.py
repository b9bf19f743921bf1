"""A look-up table for priors whose precision needs special functions or quadrature."""

import math

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.priors.base import Prior

# Entries per factor of e in the squared norm. The nearest one is then within 0.4% of it.
_DENSITY = 128
_LOG_RANGE = 20


class Tabulated:
    """`prior`, with the precision for groups of `size` read from a table: for millions of coefficients."""

    def __init__(self, prior: Prior, size: int = 1) -> None:
        self._prior = prior
        self._size = size
        logarithms = (np.arange(2 * _LOG_RANGE * _DENSITY) + 0.5) / _DENSITY - _LOG_RANGE
        self._table = prior.precision(np.exp(logarithms), size).astype(np.float32)

    def potential(self, squared_norm: Array, size: int = 1) -> Array:
        return self._prior.potential(squared_norm, size)

    def precision(self, squared_norm: Array, size: int = 1) -> Array:
        if size != self._size:
            return self._prior.precision(squared_norm, size)
        position = (np.log(squared_norm + math.exp(-_LOG_RANGE)) + _LOG_RANGE) * _DENSITY
        precision: Array = self._table.take(position.astype(np.intp), mode="clip")
        return precision
