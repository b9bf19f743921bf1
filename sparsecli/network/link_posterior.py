"""Link-wise pruning: each link from an input to a block has a gate, under the Indian buffet process.

    output = Σᵢ gateᵢ·weightᵢ·inputᵢ,   gate ~ Bernoulli(π of the block)

The model is that of Panousis, Chatzis and Theodoridis (ICML 2019); `sticks.py` has the prior on π.
A block is a pair of winner-takes-all units, or else a single unit. A weight pays its KL term only as far as
its gate is open; if it always paid, shutting a gate would save nothing.
"""

from dataclasses import dataclass, field

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.network.activations import TEMPERATURE, Winner
from sparsecli.network.adam import Parameter
from sparsecli.network.arrays import NoiseSource, sigmoid
from sparsecli.network.graph import Gradients, Network, Trace
from sparsecli.network.learner import INITIAL_STD, LOG_RATE, Learner, SaliencyRows
from sparsecli.network.sticks import break_sticks

# The weight of the KL terms of weights, gates and sticks, and that of the winners', which every row pays.
KL_WEIGHT = 0.1
WINNER_KL_WEIGHT = 1e-4
# The prior's σ, as a multiple of the layer's RMS weight.
PRIOR_STD = 2.0
# Every gate starts almost open. Those of a frozen layer are open to within rounding.
FIRST_LOG_ODDS, OPEN_LOG_ODDS = 3.0, 30.0


@dataclass(frozen=True)
class _Draw:
    """One layer's noise in a step."""

    std: Array
    deviation: Array
    gate: Array
    uniform: Array


@dataclass(eq=False)
class DrawnNetwork(Network):
    """The posterior as a network: a pass with noise draws every weight, gate and winner anew.

    The rows of one pass share their weights and gates. `backward` is that of the latest pass.
    """

    laws: list[tuple[Array, Array, Array]] = field(default_factory=list)
    """For each layer, its weights' means and deviations, and the probability that each gate is open."""

    def forward(self, inputs: Array, noise: NoiseSource | None = None) -> Trace:
        for layer, (mean, std, opened) in zip(self.layers, self.laws, strict=True):
            if noise is None:
                weight = mean * opened
            else:
                is_open = noise.random.random(opened.shape, np.float32) < opened
                weight = (mean + std * noise.draw("normal", std.shape)) * is_open
            layer.weight = weight.reshape(layer.weight.shape)
        return super().forward(inputs, noise)


