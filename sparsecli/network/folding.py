"""Rewriting a network without changing what it computes."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.network.activations import Activation, Winner
from sparsecli.network.graph import Network, Step
from sparsecli.network.junctions import Junction
from sparsecli.network.layers import Affine, FixedAffine, Layer, Operation
from sparsecli.network.nodes import Nodes
from sparsecli.network.pooling import MaxPool


def simplified(network: Network, *, folds_fixed: bool = False) -> Network:
    """The network with its constants folded into layers wherever that is exact."""
    network = network.copy()
    for index, step in enumerate(network.steps):
        if folds_fixed and isinstance(fixed := step.operation, FixedAffine):
            network.steps[index] = Step(Affine(fixed.scale, fixed.shift), step.sources)
    while any(_fold(network, value) for value in range(1, len(network.steps) + 1)):
        pass
    for value, (step, after) in enumerate(zip(network.steps, network.steps[1:], strict=False), 1):
        # The two commute, and after pooling there are fewer values to rectify.
        if step.operation == Activation("Relu") and isinstance(after.operation, MaxPool):  # noqa: SIM102
            if after.sources == (value,) and len(network.readers(value)) == 1:
                network.steps[value - 1 : value + 1] = (
                    Step(after.operation, step.sources),
                    Step(step.operation, after.sources),
                )
    return network


def leading_to(network: Network, value: int) -> Network:
    """The network of just the steps that this value depends on."""
    needed = {0, value}
    for number in range(value, 0, -1):
        if number in needed:
            needed.update(network.steps[number - 1].sources)
    renumbered = {old: new for new, old in enumerate(sorted(needed))}
    steps = (network.steps[number - 1] for number in renumbered if number)
    return Network(
        network.input_shape,
        [Step(step.operation, tuple(renumbered[at] for at in step.sources)) for step in steps],
    )


def between(first: Affine, network: Network, last: Affine) -> Network:
    """The network that applies `first` to its inputs and `last` to its scores."""
    steps = [Step(step.operation, tuple(source + 1 for source in step.sources)) for step in network.steps]
    longer = Network(network.input_shape, [Step(first, (0,)), *steps])
    longer.add(last)
    return simplified(longer)


def drop_unread(nodes: Nodes, variances: list[Array]) -> list[Array]:
    """Cut out the nodes and blocks that no link leaves. Gives what remains of the weights' variances."""
    network = nodes.network
    steps = zip(network.steps, nodes.parts[1:], strict=True)
    paired = {families[0] for step, families in steps if isinstance(step.operation, Winner)}
    for family in sorted({*nodes.removable, *paired}, reverse=True):
        read = np.zeros(nodes.widths[family], bool)
        for index, layer in enumerate(network.layers):
            for span in (span for source, span in nodes.spans(index) if source == family):
                read |= layer.weight[:, span].any(axis=(0, *range(2, layer.weight.ndim)))
        read[0] |= not read.any()
        selection = {
            family: np.flatnonzero(np.repeat(read[0::2] | read[1::2], 2) if family in paired else read)
        }
        variances = [nodes.cut(variance, index, selection) for index, variance in enumerate(variances)]
        nodes.select(selection)
    return variances


def _fold(network: Network, value: int) -> bool:
    """Remove the step that gives this value, if it is affine and its neighbours can do its work."""
    affine, source = network.steps[value - 1].operation, network.steps[value - 1].sources[0]
    if type(affine) is not Affine:
        return False
    writer = network.steps[source - 1].operation if source and len(network.readers(source)) == 1 else None
    readers, by_channel = network.readers(value), affine.scale.size == len(affine.scale)
    if type(writer) is Affine:
        writer.scale, writer.shift = affine.scale * writer.scale, affine.scale * writer.shift + affine.shift
    elif isinstance(writer, Layer) and by_channel:
        writer.weight = (writer.weight.T * affine.scale.ravel()).T.astype(np.float32, order="C")
        writer.bias = (writer.bias * affine.scale.ravel() + affine.shift.ravel()).astype(np.float32)
    elif readers and all(_absorbs(reader, affine) for reader in readers):
        for layer in readers:
            assert isinstance(layer, Layer)
            constant = (
                (layer.weight * affine.shift.astype(np.float64)).reshape(len(layer.weight), -1).sum(axis=1)
            )
            layer.bias = (layer.bias + constant).astype(np.float32)
            layer.weight = (layer.weight * affine.scale).astype(np.float32)
    elif affine.shift.any() or (affine.scale != 1).any():
        return False
    del network.steps[value - 1]
    network.steps = [
        Step(step.operation, tuple(source if at == value else at - (at > value) for at in step.sources))
        for step in network.steps
    ]
    return True


def _absorbs(reader: Operation | Junction, affine: Affine) -> bool:
    if not isinstance(reader, Layer) or reader.window is None:
        return isinstance(reader, Layer)
    # The zeros of the padding are not shifted.
    return affine.scale.size == len(affine.scale) and not (reader.window.is_padded and affine.shift.any())
