"""The node-removal rule: which nodes go, and how those that stay compensate for them.

A layer can replace a removed input i by its regression on the remaining ones. What is lost is the residual,
of variance 1/Pᵢᵢ for the inputs' precision matrix P. With the Fisher information F at the layer's input, that
raises the loss by about half of

    saliency = Fᵢᵢ / Pᵢᵢ

Nodes go one at a time, by least saliency for the size that they save, and P and F are updated after each. So
a node goes first if training has shrunk the weights that leave it, which makes Fᵢᵢ small, or if others repeat
it, which makes Pᵢᵢ large. Once the budget is met, removed nodes that still fit into it come back, last first.
This is Optimal Brain Surgeon (Hassibi and Stork, NeurIPS 1992) for whole nodes. F comes from gradients in
`fisher.py`, and from trial cuts in `regression.py`.

A family is a set of nodes that must keep one width, such as the channels that a residual sum adds; see
`nodes.py`.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.linalg import blas

from sparsecli.core.arrays import Array
from sparsecli.network.layers import Layer

# Nodes stand in for each other within blocks of up to this many. The work grows with its square.
BLOCK = 2048
# Added to each variance, as a share of it. More trusts the regressions less.
RIDGE = 0.02


class Block:
    """The second moments of some of one layer's inputs, and the Fisher information there.

    A node may have several inputs, such as the positions of a flattened channel. They count as samples.
    """

    def __init__(self, layer: Layer, span: slice, columns: Array) -> None:
        self.layer, self.span, self.columns = layer, span, columns
        self.fisher, self._covariance, self._precision = np.zeros((3, len(columns), len(columns)), np.float32)
        self._mean, self._origin, self._samples = np.zeros(columns.shape), np.zeros(0), 0.0

    def observe(self, values: Array, roots: Array | None = None) -> Array:
        """Take in a batch [input, ...], weighted by `roots`². Gives its part [node, sample], centred."""
        own = values[self.columns].reshape(*self.columns.shape, -1)
        if not self._samples:  # Sums of squares about the first batch's mean keep their precision.
            self._origin = own.mean(axis=2, keepdims=True)
        own -= self._origin
        if roots is None:
            roots = np.ones(own.shape[2], own.dtype)
        else:
            own *= roots
        self._mean += own @ roots
        self._samples += float(roots @ roots)
        centred = own.reshape(len(own), -1)
        self._covariance += centred @ centred.T
        return np.asarray(centred)

    def variances(self) -> Array:
        """Of each node."""
        totals = self._covariance.diagonal() - np.square(self._mean).sum(axis=1) / self._samples
        return np.asarray(np.maximum(totals, 0) / (self._samples * self.columns.shape[1]))

    def weights(self) -> Array:
        """The layer's weights on these inputs, as [output, input of the node, *taps, node]."""
        return np.moveaxis(self.layer.weight[:, self.columns], 1, -1)

    def close(self, precision: Array | float = 1.0) -> None:
        """End the observations. `precision` is the prior's, on each node's weights in standard units."""
        variance, samples = self.variances(), self._samples * self.columns.shape[1]
        self._covariance -= self._mean @ self._mean.T / self._samples
        self._covariance /= samples
        self._mean = self._mean / self._samples + self._origin[..., 0]
        # The second ridge keeps a dead node, of no variance, from making the matrix singular.
        ridge = RIDGE * precision + len(variance) / samples / 10
        np.fill_diagonal(self._covariance, variance * (1 + ridge) + 1e-4 * (variance.mean() or 1.0))
        self._precision = np.linalg.inv(self._covariance)

    def saliencies(self) -> Array:
        return np.asarray(self.fisher.diagonal() / self._precision.diagonal())

    def remove(self, node: int) -> None:
        """With the regression r = −P[:, i]/Pᵢᵢ: P ← P + r·P[i, :], and F ← TFTᵀ for T = I + r·eᵢᵀ."""
        column = self._precision[node].copy()
        regression = -column / column[node]
        self._precision = _plus_products(self._precision, [regression], [column])
        self._precision[node, node] = 1  # Its row is now zero, and a saliency divides by this.
        # TFTᵀ − F = r·wᵀ + w·rᵀ, for this w.
        partner = self.fisher[node] + regression * (self.fisher[node, node] / 2)
        self.fisher = _plus_products(self.fisher, [regression, partner], [partner, regression])

    def compensate(self, stays: Array) -> None:
        """Let the nodes that stay take over the work of the others, in the layer's own arrays."""
        if stays.all():
            return
        covariance, weight = self._covariance[stays], self.weights()
        regression, leaving = (
            np.linalg.solve(covariance[:, stays], covariance[:, ~stays]),
            weight[..., ~stays],
        )
        weight[..., stays] += leaving @ regression.T
        self.layer.weight[:, self.columns] = np.moveaxis(weight, -1, 1)
        lost = self._mean[~stays] - regression.T @ self._mean[stays]
        by_input = leaving.reshape(*leaving.shape[:2], -1, leaving.shape[-1]).sum(axis=2)
        self.layer.bias += np.einsum("okn,nk->o", by_input, lost).astype(self.layer.bias.dtype)


