"""The networks that are trained from nothing: convolutional blocks, if any, and then dense layers."""

import math

import numpy as np

from sparsecli.network.activations import Activation, Winner
from sparsecli.network.arrays import Shape
from sparsecli.network.graph import Network
from sparsecli.network.layers import Layer
from sparsecli.network.windows import Window

# A stride halves each side as pooling would, at a quarter of the work, and keeps a winner's negative values.
BLOCK_WINDOW = Window.plain((3, 3), stride=2, padding=1)


def weight_shapes(input_shape: Shape, channels: Shape, widths: Shape) -> list[Shape]:
    """Those of blocks with these channels, and of dense layers with these outputs."""
    shapes, shape = [], input_shape
    for count in channels:
        shapes.append((count, shape[0], *BLOCK_WINDOW.kernel))
        shape = (count, *BLOCK_WINDOW.positions(shape[1:]))
    for width in widths:
        shapes.append((width, *shape))
        shape = (width,)
    return shapes


def untrained_network(
    input_shape: Shape, channels: Shape, widths: Shape, random: np.random.Generator, *, winners: bool = False
) -> Network:
    """The last width is that of the scores. In a block, pairs of channels compete at each position."""
    network = Network(input_shape)
    for index, shape in enumerate(weight_shapes(input_shape, channels, widths)):
        if index:
            network.add(Winner() if winners else Activation("Relu"))
        network.add(random_layer(shape, random, BLOCK_WINDOW if index < len(channels) else None))
    return network


def random_layer(shape: Shape, random: np.random.Generator, window: Window | None = None) -> Layer:
    """A layer whose outputs have about the variance of its inputs."""
    weight = random.normal(scale=math.prod(shape[1:]) ** -0.5, size=shape).astype(np.float32)
    return Layer(weight, np.zeros(shape[0], np.float32), window)
