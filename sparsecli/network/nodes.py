"""Which of the trainer's channels must go together, what each costs, and cutting them out."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.rows import RowSource, mapped
from sparsecli.network.activations import Softmax, Winner
from sparsecli.network.graph import Network
from sparsecli.network.junctions import Concat
from sparsecli.network.layers import Affine, Depthwise, Layer

Selection = Mapping[int, Array]
"""For some families, the positions of the nodes that stay."""


class Nodes:
    """A network's nodes, in families: a family's values have the same channels, as across a residual sum.

    A family is named after its first value, so the inputs are family 0.
    """

    def __init__(self, network: Network) -> None:
        self.network, shapes = network, network.shapes()
        parts: list[tuple[int, ...]] = [(0,)]
        fixed = set[int]()
        for value, step in enumerate(network.steps, 1):
            sources = [parts[at] for at in step.sources]
            if isinstance(step.operation, Layer):
                parts.append((value,))
            elif isinstance(step.operation, Concat):
                parts.append(sum(sources, ()))
            else:
                parts.append(sources[0])
                if len({tuple(shapes[name][0] for name in source) for source in sources}) > 1:
                    fixed.update(sum(sources, ()))
                    continue
                for place in range(len(sources[0])):
                    joined = {parts[at][place] for at in step.sources}
                    parts = [tuple(min(joined) if name in joined else name for name in own) for own in parts]
                    fixed |= {min(joined)} if fixed & joined else set()
        self.parts = parts
        """For each value, the families whose channels it has, one after another."""
        self.ends = [(parts[source], parts[value][0]) for source, value in network.layer_values]
        """For each layer, the families of its input and the family of its output."""
        self.kept = {name: np.arange(shapes[name][0]) for name in sorted(set(sum(parts, ())))}
        """For each family, where its nodes were in the network as it was given."""
        self.multiples = {
            target: layer.multiple for layer, (_, target) in zip(network.layers, self.ends, strict=True)
        }
        self._positions = [math.prod(shapes[value][1:]) for _, value in network.layer_values]
        self._depthwise = [
            (name, step.operation.kernels[0].size, math.prod(shapes[value][1:]))
            for value, step in enumerate(network.steps, 1)
            if isinstance(step.operation, Depthwise)
            for name in parts[value]
        ]

        fixed.update(parts[-1])
        for step, own in zip(network.steps, parts[1:], strict=True):
            operation = step.operation
            if isinstance(operation, Softmax | Winner) or (
                isinstance(operation, Layer) and operation.keeps_outputs
            ):
                fixed.update(own)
            if isinstance(operation, Layer) and operation.is_frozen:
                fixed.update(parts[step.sources[0]])
            # A dropped input is exported as zeros in the layers that read it, so it may only be scaled.
            if 0 in own and not isinstance(operation, Affine):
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
        for layer, (sources, target), positions in zip(
            self.network.layers, self.ends, self._positions, strict=True
        ):
            weights = (
                sum(widths[name] for name in sources) * widths[target] * math.prod(layer.weight.shape[2:])
            )
            total += weights * positions if multiply_adds else weights + widths[target]
        return total

    def spans(self, layer: int) -> Iterator[tuple[int, slice]]:
        """Each family that a layer reads, and where among its input channels."""
        start = 0
        for family in self.ends[layer][0]:
            yield family, slice(start, start := start + len(self.kept[family]))

    def channels(self, families: tuple[int, ...], selection: Selection) -> Array:
        """The positions that a selection leaves of a value with these families."""
        widths = [len(self.kept[name]) for name in families]
        starts = np.cumsum([0, *widths])
        return np.concatenate(
            [
                start + selection.get(name, np.arange(n))
                for name, n, start in zip(families, widths, starts, strict=False)
            ]
        )

    def cut(self, values: Array, layer: int, selection: Selection) -> Array:
        """What `select` will leave of an array that is shaped as a layer's weight or bias."""
        sources, target = self.ends[layer]
        for axis, families in enumerate([(target,), sources][: values.ndim]):
            if not selection.keys().isdisjoint(families):
                values = values.take(self.channels(families, selection), axis)
        return values

    def select(self, selection: Selection) -> None:
        """Cut all other nodes out of the network."""
        for index, layer in enumerate(self.network.layers):
            layer.weight = self.cut(layer.weight, index, selection)
            layer.bias = self.cut(layer.bias, index, selection)
        for step, families in zip(self.network.steps, self.parts[1:], strict=True):
            stays = self.channels(families, selection)
            if isinstance(affine := step.operation, Affine):
                affine.scale, affine.shift = affine.scale[stays], affine.shift[stays]
            if isinstance(depthwise := step.operation, Depthwise):
                depthwise.kernels = depthwise.kernels[stays]
        for family, positions in selection.items():
            self.kept[family] = self.kept[family][positions]
        self.network.input_shape = (len(self.kept[0]), *self.network.input_shape[1:])

    def inputs(self, rows: Array) -> Array:
        """The part of full input rows that the network still reads."""
        return rows if rows.shape[1] == len(self.kept[0]) else rows.take(self.kept[0], axis=1)

    def predict(self, rows: RowSource) -> Array:
        """The scores [output, row] of full input rows."""
        return self.network.predict(mapped(rows, self.inputs))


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


def kept_inputs(nodes: Nodes, dense: Nodes, layer: int) -> Array:
    """Where the input channels of one of a pruned network's layers were in the dense one."""
    return dense.channels(nodes.ends[layer][0], nodes.kept)
