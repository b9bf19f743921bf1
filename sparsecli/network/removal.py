"""The node-removal rule: which nodes go, and how those that stay compensate for them.

A layer can replace a removed input i by its regression on the remaining ones. What is lost is the residual,
of variance 1/Pᵢᵢ for the inputs' precision matrix P. With the Fisher information F at the layer's input, that
raises the loss by about half of

    saliency = Fᵢᵢ / Pᵢᵢ

Nodes go one at a time, by least saliency for the size that they save, and P and F are updated after each. So
a node goes first if training has shrunk the weights that leave it, which makes Fᵢᵢ small, or if others repeat
it, which makes Pᵢᵢ large. Once the budget is met, removed nodes that still fit into it come back, last first.
This is Optimal Brain Surgeon (Hassibi and Stork, NeurIPS 1992) for whole nodes.

A family is a set of nodes that must keep one width, such as the channels that a residual sum adds; see
`nodes.py`.
"""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.network.arrays import rows_last
from sparsecli.network.graph import PREDICTION_ROWS
from sparsecli.network.layers import Layer
from sparsecli.network.learner import SaliencyRows
from sparsecli.network.nodes import Nodes, Selection

# Nodes stand in for each other within blocks of this many. The work grows with its square.
BLOCK = 1024
# Added to each variance, as a share of it. More trusts the regressions less.
RIDGE = 0.02


def remove_nodes(nodes: Nodes, size: float, sample: SaliencyRows, *, multiply_adds: bool) -> Selection:
    """The nodes that stay within `size`. Their layers take over the others' work, in place."""
    blocks = _survey(nodes, sample)
    widths = nodes.widths
    alive = {family: np.ones(widths[family], bool) for family in nodes.removable}

    def saliencies(family: int) -> Array:
        total = np.where(alive[family], 0.0, np.inf)
        for block in blocks[family]:
            total[block.span] += block.saliencies()
        return total

    saliency = {family: saliencies(family) for family in alive}
    removed = []
    while (now := nodes.size(widths, multiply_adds=multiply_adds)) > size:
        saliency_per_size = {
            family: saliency[family].min()
            / (now - nodes.size(widths | {family: widths[family] - 1}, multiply_adds=multiply_adds))
            for family in alive
            if widths[family] > 1
        }
        if not saliency_per_size:
            break
        family = min(saliency_per_size, key=saliency_per_size.__getitem__)
        node = int(saliency[family].argmin())
        for block in blocks[family]:
            if block.span.start <= node < block.span.stop:
                block.remove(node - block.span.start)
        alive[family][node] = False
        widths[family] -= 1
        saliency[family] = saliencies(family)
        removed.append((family, node))
    # The last node may have been a large one, which leaves room for smaller ones that went before it.
    for family, node in reversed(removed):
        if nodes.size(wider := widths | {family: widths[family] + 1}, multiply_adds=multiply_adds) <= size:
            alive[family][node], widths = True, wider
    for family, stays in alive.items():
        for block in blocks[family]:
            block.compensate(stays[block.span])
    return {family: np.flatnonzero(stays) for family, stays in alive.items() if not stays.all()}


class _Block:
    """The second moments of some of one layer's input channels, and of the loss's gradient there."""

    def __init__(self, layer: Layer, span: slice) -> None:
        self.layer, self.span = layer, span
        width = span.stop - span.start
        self.mean = np.zeros(width, np.float32)
        self.covariance = np.zeros((width, width), np.float32)
        self.fisher = np.zeros((width, width), np.float32)
        self.precision = np.empty(0)
        self._batches, self._joint_saliency = 0, 0.0

    def observe(self, values: Array, gradient: Array) -> None:
        rows = values.shape[-1]
        values, gradient = (part[self.span].reshape(len(self.mean), -1) for part in (values, gradient))
        mean = values.mean(axis=1)
        centred = values - mean[:, None]
        self.mean += mean
        self.covariance += centred @ centred.T / centred.shape[1]
        self.fisher += gradient @ gradient.T
        self._batches += 1
        effects = (centred * gradient).reshape(len(mean), -1, rows)
        self._joint_saliency += float(np.square(effects.sum(axis=1)).sum())

    def close(self) -> None:
        self.mean /= self._batches
        self.covariance /= self._batches
        variance = self.covariance.diagonal().copy()
        # variance·Fᵢᵢ takes a channel's pixels to be independent, and its values to be so of the gradient.
        # Neither holds, so F is scaled until Σ variance·Fᵢᵢ is the measured Σ (Σ_pixels value·gradient)².
        self.fisher *= self._joint_saliency / (float(variance @ self.fisher.diagonal()) or 1.0)
        # The second ridge keeps a dead node, of no variance, from making the matrix singular.
        np.fill_diagonal(self.covariance, variance * (1 + RIDGE) + 1e-4 * (variance.mean() or 1.0))
        self.precision = np.linalg.inv(self.covariance)

    def saliencies(self) -> Array:
        saliencies: Array = self.fisher.diagonal() / self.precision.diagonal()
        return saliencies

    def remove(self, node: int) -> None:
        """With the regression r = −P[:, i]/Pᵢᵢ: P ← P + r·P[i, :], and F ← TFTᵀ for T = I + r·eᵢᵀ."""
        column = self.precision[node].copy()
        regression = -column / column[node]
        self.precision += regression[:, None] * column
        self.precision[node, node] = 1  # Its row is now zero, and a saliency divides by this.
        # TFTᵀ − F = r·wᵀ + w·rᵀ, for this w.
        partner = self.fisher[node] + regression * (self.fisher[node, node] / 2)
        self.fisher += np.stack([regression, partner], axis=1) @ np.stack([partner, regression])

    def compensate(self, stays: Array) -> None:
        if stays.all():
            return
        covariance = self.covariance[stays]
        regression = np.linalg.solve(covariance[:, stays], covariance[:, ~stays])
        weight = np.moveaxis(self.layer.weight[:, self.span], 1, -1)
        leaving = weight[..., ~stays]
        weight[..., stays] += leaving @ regression.T
        constant = leaving @ (self.mean[~stays] - self.mean[stays] @ regression)
        self.layer.bias += constant.reshape(len(weight), -1).sum(axis=1)


def _survey(nodes: Nodes, sample: SaliencyRows) -> dict[int, list[_Block]]:
    network, blocks = nodes.network, {family: list[_Block]() for family in nodes.removable}
    watched = []
    for index, (layer, (family, _)) in enumerate(zip(network.layers, nodes.ends, strict=True)):
        width = layer.weight.shape[1]
        for start in range(0, width if family in blocks else 0, BLOCK):
            blocks[family].append(_Block(layer, slice(start, min(start + BLOCK, width))))
            watched.append((blocks[family][-1], index, network.layer_values[index][0]))
    for rows in np.array_split(sample.rows, max(1, len(sample.rows) // (2 * PREDICTION_ROWS))):
        trace = network.forward(rows_last(rows))
        # The Fisher information is the gradient's second moment under the network's own predictions.
        _, gradient = sample.likelihood.loss(
            trace.scores, sample.likelihood.draw(trace.scores, sample.random)
        )
        gradients = network.backward(trace, gradient * len(rows), of_weights=False)
        for block, index, value in watched:
            block.observe(trace.values[value], gradients.layer_inputs[index])
    for block, _, _ in watched:
        block.close()
    return blocks
