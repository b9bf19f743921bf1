"""The exported classifier is as sure as its posterior."""

import numpy as np
import pytest

from sparsecli.likelihoods.categorical import CategoricalLikelihood
from sparsecli.network.predictive import match_predictive
from sparsecli.network.scale_posterior import ScalePosterior
from sparsecli.network.training import LabelledRows, TrainingData
from sparsecli.network.untrained import untrained_network


@pytest.mark.usefixtures("small_noise_pool")
@pytest.mark.parametrize("variance", [1e-6, 4.0])
def test_a_logistic_regression_gets_the_probit_factor(variance):
    random = np.random.default_rng(0)
    x, network = random.choice(np.float32([-1, 1]), (500, 64)), untrained_network((64,), (), (1,), random)
    posterior = ScalePosterior(network, "normal-jeffreys", len(x))
    posterior.log_stds[0].value[...] = np.log(variance / 64) / 2
    rows = LabelledRows(x, np.zeros((2, len(x))))
    match_predictive(posterior, TrainingData(rows, rows, CategoricalLikelihood(), 16))
    factor = (1 + np.pi * variance / 8) ** -0.5
    np.testing.assert_allclose(posterior.weights[0].value, factor * network.layers[0].weight, rtol=0.06)
    np.testing.assert_allclose(posterior.variances()[0], factor**2 * variance / 64, rtol=0.12)
