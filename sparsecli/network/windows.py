"""The sliding window of a convolution or a pooling, in any number of dimensions."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.network.arrays import Shape


@dataclass(frozen=True)
class Window:
    """A kernel's size, stride, dilation and padding along each axis of position."""

    kernel: Shape
    strides: Shape
    dilations: Shape
    before: Shape
    after: Shape

    @classmethod
    def plain(cls, kernel: Shape, *, stride: int = 1, padding: int = 0) -> "Window":
        """The window that treats every axis alike."""
        axes = len(kernel)
        return cls(kernel, (stride,) * axes, (1,) * axes, (padding,) * axes, (padding,) * axes)

    @property
    def is_padded(self) -> bool:
        """Whether the window reaches past the edge."""
        return any(self.before + self.after)

    def positions(self, lengths: Shape) -> Shape:
        """The output's lengths for an input of these."""
        axes = zip(lengths, self.kernel, self.strides, self.dilations, self.before, self.after, strict=True)
        return tuple(
            (length + before + after - dilation * (kernel - 1) - 1) // stride + 1
            for length, kernel, stride, dilation, before, after in axes
        )

    def taps(self, values: Array, fill: float = 0.0) -> list[Array]:
        """For each entry of the kernel, the values that it sees from every output position."""
        padded = values
        if self.is_padded:
            padded, inside = self._canvas(values.shape, values, fill)
            inside[...] = values
        return [padded[place] for place in self._places(values.shape)]

    def scatter(self, taps: Iterable[Array], shape: Shape, like: Array) -> Array:
        """The adjoint of `taps`, for values of this shape."""
        padded, inside = self._canvas(shape, like, 0.0)
        for place, tap in zip(self._places(shape), taps, strict=True):
            padded[place] += tap
        return inside

    def _canvas(self, shape: Shape, like: Array, fill: float) -> tuple[Array, Array]:
        lengths = [sum(parts) for parts in zip(shape[1:-1], self.before, self.after, strict=True)]
        padded = np.full((shape[0], *lengths, shape[-1]), fill, like.dtype)
        inside = (slice(at, at + length) for at, length in zip(self.before, shape[1:-1], strict=True))
        return padded, padded[(slice(None), *inside)]

    def _places(self, shape: Shape) -> Iterable[tuple[slice, ...]]:
        axes = zip(self.kernel, self.strides, self.dilations, self.positions(shape[1:-1]), strict=True)
        slices = [
            [
                slice(tap * dilation, tap * dilation + (count - 1) * stride + 1, stride)
                for tap in range(kernel)
            ]
            for kernel, stride, dilation, count in axes
        ]
        return itertools.product([slice(None)], *slices)
