"""How a network does on test rows."""

import functools
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.rows import mapped
from sparsecli.core.scores import calibration_error
from sparsecli.likelihoods import GaussianLikelihood, NetworkLikelihood
from sparsecli.network.arrays import NoiseSource
from sparsecli.network.attack import GRADIENT_DRAWS, attacked_scores
from sparsecli.network.link_posterior import DrawnNetwork
from sparsecli.network.nodes import Nodes, count_size
from sparsecli.network.training import LabelledRows, TrainingData
from sparsecli.network.units import Units

# What a search may lose: one point of accuracy, or 0.01 of R².
TOLERANCE = 0.01


@dataclass(frozen=True)
class RowScores:
    """A network's score on each row, and its mean squared error."""

    row_scores: Array
    error: float

    @classmethod
    def of(cls, likelihood: NetworkLikelihood, scores: Array, targets: Array) -> "RowScores":
        return cls(likelihood.row_scores(scores, targets), likelihood.error(scores, targets))

    def match(self, baseline: "RowScores") -> bool:
        """Accuracy is coarse on few rows. So it gets a standard error, and the squared error counts too."""
        losses = baseline.row_scores - self.row_scores
        loss = losses.mean() + losses.std() / len(losses) ** 0.5
        return bool(loss <= TOLERANCE and self.error <= baseline.error + TOLERANCE)


def evaluate(
    nodes: Nodes,
    training_data: TrainingData,
    test: LabelledRows,
    units: Units,
    *,
    labelled: bool,
    drawn: DrawnNetwork | None = None,
) -> dict[str, float]:
    """The size, and the scores on `test`, as they are and under attack.

    With the network's posterior `drawn`, there are also those for random winners, and for whole draws.
    """
    network, likelihood, threat = nodes.network, training_data.likelihood, training_data.threat
    inputs, noise = mapped(test.inputs, nodes.inputs), NoiseSource(training_data.seed)
    for winner in network.winners:
        winner.relaxed, winner.kl_weight = False, 0.0
    scores = {"": network.predict(inputs)}
    attacked = functools.partial(attacked_scores, targets=test.targets, likelihood=likelihood, noise=noise)
    if threat:
        scores["adversarial_"] = attacked(network, inputs, threat=threat.on(nodes.kept[0]))
    if drawn:
        scores["stochastic_"] = network.predict(inputs, noise)
        if threat:
            scores["stochastic_adversarial_"] = attacked(
                network, inputs, threat=threat.on(nodes.kept[0]), draws=GRADIENT_DRAWS
            )
        scores["posterior_"] = drawn.predict(test.inputs, noise)
        if threat:
            for name, draws in (
                ("posterior_plain_adversarial_", 1),
                ("posterior_adversarial_", GRADIENT_DRAWS),
            ):
                scores[name] = attacked(drawn, test.inputs, threat=threat, draws=draws)
    found: dict[str, float] = dict(zip(("parameters", "multiply_adds"), count_size(network), strict=True))
    for prefix, values in scores.items():
        metrics = quality(likelihood, values, test.targets, units.scores.scale, labelled)
        found |= {prefix + key: value for key, value in metrics.items()}
    return found


def quality(
    likelihood: NetworkLikelihood, scores: Array, targets: Array, unit: Array | float, labelled: bool
) -> dict[str, float]:
    """The metrics of scores [output, row]. A regression's are in multiples of `unit`."""
    if isinstance(likelihood, GaussianLikelihood):
        errors = np.square(scores - targets, dtype=float).mean(axis=1)
        rmse = np.sqrt(np.mean(errors * np.square(unit)))
        return {
            "r2": float(1 - errors.sum() / (targets.var(axis=1, dtype=float).sum() or 1)),
            "rmse": float(rmse),
        }
    accuracy = float(likelihood.row_scores(scores, targets).mean())
    if not labelled:
        return {"agreement": accuracy}
    return {
        "accuracy": accuracy,
        "calibration_error": calibration_error(likelihood.mean(scores), targets),
    }