def blocks_of(layer: Layer, columns: Array) -> list[Block]:
    """For the inputs [node, input of that node] at which a layer reads one family."""
    return [
        Block(layer, slice(at, at + BLOCK), columns[at : at + BLOCK]) for at in range(0, len(columns), BLOCK)
    ]


def choose_nodes(
    blocks: Mapping[int, list[Block]],
    widths: dict[int, int],
    size_of: Callable[[dict[int, int]], int],
    size: float,
    multiples: Mapping[int, int],
) -> tuple[dict[int, Array], float]:
    """Which nodes of the families in `blocks` stay within `size`, and the saliency of the others in all."""
    alive, widths, total = {family: np.ones(widths[family], bool) for family in blocks}, dict(widths), 0.0

    def saliencies(family: int) -> Array:
        found = np.where(alive[family], 0.0, np.inf)
        for block in blocks[family]:
            found[block.span] += block.saliencies()
        return found

    def step(family: int) -> int:
        """Down to the next multiple, and below the first one node at a time."""
        width, multiple = widths[family], multiples.get(family, 1)
        return (width - 1) % multiple + 1 if width > multiple else 1

    saliency, removed = {family: saliencies(family) for family in alive}, []
    while (now := size_of(widths)) > size:
        saliency_per_size = {
            family: np.partition(saliency[family], count - 1)[:count].sum()
            / max(now - size_of(widths | {family: widths[family] - count}), 1)
            for family in alive
            if widths[family] > (count := step(family))
        }
        if not saliency_per_size:
            break
        family, nodes = min(saliency_per_size, key=saliency_per_size.__getitem__), []
        for _ in range(step(family)):
            nodes.append(node := int(saliency[family].argmin()))
            total += float(saliency[family][node])
            for block in blocks[family]:
                if block.span.start <= node < block.span.stop:
                    block.remove(node - block.span.start)
            alive[family][node] = False
            saliency[family] = saliencies(family)
        widths[family] -= len(nodes)
        removed.append((family, nodes))
    # The last nodes may have been large ones, which leaves room for smaller ones that went before them.
    too_large = set()
    for family, nodes in reversed(removed):
        if (
            family not in too_large
            and size_of(wider := widths | {family: widths[family] + len(nodes)}) <= size
        ):
            alive[family][nodes], widths = True, wider
        else:
            too_large.add(family)
    return alive, total


def compensate(blocks: Mapping[int, list[Block]], alive: Mapping[int, Array]) -> None:
    """Change the blocks' layers so that they do without the other nodes."""
    for family, stays in alive.items():
        for block in blocks[family]:
            block.compensate(stays[block.span])


def _plus_products(matrix: Array, lefts: list[Array], rights: list[Array]) -> Array:
    """A symmetric matrix plus Σ left·rightᵀ, in its own memory."""
    return np.asarray(
        blas.sgemm(1, np.array(lefts).T, np.array(rights).T, 1, matrix.T, trans_b=True, overwrite_c=True).T
    )
