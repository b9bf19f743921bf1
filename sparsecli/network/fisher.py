"""Removing nodes from the trainer's network, whose gradients give the Fisher information."""

import functools

import numpy as np

from sparsecli.network.arrays import rows_last
from sparsecli.network.learner import SaliencyRows
from sparsecli.network.nodes import Nodes, Selection
from sparsecli.network.removal import Block, blocks_of, choose_nodes, compensate


def remove_nodes(nodes: Nodes, size: float, sample: SaliencyRows, *, multiply_adds: bool) -> Selection:
    """The nodes that stay within `size`. Their layers take over the others' work, in place."""
    blocks, size_of = _survey(nodes, sample), functools.partial(nodes.size, multiply_adds=multiply_adds)
    alive, _ = choose_nodes(blocks, nodes.widths, size_of, size, nodes.multiples)
    compensate(blocks, alive)
    return {family: np.flatnonzero(stays) for family, stays in alive.items() if not stays.all()}


def _survey(nodes: Nodes, sample: SaliencyRows) -> dict[int, list[Block]]:
    network, blocks = nodes.network, {family: list[Block]() for family in nodes.removable}
    watched = []
    for index, (layer, (source, _)) in enumerate(zip(network.layers, network.layer_values, strict=True)):
        for family, span in nodes.spans(index):
            for block in (
                blocks_of(layer, np.arange(span.start, span.stop)[:, None]) if family in blocks else ()
            ):
                blocks[family].append(block)
                watched.append((block, index, source))
    joint = np.zeros(len(watched))
    for rows in np.array_split(sample.rows, max(1, len(sample.rows) // network.batch_rows(512))):
        trace = network.forward(rows_last(rows))
        # The Fisher information is the gradient's second moment under the network's own predictions.
        _, gradient = sample.likelihood.loss(
            trace.scores, sample.likelihood.draw(trace.scores, sample.random)
        )
        gradients = network.backward(trace, gradient * len(rows), of_weights=False)
        for place, (block, index, value) in enumerate(watched):
            centred = block.observe(trace.values[value])
            own = gradients.layer_inputs[index][block.columns].reshape(centred.shape)
            block.fisher += own @ own.T
            joint[place] += np.square((centred * own).reshape(len(own), -1, len(rows)).sum(axis=1)).sum()
    for (block, _, _), measured in zip(watched, joint, strict=True):
        # variance·Fᵢᵢ takes a channel's pixels to be independent, and its values to be so of the gradient.
        # Neither holds, so F is scaled until Σ variance·Fᵢᵢ is the measured Σ (Σ_pixels value·gradient)².
        block.fisher *= measured / (float(block.variances() @ block.fisher.diagonal()) or 1.0)
        block.close()
    return blocks
