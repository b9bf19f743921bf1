"""Functions of one value at a time, softmax across channels, and local winner-takes-all blocks."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.likelihoods.categorical import log_softmax
from sparsecli.network.arrays import NoiseSource, sigmoid
from sparsecli.network.layers import Operation

# Of the Concrete relaxation. Lower is nearer to a hard choice, with noisier gradients.
TEMPERATURE = 0.5


def _relu(x: Array) -> tuple[Array, Array]:
    active = x > 0
    return x * active, active


def _leaky_relu(x: Array, alpha: float = 0.01) -> tuple[Array, Array]:
    slope = (x > 0) * x.dtype.type(1 - alpha) + x.dtype.type(alpha)
    return x * slope, slope


def _sigmoid(x: Array) -> tuple[Array, Array]:
    y = sigmoid(x)
    return y, y * (1 - y)


def _tanh(x: Array) -> tuple[Array, Array]:
    y = np.tanh(x)
    return y, 1 - y * y


def _elu(x: Array, alpha: float = 1.0) -> tuple[Array, Array]:
    below = alpha * np.exp(np.minimum(x, 0))
    return np.where(x > 0, x, below - alpha), np.where(x > 0, 1, below)


def _selu(x: Array, alpha: float = 1.6732632, gamma: float = 1.0507010) -> tuple[Array, Array]:
    y, slope = _elu(x, alpha)
    return gamma * y, gamma * slope


def _softplus(x: Array) -> tuple[Array, Array]:
    return np.logaddexp(x, 0), sigmoid(x)


def _clip(x: Array, low: float = -math.inf, high: float = math.inf) -> tuple[Array, Array]:
    return np.clip(x, low, high), (x > low) & (x < high)


def _hard_sigmoid(x: Array, alpha: float = 0.2, beta: float = 0.5) -> tuple[Array, Array]:
    y, inside = _clip(alpha * x + beta, 0, 1)
    return y, inside * x.dtype.type(alpha)


def _hard_swish(x: Array) -> tuple[Array, Array]:
    gate, slope = _hard_sigmoid(x, 1 / 6)
    return x * gate, gate + x * slope


def _erf(x: Array) -> tuple[Array, Array]:
    from scipy.special import erf

    return erf(x), 2 / math.sqrt(math.pi) * np.exp(-x * x)


def _gelu(x: Array, approximate: str = "none") -> tuple[Array, Array]:
    if approximate == "tanh":
        gain, cubic = math.sqrt(2 / math.pi), 0.044715
        gate, slope = _tanh(gain * x * (1 + cubic * x * x))
        slope = slope * gain * (1 + 3 * cubic * x * x)
    else:
        gate, slope = _erf(x / math.sqrt(2))
        slope = slope / math.sqrt(2)
    return x * (1 + gate) / 2, (1 + gate + x * slope) / 2


FUNCTIONS: dict[str, Callable[..., tuple[Array, Array]]] = {
    "Relu": _relu,
    "LeakyRelu": _leaky_relu,
    "Sigmoid": _sigmoid,
    "Tanh": _tanh,
    "Elu": _elu,
    "Selu": _selu,
    "Softplus": _softplus,
    "Clip": _clip,
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": _hard_swish,
    "Erf": _erf,
    "Gelu": _gelu,
}
"""Each gives its value and its slope. Names and settings are those of ONNX."""


@dataclass
class Activation(Operation):
    """One of `FUNCTIONS`."""

    name: str
    settings: dict[str, Any] = field(default_factory=dict)

    def forward(self, values: Array, noise: NoiseSource | None) -> tuple[Array, Any]:
        return FUNCTIONS[self.name](values, **self.settings)

    def backward(self, gradient: Array, memo: Any) -> Array:
        scaled: Array = gradient * memo
        return scaled


@dataclass
class Softmax(Operation):
    """Probabilities across the channels, or their logarithms."""

    logarithm: bool = False

    def forward(self, values: Array, noise: NoiseSource | None) -> tuple[Array, Any]:
        logs = log_softmax(values)
        probabilities = np.exp(logs)
        return logs if self.logarithm else probabilities, probabilities

    def backward(self, gradient: Array, memo: Any) -> Array:
        weighted = gradient if self.logarithm else gradient * memo
        result: Array = weighted - memo * weighted.sum(axis=0)
        return result


@dataclass
class Winner(Operation):
    """Blocks of two neighbouring units, of which one passes its value and the other passes zero.

    After a convolution the units are channels, and each position has a winner of its own.
    Without noise the larger wins. With noise the winner is drawn from the softmax of the two: `relaxed` by
    the Concrete distribution for training, or else outright, with the relaxed draw's gradient.
    """

    relaxed: bool = False
    kl_weight: float = 0.0
    """`backward` adds the gradient of this multiple of `kl`."""

    def forward(self, values: Array, noise: NoiseSource | None) -> tuple[Array, Any]:
        lead = values[0::2] - values[1::2]
        share = np.empty_like(values)
        if noise is None:
            share[0::2], slope = lead >= 0, None
        else:
            soft = sigmoid((lead + noise.draw("logistic", lead.shape)) / TEMPERATURE)
            share[0::2], slope = soft if self.relaxed else soft >= 0.5, soft * (1 - soft) / TEMPERATURE
        share[1::2] = 1 - share[0::2]
        return values * share, (values, lead, share, slope)

    def backward(self, gradient: Array, memo: Any) -> Array:
        values, lead, share, slope = memo
        result: Array = gradient * share
        if slope is not None:
            weighted, first = gradient * values, sigmoid(lead)
            through_lead = (weighted[0::2] - weighted[1::2]) * slope
            through_lead += self.kl_weight / values[0].size * lead * first * (1 - first)
            result[0::2] += through_lead
            result[1::2] -= through_lead
        return result

    @staticmethod
    def kl(values: Array) -> float:
        """The divergence of the winners' law from the uniform one, over all blocks of an average row.

        Positions are averaged too. Their sum would outweigh the loss, and leave the winners to chance.
        """
        logs = log_softmax(np.stack([values[0::2], values[1::2]]))
        return float(np.sum(np.exp(logs) * (logs + math.log(2))) / values[0].size)
