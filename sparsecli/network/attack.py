"""Projected gradient descent within an ℓ∞ ball: x ← clip(x + step·sign ∇loss) (Madry et al., ICLR 2018)."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.rows import RowSource
from sparsecli.likelihoods import NetworkLikelihood
from sparsecli.network.arrays import NoiseSource, rows_last
from sparsecli.network.graph import PREDICTION_ROWS, Network

TRAINING_STEPS = 3
SCORING_STEPS = 20
# A stochastic network's gradient is averaged over this many draws. One makes the attack too weak.
GRADIENT_DRAWS = 10
# The length of all steps together, in radii: enough to cross the ball from a random start.
PATH = 2.5


@dataclass(frozen=True)
class Threat:
    """How far each input may move, and the range that it must stay in. Each is [channel, *positions, 1]."""

    radius: Array
    low: Array
    high: Array

    def on(self, channels: Array) -> "Threat":
        """The threat to a network that reads only these channels."""
        return Threat(self.radius[channels], self.low[channels], self.high[channels])


def attack(
    network: Network,
    inputs: Array,
    targets: Array,
    likelihood: NetworkLikelihood,
    threat: Threat,
    noise: NoiseSource,
    *,
    steps: int,
    draws: int = 0,
) -> Array:
    """Inputs near the given ones that raise the loss. With `draws`, each gradient sums so many random passes.

    Every row gets every step. Stopping a row at its first miss would pick the draws' luck, not a weakness.
    """
    low = np.maximum(inputs - threat.radius, np.minimum(threat.low, inputs))
    high = np.minimum(inputs + threat.radius, np.maximum(threat.high, inputs))
    moved: Array = low + (high - low) * noise.random.random(inputs.shape, np.float32)
    for _ in range(steps):
        gradient = np.zeros_like(moved)
        for _ in range(max(draws, 1)):
            trace = network.forward(moved, noise if draws else None)
            gradient += network.backward(
                trace, likelihood.loss(trace.scores, targets)[1], of_weights=False
            ).input
        moved += np.sign(gradient) * (threat.radius * (PATH / steps))
        np.minimum(np.maximum(moved, low, out=moved), high, out=moved)
    return moved


def attacked_scores(
    network: Network,
    rows: RowSource,
    targets: Array,
    likelihood: NetworkLikelihood,
    threat: Threat,
    noise: NoiseSource,
    *,
    draws: int = 0,
) -> Array:
    """The scores under PGD-20. With `draws` as in `attack`, they come from a draw that it has not seen."""
    scores = []
    size = network.batch_rows(PREDICTION_ROWS)
    for start in range(0, len(rows), size):
        block = slice(start, start + size)
        inputs = np.ascontiguousarray(rows_last(rows[block]))
        moved = attack(
            network, inputs, targets[:, block], likelihood, threat, noise, steps=SCORING_STEPS, draws=draws
        )
        scores.append(network.forward(moved, noise if draws else None).scores)
    return np.concatenate(scores, axis=1)
