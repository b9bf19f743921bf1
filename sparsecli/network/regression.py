"""Pruning without gradients, for any network that a runtime can run.

Each round has three steps, which need only forward passes:

1. The covariance of every layer's inputs gives each node the error that is left when the others stand in for
   it; see `removal.py`. The stand-ins' weights have a scale mixture prior, with a scale for each node.
2. A trial cut of each family shows how much of that error reaches the outputs, which shares out the budget.
3. Layer by layer, the weights that stay are regressed from the pruned network's inputs onto the dense one's
   outputs, so each makes up for those before it (He, Zhang and Sun, ICCV 2017).
"""

import copy
import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress
from sparsecli.core.rows import RowSource, subset
from sparsecli.network.layers import Layer
from sparsecli.network.nodes import Selection
from sparsecli.network.refitting import LayerBatch, refit, sample_roots
from sparsecli.network.removal import RIDGE, Block, blocks_of, choose_nodes, compensate
from sparsecli.network.scale_posterior import node_prior

# The rows that are used are limited in number, in the multiply-adds of one pass, and in one tensor's values.
MAX_ROWS, MAX_WORK, MAX_VALUES = 4096, 6e11, 1 << 28
# The share of those rows on which trial cuts are run, and the fewest.
TRIAL_SHARE, MIN_TRIAL_ROWS = 0.1, 16
# The share of its size that a round may leave. Smaller steps take longer, and gain little.
ROUND_SHARE = 0.7
# A search steps down by this share, and stops at the first size that loses too much.
SEARCH_SHARE = 0.85
# Added to a channel's variance and to its use, as shares of their means. It keeps a dead one's ratio finite.
MIN_SHARE = 0.05


class RunnableNetwork(Protocol):
    """A network that can be run, cut and given other weights. Its layers are numbered as they run."""

    @property
    def widths(self) -> dict[int, int]:
        """The number of nodes in each family."""

    @property
    def multiples(self) -> dict[int, int]:
        """What each family's width should be a multiple of."""

    @property
    def row_values(self) -> int:
        """The size of one row in the largest tensor."""

    @property
    def depth(self) -> int:
        """The number of layers."""

    def occupancy(self, rows: RowSource) -> float:
        """The share of these rows that is run, as it is no padding."""

    def copy(self) -> Self:
        """One whose edits leave this one as it is."""

    def size(self, widths: Mapping[int, int], *, multiply_adds: bool = False) -> int:
        """The parameters, or the multiply-adds for one row, at these widths."""

    def select(self, selection: Selection) -> None:
        """Cut all other nodes out."""

    def channels(self, index: int, *, of_outputs: bool = False) -> Iterator[tuple[int, Array]]:
        """Each family among a layer's inputs or outputs, and their places [node, channel of that node]."""

    def layer(self, index: int) -> Layer:
        """A copy."""

    def store(self, index: int, layer: Layer) -> None:
        """Take over its weight and bias."""

    def outputs(self, rows: RowSource) -> list[Array]:
        """Every output [row, value]."""

    def layer_inputs(self, rows: RowSource, indices: Sequence[int]) -> Iterator[list[Array]]:
        """For each batch, what these layers read [channel, *positions, row]."""

    def sweep(self, dense: Self, rows: RowSource) -> Iterator[tuple[int, bool, Iterator[LayerBatch]]]:
        """Each layer, whether a rectifier follows it, and its values once those before it are stored."""


Runnable = TypeVar("Runnable", bound=RunnableNetwork)
_Readers = dict[int, list[tuple[int, Block]]]
"""For each family, the blocks of the layers that read it, with those layers' numbers."""