class LinkPosterior(Learner):
    """Weights are held as [block, unit, link], and gates as [block, 1, link]."""

    def __init__(self, network: Network, rows: int, std: float = INITIAL_STD) -> None:
        super().__init__(network, trained=True)
        self.kl_weight = KL_WEIGHT / rows
        self.shapes = [layer.weight.shape for layer in network.layers]
        self.log_stds, self.log_odds, self.sticks, self.alive = [], [], [], []
        for weight, unit, (_, value) in zip(self.weights, self.units, network.layer_values, strict=True):
            units = 2 if any(isinstance(reader, Winner) for reader in network.readers(value)) else 1
            blocks = len(weight.value) // units
            weight.state = weight.state.reshape(3, blocks, units, -1)
            self.log_stds.append(Parameter(np.full_like(weight.value, np.log(std * unit)), LOG_RATE))
            odds, rate = (FIRST_LOG_ODDS, LOG_RATE) if weight.rate else (OPEN_LOG_ODDS, 0.0)
            self.log_odds.append(Parameter(np.full_like(weight.value[:, :1], odds), rate))
            self.sticks.append(Parameter(np.log([[10.0 * blocks] * blocks, [1.0] * blocks]), LOG_RATE))
            self.alive.append(np.ones_like(weight.value[:, :1]))
        self.parameters |= {"log_std": self.log_stds, "log_odds": self.log_odds, "sticks": self.sticks}
        self._draws: list[_Draw] = []

    def use_means(self) -> None:
        for index, layer in enumerate(self.network.layers):
            layer.weight = (self.weights[index].value * self._open(index)).reshape(self.shapes[index])
            layer.bias = self.biases[index].value

    def use_draw(self, noise: NoiseSource) -> None:
        self._draws = []
        for index, layer in enumerate(self.network.layers):
            log_odds, std = self.log_odds[index].value, np.exp(self.log_stds[index].value)
            gate = (
                sigmoid((log_odds + noise.draw("logistic", log_odds.shape)) / TEMPERATURE) * self.alive[index]
            )
            draw = _Draw(std, std * noise.draw("normal", std.shape), gate, noise.random.random(len(gate)))
            layer.weight = ((self.weights[index].value + draw.deviation) * gate).reshape(self.shapes[index])
            layer.bias = self.biases[index].value
            self._draws.append(draw)
        for winner in self.network.winners:
            winner.relaxed, winner.kl_weight = True, WINNER_KL_WEIGHT

    def drawn_network(self) -> DrawnNetwork:
        """A copy for testing, whose gates and winners are drawn outright, and not relaxed."""
        self.use_means()
        network = self.network.copy()
        for winner in network.winners:
            winner.relaxed, winner.kl_weight = False, 0.0
        laws = [
            (weight.value.copy(), np.exp(log_std.value), self._open(index))
            for index, (weight, log_std) in enumerate(zip(self.weights, self.log_stds, strict=True))
        ]
        return DrawnNetwork(network.input_shape, network.steps, laws)

    def learn(self, gradients: Gradients, step: int, learning_rate_factor: float) -> None:
        for index, weight in enumerate(self.weights):
            gradient, opened = gradients.weights[index].reshape(weight.value.shape), self._open(index)
            precision = (PRIOR_STD * self.units[index]) ** -2
            self._learn_noise(index, gradient, opened, step, learning_rate_factor)
            gradient *= self._draws[index].gate
            gradient += weight.value * (opened * (self.kl_weight * precision))
            weight.descend(gradient, step, learning_rate_factor)
            self.biases[index].descend(gradients.biases[index], step, learning_rate_factor)

    def kl(self) -> float:
        """The weighted KL terms of weights, gates and sticks for one row, at the sticks last drawn."""
        total = 0.0
        for index, log_odds in enumerate(self.log_odds):
            opened = self._open(index)
            entropy = (np.logaddexp(0, log_odds.value) - opened * log_odds.value) * self.alive[index]
            weights = opened * self._weight_kl(index, np.exp(2 * self.log_stds[index].value))
            total += float(weights.sum() - entropy.sum()) + self._sticks(index, opened)[1]
        return self.kl_weight * total

    def size(self) -> int:
        pairs = zip(self.alive, self.weights, self.biases, strict=True)
        return sum(
            int(alive.sum()) * weight.value.shape[1] + len(bias.value) for alive, weight, bias in pairs
        )

    def shrink(self, size: float, sample: SaliencyRows) -> None:
        """Shut for good the gates whose expected weights are least, for their layer."""
        scores, costs = [], []
        for index, weight in enumerate(self.weights):
            score = np.square(weight.value * self._open(index) / self.units[index]).mean(axis=1).ravel()
            is_frozen = self.network.layers[index].is_frozen
            score[slice(None) if is_frozen else score.argmax()] = np.inf  # No layer is cut through.
            scores.append(score)
            costs.append(self.alive[index].ravel().astype(int) * weight.value.shape[1])
        score = np.concatenate(scores)
        order = np.argsort(score, kind="stable")[: np.isfinite(score).sum()]
        stays = np.ones(len(score), np.float32)
        stays[order[: np.searchsorted(np.cumsum(np.concatenate(costs)[order]), self.size() - size) + 1]] = 0
        for alive, part in zip(self.alive, np.split(stays, np.cumsum(list(map(len, scores)))), strict=False):
            alive *= part.reshape(alive.shape)

    def variances(self) -> list[Array]:
        variances = []
        for index, weight in enumerate(self.weights):
            opened, std = self._open(index), np.exp(self.log_stds[index].value)
            variances.append((opened * (std**2 + (1 - opened) * weight.value**2)).reshape(self.shapes[index]))
        return variances

    def state(self) -> dict[str, Array]:
        return super().state() | {f"alive.{index}": alive.copy() for index, alive in enumerate(self.alive)}

    def restore(self, state: dict[str, Array]) -> None:
        self.alive = [state[f"alive.{index}"].copy() for index in range(len(self.alive))]
        super().restore(state)

    def _open(self, index: int) -> Array:
        """The probability that each gate is open."""
        opened: Array = sigmoid(self.log_odds[index].value) * self.alive[index]
        return opened

    def _weight_kl(self, index: int, variance: Array) -> Array:
        """The divergence of each link's weights from their prior."""
        prior = PRIOR_STD * self.units[index]
        terms = np.square(self.weights[index].value)
        terms += variance
        terms *= 0.5 / prior**2
        terms -= self.log_stds[index].value
        total: Array = terms.sum(axis=1, keepdims=True) + terms.shape[1] * (float(np.log(prior)) - 0.5)
        return total

    def _sticks(self, index: int, opened: Array) -> tuple[Array, float, Array]:
        blocks, _, links = opened.shape
        uniform = self._draws[index].uniform
        return break_sticks(self.sticks[index].value, uniform, opened.sum(axis=(1, 2)), links, blocks)

    def _learn_noise(
        self, index: int, gradient: Array, opened: Array, step: int, learning_rate_factor: float
    ) -> None:
        draw, log_odds = self._draws[index], self.log_odds[index]
        prior_log_odds, _, of_sticks = self._sticks(index, opened)
        variance = np.square(draw.std)

        through_noise = gradient * draw.deviation
        of_gates = (gradient * self.weights[index].value + through_noise).sum(axis=1, keepdims=True)
        of_gates *= draw.gate * (1 - draw.gate) * (1 / TEMPERATURE)
        gate_cost = self._weight_kl(index, variance) + log_odds.value
        gate_cost -= prior_log_odds.astype(gate_cost.dtype)[:, None, None]
        of_gates += gate_cost * opened * (1 - opened) * self.kl_weight

        variance *= (PRIOR_STD * self.units[index]) ** -2
        variance -= 1
        variance *= opened * self.kl_weight
        through_noise *= draw.gate
        through_noise += variance
        self.log_stds[index].descend(through_noise, step, learning_rate_factor)
        log_odds.descend(of_gates, step, learning_rate_factor)
        self.sticks[index].descend(self.kl_weight * of_sticks, step, learning_rate_factor)
