"""A classifier at its mean weights is surer than its posterior. One factor on its scores corrects that."""

import numpy as np
import scipy.optimize

from sparsecli.likelihoods.categorical import CategoricalLikelihood
from sparsecli.network.arrays import NoiseSource
from sparsecli.network.scale_posterior import ScalePosterior
from sparsecli.network.training import TrainingData

# The loss is linear in its targets, so each draw of the weights can take other rows.
DRAWS, ROWS_PER_DRAW = 64, 64
MIN_FACTOR = 0.25


def match_predictive(posterior: ScalePosterior, training_data: TrainingData) -> None:
    """Scale the last layer so that the means give the probabilities nearest to the average over draws."""
    likelihood, inputs, last = (
        training_data.likelihood,
        training_data.training.inputs,
        posterior.network.layers[-1],
    )
    if (
        not isinstance(likelihood, CategoricalLikelihood)
        or posterior.network.steps[-1].operation is not last
        or last.is_frozen
    ):
        return
    noise, scores, drawn = NoiseSource(training_data.seed), [], []
    for _ in range(DRAWS):
        rows = inputs[noise.random.integers(len(inputs), size=ROWS_PER_DRAW)]
        posterior.use_draw(noise)
        drawn.append(likelihood.mean(posterior.nodes.predict(rows)))
        posterior.use_means()
        scores.append(posterior.nodes.predict(rows))
    at_means, predictive = np.hstack(scores).astype(float), np.hstack(drawn)
    factor = scipy.optimize.minimize_scalar(
        lambda factor: likelihood.loss(factor * at_means, predictive)[0], bounds=(MIN_FACTOR, 1.0)
    ).x
    posterior.weights[-1].value[...] *= factor
    posterior.biases[-1].value[...] *= factor
    posterior.log_stds[-1].value[...] += np.log(factor)
