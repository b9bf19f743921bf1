"""How a network does on test rows."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.rows import mapped
from sparsecli.core.scores import calibration_error
from sparsecli.likelihoods import GaussianLikelihood, NetworkLikelihood
from sparsecli.network.arrays import NoiseSource
from sparsecli.network.attack import attacked_scores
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
    draws_winners: bool,
) -> dict[str, float]:
    """The size, and the scores on `test`: as they are, under attack, and with winners drawn at random."""
    network = nodes.network
    inputs, noise = mapped(test.inputs, nodes.inputs), NoiseSource(training_data.seed)
    found: dict[str, float] = dict(zip(("parameters", "multiply_adds"), count_size(network), strict=True))
    for stochastic in (False, True) if draws_winners else (False,):
        prefix = "stochastic_" if stochastic else ""
        for winner in network.winners:
            winner.relaxed, winner.kl_weight = False, 0.0
        scores = {prefix: network.predict(inputs, noise if stochastic else None)}
        if training_data.threat:
            threat = training_data.threat.on(nodes.kept[0])
            scores[f"{prefix}adversarial_"] = attacked_scores(
                network, inputs, test.targets, training_data.likelihood, threat, noise, stochastic=stochastic
            )
        for name, values in scores.items():
            found |= {
                name + key: value
                for key, value in quality(
                    training_data.likelihood, values, test.targets, units.scores.scale, labelled
                ).items()
            }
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
