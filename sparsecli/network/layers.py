"""The steps of a network that hold weights or constants, and what all steps share."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.network.arrays import NoiseSource, Shape
from sparsecli.network.windows import Window


class Operation:
    """A step of a network. Unless it is a `Layer`, it has as many channels as its input."""

    def shape(self, shape: Shape) -> Shape:
        """The shape of one row's output, given that of its input."""
        return shape

    def forward(self, values: Array, noise: NoiseSource | None) -> tuple[Array, Any]:
        """The output, and a memo for `backward`. Without `noise` every step is deterministic."""
        raise NotImplementedError

    def backward(self, gradient: Array, memo: Any) -> Array:
        """The gradient at the input, given that at the output."""
        raise NotImplementedError


class Flatten(Operation):
    """Drops the axes of position from a value that has one position, as after global pooling."""

    def shape(self, shape: Shape) -> Shape:
        return shape[:1]

    def forward(self, values: Array, noise: NoiseSource | None) -> tuple[Array, Any]:
        return values.reshape(len(values), -1), values.shape

    def backward(self, gradient: Array, memo: Any) -> Array:
        return gradient.reshape(memo)


@dataclass(eq=False)
class Affine(Operation):
    """scale·x + shift with fixed constants of shape [channel, *positions]; a position may have length 1."""

    scale: Array
    shift: Array

    def forward(self, values: Array, noise: NoiseSource | None) -> tuple[Array, Any]:
        return values * self.scale[..., None] + self.shift[..., None], None

    def backward(self, gradient: Array, memo: Any) -> Array:
        scaled: Array = gradient * self.scale[..., None]
        return scaled


class FixedAffine(Affine):
    """One that a file computes outside its layers, so that no layer's weights may take it in."""


@dataclass(eq=False)
class Depthwise(Operation):
    """A convolution of each channel by itself. Its kernels [channel, *taps] stay as they were trained."""

    kernels: Array
    window: Window

    def shape(self, shape: Shape) -> Shape:
        return (shape[0], *self.window.positions(shape[1:]))

    def forward(self, values: Array, noise: NoiseSource | None) -> tuple[Array, Any]:
        pairs = zip(self.window.taps(values), self._factors(), strict=True)
        return np.asarray(sum(tap * factor for tap, factor in pairs)), values.shape

    def backward(self, gradient: Array, memo: Any) -> Array:
        return self.window.scatter((gradient * factor for factor in self._factors()), memo, gradient)

    def _factors(self) -> Array:
        channels = len(self.kernels)
        return self.kernels.reshape(channels, -1).T.reshape(-1, channels, *[1] * self.kernels.ndim)


@dataclass(eq=False)
class Layer(Operation):
    """A convolution or, without a window, a dense layer over its flattened input.

    `weight` is [output, input channel, *taps]. A dense layer's taps are its input's positions.
    """

    weight: Array
    bias: Array
    window: Window | None = None
    name: str = ""
    """What its graph calls its output."""
    columns: Array | slice = field(default_factory=lambda: slice(None))
    """The order in which its file has a dense layer's inputs."""
    multiple: int = 1
    """What its number of outputs should be a multiple of."""
    keeps_outputs: bool = False
    is_frozen: bool = False
    """Whether its inputs and weights stay too."""

    def shape(self, shape: Shape) -> Shape:
        return (len(self.weight), *(self.window.positions(shape[1:]) if self.window else ()))

    def forward(self, values: Array, noise: NoiseSource | None) -> tuple[Array, Any]:
        matrix = self.weight.reshape(len(self.weight), -1)
        columns = np.stack(self.window.taps(values), axis=1) if self.window else values
        columns = columns.reshape(matrix.shape[1], -1)
        output = matrix @ columns
        output += self.bias[:, None]
        return output.reshape(*self.shape(values.shape[:-1]), -1), (columns, values.shape)

    def backward(self, gradient: Array, memo: Any) -> Array:
        shape, outputs = memo[1], len(self.weight)
        columns: Array = self.weight.reshape(outputs, -1).T @ gradient.reshape(outputs, -1)
        if self.window is None:
            return columns.reshape(shape)
        taps = columns.reshape(shape[0], -1, *gradient.shape[1:]).swapaxes(0, 1)
        return self.window.scatter(taps, shape, columns)

    def weight_gradients(self, gradient: Array, memo: Any) -> tuple[Array, Array]:
        """The gradients of the weight and of the bias."""
        flat = gradient.reshape(len(self.weight), -1)
        return (flat @ memo[0].T).reshape(self.weight.shape), flat.sum(axis=1)
