"""How a network does on test rows."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.scores import calibration_error
from sparsecli.likelihoods import GaussianLikelihood, NetworkLikelihood
from sparsecli.network.arrays import NoiseSource
from sparsecli.network.attack import attacked_scores
from sparsecli.network.nodes import Nodes, count_size
from sparsecli.network.training import LabelledRows, TrainingData
from sparsecli.network.units import Units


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
    inputs, noise = nodes.inputs(test.inputs), NoiseSource(training_data.seed)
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
                for key, value in _scores(
                    training_data.likelihood, values, test.targets, units, labelled
                ).items()
            }
    return found


def _scores(
    likelihood: NetworkLikelihood, scores: Array, targets: Array, units: Units, labelled: bool
) -> dict[str, float]:
    if isinstance(likelihood, GaussianLikelihood):
        errors = np.square(scores - targets, dtype=float).mean(axis=1)
        rmse = np.sqrt(np.mean(errors * units.scores.scale**2))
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
