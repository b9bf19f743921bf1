"""A network with what it needs to learn. This one learns point weights; the posteriors build on it."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.likelihoods import NetworkLikelihood
from sparsecli.network.adam import Parameter
from sparsecli.network.arrays import NoiseSource, root_mean_square
from sparsecli.network.graph import Gradients, Network
from sparsecli.network.nodes import Nodes, Selection

# Adam's step for an untrained network. Larger steps learn sooner and kill more units.
FRESH_RATE = 1.4e-3
# Adam's step for a trained layer, as a share of its RMS weight, so that a layer's units do not matter.
RELATIVE_RATE = 0.018
# The share by which point weights decay in a step at the full learning rate.
WEIGHT_DECAY = 4e-4
# A posterior's first σ, as a share of the layer's RMS weight, and Adam's step for a logarithm.
INITIAL_STD, LOG_RATE = 0.1, 0.03


@dataclass(frozen=True)
class SaliencyRows:
    """Random training rows [row, channel, *positions], and the likelihood under which to judge them."""

    rows: Array
    likelihood: NetworkLikelihood
    random: np.random.Generator


class Learner:
    """Holds the parameters, and puts weights into its own copy of a network."""

    def __init__(self, network: Network, *, trained: bool) -> None:
        self.network = network.copy()
        self.nodes = Nodes(self.network)
        self.learning_rate_factor = 1.0
        self.units = [root_mean_square(layer.weight) for layer in network.layers]
        self.weights, self.biases = [], []
        for layer, unit in zip(network.layers, self.units, strict=True):
            rate = 0.0 if layer.is_frozen else RELATIVE_RATE * unit if trained else FRESH_RATE
            self.weights.append(Parameter(layer.weight, rate))
            self.biases.append(Parameter(layer.bias, rate))
        self.parameters = {"weight": self.weights, "bias": self.biases}

    def set_target_size(self, size: float) -> None:
        """Note the size at which the coming stage ends. Point weights learn alike at any size."""

    @contextlib.contextmanager
    def at_learning_rate(self, learning_rate_factor: float) -> Iterator[None]:
        """Within the context, every parameter but the variances learns at this share of its rate."""
        groups = (group for name, group in self.parameters.items() if name != "log_std")
        rates = {parameter: parameter.rate for group in groups for parameter in group}
        for parameter, rate in rates.items():
            parameter.rate = learning_rate_factor * rate
        self.learning_rate_factor = learning_rate_factor
        yield
        self.learning_rate_factor = 1.0
        for parameter, rate in rates.items():
            parameter.rate = rate

    def use_means(self) -> None:
        """Make the network the deterministic one."""
        for layer, weight, bias in zip(self.network.layers, self.weights, self.biases, strict=True):
            layer.weight, layer.bias = weight.value, bias.value

    def use_draw(self, noise: NoiseSource) -> None:
        """Give the network the weights for one noisy step."""
        self.use_means()

    def learn(self, gradients: Gradients, step: int, learning_rate_factor: float) -> None:
        """Descend, given the gradients of a batch's mean loss at the weights in use."""
        for weight, gradient in zip(self.weights, gradients.weights, strict=True):
            weight.value[...] *= 1 - WEIGHT_DECAY * learning_rate_factor
            weight.descend(gradient, step, learning_rate_factor)
        for bias, gradient in zip(self.biases, gradients.biases, strict=True):
            bias.descend(gradient, step, learning_rate_factor)

    def size(self) -> int:
        """What the network has of the quantity that is budgeted."""
        return self.nodes.size(self.nodes.widths)

    def shrink(self, size: float, sample: SaliencyRows) -> None:
        """Remove what matters least, until `size` is met."""
        raise NotImplementedError

    def variances(self) -> list[Array]:
        """The posterior variance of each layer's weights."""
        return [np.zeros_like(weight.value) for weight in self.weights]

    def select(self, selection: Selection) -> None:
        """Cut nodes out of the network and out of Adam's state."""
        for parameters in self.parameters.values():
            for index, parameter in enumerate(parameters):
                parameter.state = np.stack(
                    [self.nodes.cut(part, index, selection) for part in parameter.state]
                )
        self.nodes.select(selection)
        self.use_means()

    def state(self) -> dict[str, Array]:
        """A copy of all that has been learned."""
        kept = {f"kept.{family}": nodes for family, nodes in self.nodes.kept.items()}
        return kept | {
            f"{name}.{index}": parameter.state.copy()
            for name, parameters in self.parameters.items()
            for index, parameter in enumerate(parameters)
        }

    def restore(self, state: dict[str, Array]) -> None:
        """Take over a state of this learner that has no more nodes than it has now."""
        kept = self.nodes.kept.items()
        self.nodes.select({family: np.searchsorted(nodes, state[f"kept.{family}"]) for family, nodes in kept})
        for name, parameters in self.parameters.items():
            for index, parameter in enumerate(parameters):
                parameter.state = state[f"{name}.{index}"].copy()
        self.use_means()


def per_input(values: Array, weight: Array) -> Array:
    """One value for each input channel, shaped to multiply a layer's weight."""
    return values.reshape(-1, *[1] * (weight.ndim - 2))


def fan_out(weight: Array) -> int:
    """The number of a layer's weights that leave one node."""
    return len(weight) * math.prod(weight.shape[2:])
