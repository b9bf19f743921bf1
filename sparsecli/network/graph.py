"""A network as a list of steps, with its forward and backward passes."""

import copy
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.rows import RowSource
from sparsecli.network.activations import Winner
from sparsecli.network.arrays import NoiseSource, Shape, rows_last
from sparsecli.network.junctions import Junction
from sparsecli.network.layers import Layer, Operation

# Rows in one pass of `predict`. More saves little time.
PREDICTION_ROWS = 256
# The numbers that a batch may take on its way through. Past the cache, more rows only cost memory. But runs
# of fewer rows than the second are slow, so those are allowed the third.
BATCH_VALUES, EFFICIENT_ROWS, MAX_BATCH_VALUES = 1 << 22, 32, 1 << 27


@dataclass(frozen=True)
class Step:
    """An operation, and the values that it reads. Value 0 is the input, and value i + 1 comes from step i."""

    operation: Operation | Junction
    sources: tuple[int, ...]


@dataclass(frozen=True)
class Trace:
    """What a forward pass leaves for the backward pass."""

    values: list[Array]
    memos: list[Any]

    @property
    def scores(self) -> Array:
        """[output, row]."""
        return self.values[-1]


@dataclass
class Gradients:
    """By layer, the gradients of its weight and bias, or of its input; and that of the network's input."""

    weights: list[Array] = field(default_factory=list)
    biases: list[Array] = field(default_factory=list)
    layer_inputs: list[Array] = field(default_factory=list)
    input: Array = field(default_factory=lambda: np.empty(0))


@dataclass(eq=False)
class Network:
    """Steps in an order in which they can run. The last gives the scores: logits, or predicted values."""

    input_shape: Shape
    steps: list[Step] = field(default_factory=list)

    def add(self, operation: Operation | Junction, *sources: int) -> int:
        """Append a step, which by default reads the last value, and give the number of its own."""
        self.steps.append(Step(operation, sources or (len(self.steps),)))
        return len(self.steps)

    def copy(self) -> "Network":
        """A network that shares nothing with this one."""
        return copy.deepcopy(self)

    @property
    def layers(self) -> list[Layer]:
        """The steps that hold weights."""
        return [step.operation for step in self.steps if isinstance(step.operation, Layer)]

    @property
    def layer_values(self) -> list[tuple[int, int]]:
        """For each layer, the value that it reads and the value that it gives."""
        numbered = enumerate(self.steps, 1)
        return [(step.sources[0], value) for value, step in numbered if isinstance(step.operation, Layer)]

    @property
    def winners(self) -> list[Winner]:
        """The steps that are stochastic."""
        return [step.operation for step in self.steps if isinstance(step.operation, Winner)]

    def shapes(self) -> list[Shape]:
        """The shape of each value, for one row."""
        shapes = [self.input_shape]
        for step in self.steps:
            shapes.append(step.operation.shape(*(shapes[at] for at in step.sources)))
        return shapes

    def working_size(self) -> int:
        """The numbers that one row takes on its way through: every value, and the columns of each layer."""
        shapes, pairs = self.shapes(), zip(self.layers, self.layer_values, strict=True)
        columns = sum(layer.weight[0].size * math.prod(shapes[value][1:]) for layer, (_, value) in pairs)
        return int(columns + sum(map(math.prod, shapes)))

    def batch_rows(self, wanted: int) -> int:
        """As many of these rows as one pass should take."""
        size = self.working_size()
        return min(wanted, max(BATCH_VALUES // size, EFFICIENT_ROWS), max(MAX_BATCH_VALUES // size, 1))

    def readers(self, value: int) -> list[Operation | Junction]:
        """The operations that read a value."""
        return [step.operation for step in self.steps if value in step.sources]

    def forward(self, inputs: Array, noise: NoiseSource | None = None) -> Trace:
        """Run on inputs [channel, *positions, row]."""
        trace = Trace([inputs], [])
        for step in self.steps:
            sources, operation = [trace.values[source] for source in step.sources], step.operation
            output, memo = (
                operation.forward(sources)
                if isinstance(operation, Junction)
                else operation.forward(sources[0], noise)
            )
            trace.values.append(output)
            trace.memos.append(memo)
        return trace

    def backward(self, trace: Trace, score_gradient: Array, *, of_weights: bool = True) -> Gradients:
        """The gradients of the weights and biases, or else those of the inputs."""
        found, pending = Gradients(), {len(self.steps): score_gradient}
        for index, step in reversed(list(enumerate(self.steps))):
            operation, memo, gradient = step.operation, trace.memos[index], pending.pop(index + 1)
            if of_weights and isinstance(operation, Layer):
                weight, bias = operation.weight_gradients(gradient, memo)
                found.weights.insert(0, weight)
                found.biases.insert(0, bias)
            if of_weights and step.sources == (0,):
                continue
            shares = (
                operation.backward(gradient, memo)
                if isinstance(operation, Junction)
                else [operation.backward(gradient, memo)]
            )
            if not of_weights and isinstance(operation, Layer):
                found.layer_inputs.insert(0, shares[0])
            for source, share in zip(step.sources, shares, strict=True):
                pending[source] = pending[source] + share if source in pending else share
        found.input = pending.get(0, found.input)
        return found

    def predict(self, rows: RowSource, noise: NoiseSource | None = None) -> Array:
        """The scores [output, row] of inputs [row, channel, *positions]."""
        size = self.batch_rows(PREDICTION_ROWS)
        blocks = (rows[start : start + size] for start in range(0, len(rows), size))
        return np.concatenate([self.forward(rows_last(block), noise).scores for block in blocks], axis=1)