@dataclass(frozen=True)
class Regressed(Generic[Runnable]):
    """A pruned network, and the posterior variances of the layers that were refitted."""

    network: Runnable
    variances: dict[int, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class RegressionPlan:
    """`keep` is a share of the dense network's parameters or multiply-adds. Without it, a search decides."""

    prior: str
    keep: float | None
    multiply_adds: bool
    seed: int


def usable_rows(network: RunnableNetwork, occupancy: float = 1.0) -> int:
    """How many rows are worth their time and memory."""
    work = max(network.size(network.widths, multiply_adds=True), 1)
    return int(
        max(min(MAX_ROWS, min(MAX_WORK / work, MAX_VALUES / network.row_values) / occupancy), MIN_TRIAL_ROWS)
    )


def prune_by_regression(
    dense: Runnable,
    rows: RowSource,
    plan: RegressionPlan,
    is_good: Callable[[Runnable], bool] | None,
    progress: Progress,
) -> Regressed[Runnable]:
    """The dense network is left as it is. A search goes on for as long as the result `is_good`."""
    size_of = functools.partial(dense.size, multiply_adds=plan.multiply_adds)
    full, smallest = size_of(dense.widths), size_of(dict.fromkeys(dense.widths, 1))
    rows = subset(rows, slice(usable_rows(dense, dense.occupancy(rows))))[:]
    best, random = Regressed(dense), np.random.default_rng(plan.seed)
    if plan.keep:
        rounds = math.ceil(math.log(plan.keep) / math.log(ROUND_SHARE))
        sizes = [full * plan.keep ** (step / rounds) for step in range(1, rounds + 1)]
    else:
        sizes = [
            full * SEARCH_SHARE**step for step in range(1, math.ceil(math.log(smallest / full, SEARCH_SHARE)))
        ]
    for step, size in enumerate(sizes, 1):
        if size_of(best.network.widths) > size:
            network = best.network.copy()
            _cut(network, rows, size, plan)
            refitted = _refitted(network, dense, rows, random)
            if is_good and not is_good(network):
                break
            best = refitted
        progress(step, len(sizes))
    return best


def _refitted(
    network: Runnable, dense: Runnable, rows: RowSource, random: np.random.Generator
) -> Regressed[Runnable]:
    variances = {}
    for index, is_rectified, batches in network.sweep(dense, rows):
        layer = network.layer(index)
        variances[index] = refit(layer, batches, len(rows), random, is_rectified=is_rectified)
        network.store(index, layer)
    return Regressed(network, variances)


def _cut(network: RunnableNetwork, rows: RowSource, size: float, plan: RegressionPlan) -> None:
    widths, size_of = network.widths, functools.partial(network.size, multiply_adds=plan.multiply_adds)
    readers = _surveyed(network, rows, plan.prior)
    trial_rows = subset(rows, slice(max(round(TRIAL_SHARE * len(rows)), MIN_TRIAL_ROWS)))
    before, share = network.outputs(trial_rows), math.sqrt(size / size_of(widths))
    for family, own in readers.items():
        if widths[family] > 1:
            trial, target = network.copy(), min(math.floor(share * widths[family]), widths[family] - 1)
            predicted = _remove(trial, {family: copy.deepcopy(own)}, operator.itemgetter(family), target, {})
            measured = distortion(before, trial.outputs(trial_rows))
            for _, block in own:
                block.fisher *= (measured + 1e-12) / (predicted + 1e-12)
    _remove(network, readers, size_of, size, network.multiples)


def _remove(
    network: RunnableNetwork,
    readers: _Readers,
    size_of: Callable[[dict[int, int]], int],
    size: float,
    multiples: Mapping[int, int],
) -> float:
    """Cut these families down to `size`. Gives the saliency of what went."""
    blocks = {family: [block for _, block in own] for family, own in readers.items()}
    alive, saliency = choose_nodes(blocks, network.widths, size_of, size, multiples)
    compensate(blocks, alive)
    for index, layer in {index: block.layer for own in readers.values() for index, block in own}.items():
        network.store(index, layer)
    network.select({family: np.flatnonzero(stays) for family, stays in alive.items()})
    return saliency


def _surveyed(network: RunnableNetwork, rows: RowSource, prior: str) -> _Readers:
    """A layer's squared error, as a share of its outputs' variance, takes the place of the loss."""
    by_layer: dict[int, list[tuple[int, Block]]] = {}
    for index in range(network.depth):
        if channels := list(network.channels(index)):
            layer = network.layer(index)
            by_layer[index] = [
                (family, block) for family, columns in channels for block in blocks_of(layer, columns)
            ]
    for inputs in network.layer_inputs(rows, list(by_layer)):
        for values, own in zip(inputs, by_layer.values(), strict=True):
            weight = own[0][1].layer.weight
            roots = sample_roots(weight @ values) if weight.ndim == 2 else None
            for _, block in own:
                block.observe(values, roots)
    readers: _Readers = {family: [] for family in network.widths}
    passed_on = {family: np.zeros(width) for family, width in network.widths.items()}
    for index, own in reversed(by_layer.items()):
        importance = _importance(
            [block for _, block in own], network.channels(index, of_outputs=True), passed_on
        )
        for family, block in own:
            weight = (block.weights().T * np.sqrt(importance, dtype=np.float32)).reshape(
                len(block.columns), -1
            )
            block.fisher = weight @ weight.T
            energy, size = block.variances() * block.fisher.diagonal(), weight.shape[1]
            passed_on[family][block.span] += energy
            block.close(node_prior(prior, size).precision(size * np.maximum(_relative(energy), RIDGE), size))
            readers[family].append((index, block))
    return readers


def _importance(
    blocks: list[Block], outputs: Iterable[tuple[int, Array]], passed_on: Mapping[int, Array]
) -> Array:
    """The weight of each output's squared error: what later layers take from it, over its own variance."""
    squares = (
        np.square(block.weights()).reshape(len(block.layer.weight), -1, len(block.columns))
        for block in blocks
    )
    variances = np.sum(
        [own.sum(axis=1) @ block.variances() for own, block in zip(squares, blocks, strict=True)], axis=0
    )
    importance = np.ones_like(variances)
    for family, places in outputs:
        importance[places] = (_relative(passed_on[family])[:, None] + MIN_SHARE) / (
            _relative(variances)[places] + MIN_SHARE
        )
    return np.asarray(importance / (importance @ variances or 1))


def _relative(values: Array) -> Array:
    return np.asarray(values / (values.mean() or 1), float)


def distortion(before: Sequence[Array], after: Sequence[Array]) -> float:
    """The outputs' squared change, as a share of their variance. Probabilities count by their roots."""
    total = 0.0
    for old, new in zip(before, after, strict=True):
        if old.min() >= 0 and old.max() <= 1:
            old, new = np.sqrt(old), np.sqrt(np.abs(new))
        total += float(np.square(new - old, dtype=float).mean()) / (
            float(old.var(axis=0, dtype=float).mean()) or 1.0
        )
    return total / len(before)
