"""Gaussian weights under a scale mixture prior: all weights that leave a node share one variance γ.

With q(w) = N(μ, σ²) and q(γ) at its optimum, the KL term of a node is potential(Σ μ² + σ²) − Σ log σ, up to
a constant. Its gradient needs only the prior's expected precision E[1/γ]. The model is that of Louizos,
Ullrich and Welling (NeurIPS 2017), with the noise drawn on the weights and the KL term tempered.
"""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.network.adam import Parameter
from sparsecli.network.arrays import NoiseSource
from sparsecli.network.fisher import remove_nodes
from sparsecli.network.graph import Gradients, Network
from sparsecli.network.learner import INITIAL_STD, LOG_RATE, Learner, SaliencyRows, fan_out, per_input
from sparsecli.priors import Prior, prior_named

# The weight of the KL term if all nodes stay, and its limit. It grows with the cube root of the compression:
# a tight budget needs a prior that sorts the nodes sooner, and under a loose one that prior would underfit.
KL_WEIGHT, MAX_KL_WEIGHT = 0.075, 0.3
# Steps between updates of q(γ). It changes slowly, and some priors need a quadrature.
PRECISION_STEPS = 32
# The scale below which a node counts as switched off, where a prior has such a scale.
OFF_SCALE = 0.1


class ScalePosterior(Learner):
    """Node-wise pruning. A layer's weights meet the prior in units of their first RMS."""

    def __init__(
        self,
        network: Network,
        prior: str,
        rows: int,
        std: float = INITIAL_STD,
        *,
        multiply_adds: bool = False,
    ) -> None:
        super().__init__(network, trained=True)
        self.prior, self.kl_weight, self.multiply_adds = prior, KL_WEIGHT / rows, multiply_adds
        self._rows, self._full_size = rows, self.size()
        self.log_stds = self.parameters["log_std"] = [
            Parameter(np.full_like(weight.value, np.log(std * unit)), LOG_RATE)
            for weight, unit in zip(self.weights, self.units, strict=True)
        ]
        self._deviations: list[Array] = []
        self._stds: list[Array] = []
        self._precisions: list[Array] = []

    def set_target_size(self, size: float) -> None:
        weight = min(KL_WEIGHT * (self._full_size / size) ** (1 / 3), MAX_KL_WEIGHT)
        # A lower learning rate weakens the prior too. Frozen means leave only variances, which need it all.
        self.kl_weight = weight * (self.learning_rate_factor or 1.0) / self._rows

    def use_draw(self, noise: NoiseSource) -> None:
        # One draw serves the whole batch, so a noisy step needs no more matrix products than a plain one.
        self._stds = [np.exp(log_std.value) for log_std in self.log_stds]
        self._deviations = [std * noise.draw("normal", std.shape) for std in self._stds]
        self.use_means()
        for layer, deviation in zip(self.network.layers, self._deviations, strict=True):
            layer.weight = layer.weight + deviation

    def learn(self, gradients: Gradients, step: int, learning_rate_factor: float) -> None:
        if step % PRECISION_STEPS == 0 or not self._precisions:
            self._precisions = self._weighted_precisions()
        for index, (gradient, precision) in enumerate(zip(gradients.weights, self._precisions, strict=True)):
            of_std = np.square(self._stds[index])
            of_std *= precision
            of_std -= self.kl_weight
            of_std += gradient * self._deviations[index]
            self.log_stds[index].descend(of_std, step, learning_rate_factor)
            gradient += precision * self.weights[index].value
            self.weights[index].descend(gradient, step, learning_rate_factor)
            self.biases[index].descend(gradients.biases[index], step, learning_rate_factor)

    def kl(self) -> float:
        """The weighted KL term for one row, up to a constant."""
        potential = sum(
            node_prior(self.prior, size).potential(energy, size).sum()
            for energy, size in self._groups().values()
        )
        return self.kl_weight * float(potential - sum(std.value.sum() for std in self.log_stds))

    def size(self) -> int:
        return self.nodes.size(self.nodes.widths, multiply_adds=self.multiply_adds)

    def shrink(self, size: float, sample: SaliencyRows) -> None:
        self.use_means()
        self.select(remove_nodes(self.nodes, size, sample, multiply_adds=self.multiply_adds))
        self._precisions = []

    def variances(self) -> list[Array]:
        return [np.exp(2 * log_std.value) for log_std in self.log_stds]

    def state(self) -> dict[str, Array]:
        self._precisions = []  # A restored run starts without them too.
        return super().state()

    def restore(self, state: dict[str, Array]) -> None:
        super().restore(state)
        self._precisions = []

    def _groups(self) -> dict[int, tuple[Array, int]]:
        """By family, the expected squared norm of the weights that leave each node, and their number."""
        groups: dict[int, tuple[Array, int]] = {}
        for index, (weight, variance, unit) in enumerate(
            zip(self.weights, self.variances(), self.units, strict=True)
        ):
            squares = np.square(weight.value) + variance
            energy = squares.sum(axis=(0, *range(2, squares.ndim))).astype(np.float64) / unit**2
            for family, span in self.nodes.spans(index):
                earlier, size = groups.get(family, (np.zeros(1), 0))
                groups[family] = earlier + energy[span], size + fan_out(squares)
        return groups

    def _weighted_precisions(self) -> list[Array]:
        by_family = {
            family: self.kl_weight * node_prior(self.prior, size).precision(energy, size)
            for family, (energy, size) in self._groups().items()
        }
        return [
            per_input(np.concatenate([by_family[name] for name in families]) / unit**2, weight.value).astype(
                weight.value.dtype
            )
            for weight, unit, (families, _) in zip(self.weights, self.units, self.nodes.ends, strict=True)
        ]


def node_prior(name: str, size: int) -> Prior:
    """The prior of this name for groups of `size` weights whose RMS is about 1."""
    # Both rates make the mean variance E[γ] equal to 1.
    return prior_named(name, scale=OFF_SCALE, tail_rate=OFF_SCALE, rate=(size + 1) ** 0.5)
