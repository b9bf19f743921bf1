"""Which channels must go together, what each costs, and cutting them out."""

import math
from collections.abc import Mapping

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.network.activations import Softmax, Winner
from sparsecli.network.graph import Network
from sparsecli.network.layers import Affine, Depthwise, Layer

Selection = Mapping[int, Array]
"""For some families, the positions of the nodes that stay."""


class Nodes:
    """A network's nodes, in families: a family's values have the same channels, as across a residual sum.

    A family is named after its first value, so the inputs are family 0.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        family = [0]
        for value, step in enumerate(network.steps, 1):
            joined = {value} if isinstance(step.operation, Layer) else {family[at] for at in step.sources}
            family = [min(joined) if name in joined else name for name in family] + [min(joined)]
        self.family_of_value = family
        self.ends = [(family[source], family[value]) for source, value in network.layer_values]
        """For each layer, the families of its input and of its output."""
        shapes = network.shapes()
        self.kept = {name: np.arange(shapes[name][0]) for name in sorted(set(family))}
        """For each family, where its nodes were in the network as it was given."""
        self._positions = [math.prod(shapes[value][1:]) for _, value in network.layer_values]
        self._depthwise = [
            (family[value], step.operation.kernels[0].size, math.prod(shapes[value][1:]))
            for value, step in enumerate(network.steps, 1)
            if isinstance(step.operation, Depthwise)
        ]

        fixed = {family[-1]} | {
            family[value]
            for value, step in enumerate(network.steps, 1)
            if isinstance(step.operation, Softmax | Winner)
        }
        # A dropped input is exported as zeros in the layers that read it, so nothing else may read it.
        if family.count(0) > 1:
            fixed.add(0)
        self.removable = [name for name in self.kept if name not in fixed]

    @property
    def widths(self) -> dict[int, int]:
        """The number of nodes in each family."""
        return {name: len(kept) for name, kept in self.kept.items()}

    def size(self, widths: Mapping[int, int], *, multiply_adds: bool = False) -> int:
        """The parameters, or the multiply-adds for one row, that the network has at these widths."""
        total = sum(
            widths[name] * taps * (spots if multiply_adds else 1) for name, taps, spots in self._depthwise
        )
        for layer, (source, target), positions in zip(
            self.network.layers, self.ends, self._positions, strict=True
        ):
            weights = widths[source] * widths[target] * math.prod(layer.weight.shape[2:])
            total += weights * positions if multiply_adds else weights + widths[target]
        return total

    def select(self, selection: Selection) -> None:
        """Cut all other nodes out of the network."""
        for index, layer in enumerate(self.network.layers):
            layer.weight = self.cut(layer.weight, index, selection)
            layer.bias = self.cut(layer.bias, index, selection)
        for step, family in zip(self.network.steps, self.family_of_value[1:], strict=True):
            if isinstance(affine := step.operation, Affine) and family in selection:
                affine.scale, affine.shift = affine.scale[selection[family]], affine.shift[selection[family]]
            if isinstance(depthwise := step.operation, Depthwise) and family in selection:
                depthwise.kernels = depthwise.kernels[selection[family]]
        for family, positions in selection.items():
            self.kept[family] = self.kept[family][positions]
        self.network.input_shape = (len(self.kept[0]), *self.network.input_shape[1:])

    def cut(self, values: Array, layer: int, selection: Selection) -> Array:
        """What remains of an array that is shaped as a layer's weight or bias."""
        for axis, family in enumerate(self.ends[layer][::-1][: values.ndim]):
            if family in selection:
                values = values.take(selection[family], axis)
        return values

    def inputs(self, rows: Array) -> Array:
        """The part of full input rows that the network still reads."""
        return rows if rows.shape[1] == len(self.kept[0]) else rows.take(self.kept[0], axis=1)


def count_size(network: Network) -> tuple[int, int]:
    """The parameters, and the multiply-adds for one row. Weights that are exactly zero are not counted."""
    parameters = multiply_adds = 0
    for step, shape in zip(network.steps, network.shapes()[1:], strict=True):
        links = 0
        if isinstance(step.operation, Layer):
            links = int(np.count_nonzero(step.operation.weight))
            parameters += len(step.operation.bias)
        elif isinstance(step.operation, Depthwise):
            links = step.operation.kernels.size
        parameters += links
        multiply_adds += links * math.prod(shape[1:])
    return parameters, multiply_adds
