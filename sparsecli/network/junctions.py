"""The steps of a network that join several values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.network.arrays import Shape


class Junction:
    """Unless it is a `Concat`, all its sources have the same channels."""

    def shape(self, *shapes: Shape) -> Shape:
        """The shape of one row's output, given those of its sources."""
        return shapes[0]

    def forward(self, values: Sequence[Array]) -> tuple[Array, Any]:
        """The output, and a memo for `backward`."""
        raise NotImplementedError

    def backward(self, gradient: Array, memo: Any) -> Sequence[Array]:
        """The gradient at each source."""
        raise NotImplementedError


class Add(Junction):
    """The sum of two values of one shape."""

    def forward(self, values: Sequence[Array]) -> tuple[Array, Any]:
        return values[0] + values[1], None

    def backward(self, gradient: Array, memo: Any) -> Sequence[Array]:
        return gradient, gradient


class Product(Junction):
    """As in x·sigmoid(x). The second factor may have one position for all, as in squeeze-and-excite."""

    def forward(self, values: Sequence[Array]) -> tuple[Array, Any]:
        first, second = values
        gate = (
            second if second.size == first.size else second.reshape(len(first), *[1] * (first.ndim - 2), -1)
        )
        return first * gate, (first, gate, second.shape)

    def backward(self, gradient: Array, memo: Any) -> Sequence[Array]:
        first, gate, shape = memo
        of_gate = (gradient * first).reshape(len(first), first.size // gate.size, -1)
        return gradient * gate, (of_gate.sum(axis=1) if first.size > gate.size else of_gate).reshape(shape)


class Concat(Junction):
    """One value's channels after another's."""

    def shape(self, *shapes: Shape) -> Shape:
        return sum(shape[0] for shape in shapes), *shapes[0][1:]

    def forward(self, values: Sequence[Array]) -> tuple[Array, Any]:
        return np.concatenate(values), np.cumsum([len(part) for part in values])[:-1]

    def backward(self, gradient: Array, memo: Any) -> Sequence[Array]:
        return np.split(gradient, memo)
