"""Max and average pooling. Global pooling is a window as large as its input."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.network.arrays import NoiseSource, Shape
from sparsecli.network.layers import Operation
from sparsecli.network.windows import Window


@dataclass
class MaxPool(Operation):
    """The largest value in each window."""

    window: Window

    def shape(self, shape: Shape) -> Shape:
        return (shape[0], *self.window.positions(shape[1:]))

    def forward(self, values: Array, noise: NoiseSource | None) -> tuple[Array, Any]:
        taps = self.window.taps(values, -np.inf)
        largest = functools.reduce(np.maximum, taps)
        return largest, (taps, largest, values.shape)

    def backward(self, gradient: Array, memo: Any) -> Array:
        taps, largest, shape = memo

        def shares() -> Iterator[Array]:
            # A flat background ties, and only the first of the tied values gets the gradient.
            unclaimed = np.ones(largest.shape, bool)
            for tap in taps:
                wins = (tap == largest) & unclaimed
                unclaimed ^= wins
                yield gradient * wins

        return self.window.scatter(shares(), shape, gradient)


@dataclass
class AveragePool(Operation):
    """The mean of each window, with or without the zeros of the padding."""

    window: Window
    counts_padding: bool = False

    def shape(self, shape: Shape) -> Shape:
        return (shape[0], *self.window.positions(shape[1:]))

    def forward(self, values: Array, noise: NoiseSource | None) -> tuple[Array, Any]:
        count: Any = math.prod(self.window.kernel)
        if self.window.is_padded and not self.counts_padding:
            count = sum(self.window.taps(np.ones((1, *values.shape[1:-1], 1), values.dtype)))
        return sum(self.window.taps(values)) / count, (count, values.shape)

    def backward(self, gradient: Array, memo: Any) -> Array:
        count, shape = memo
        return self.window.scatter([gradient / count] * math.prod(self.window.kernel), shape, gradient)
