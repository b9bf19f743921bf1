"""Each likelihood against finite differences of its own log probability, or against SciPy."""

import numpy as np
import pytest
from scipy import stats

from sparsecli.likelihoods import (
    BernoulliLikelihood,
    CategoricalLikelihood,
    CountLikelihood,
    GaussianLikelihood,
    MultinomialLikelihood,
)
from sparsecli.likelihoods.categorical import one_hot
from sparsecli.likelihoods.negative_binomial import NegativeBinomial

SCORES, STEP = np.random.default_rng(0).normal(size=(3, 4)), 1e-4


@pytest.mark.parametrize("likelihood", [GaussianLikelihood(), BernoulliLikelihood(), CountLikelihood()])
def test_the_working_response_is_a_newton_step(likelihood):
    scores, targets = SCORES[0], np.array([0.0, 1, 1, 0])
    below, here, above = (likelihood.deviance(scores + move, targets) for move in (-STEP, 0, STEP))
    slope, curvature = (above - below) / (2 * STEP), (above - 2 * here + below) / STEP**2
    response, weights = likelihood.working_response(scores, targets)
    np.testing.assert_allclose(response, scores - slope / curvature, atol=1e-4)
    np.testing.assert_allclose(weights / weights[0], curvature / curvature[0], rtol=1e-4)


@pytest.mark.parametrize(
    ("likelihood", "scores"), [(CountLikelihood(0.4), SCORES[0]), (MultinomialLikelihood(3), SCORES.T)]
)
def test_a_weighted_step_has_the_slope_of_the_deviance(likelihood, scores):
    targets, direction = np.array([0.0, 2, 1, 1]), scores[::-1]
    below, above = (likelihood.deviance(scores + move * direction, targets).sum() for move in (-STEP, STEP))
    response, weights = likelihood.working_response(scores, targets)
    assert np.vdot(weights * (scores - response), direction) == pytest.approx((above - below) / (2 * STEP))


@pytest.mark.parametrize("likelihood", [GaussianLikelihood(), CategoricalLikelihood()])
def test_a_loss_has_its_own_gradient(likelihood):
    targets, direction = one_hot(np.array([0, 2, 1, 1]), 3), SCORES[::-1]
    below, above = (likelihood.loss(SCORES + move * direction, targets)[0] for move in (-STEP, STEP))
    slope = np.vdot(likelihood.loss(SCORES, targets)[1], direction)
    assert slope == pytest.approx((above - below) / (2 * STEP), rel=1e-4)


@pytest.mark.parametrize("dispersion", [1, 1.5, 40])
def test_counts_have_scipys_quantiles_and_their_draws_the_stated_moments(dispersion):
    means, probabilities = np.array([0.01, 0.7, 12, 3000]), np.array([0.005, 0.3, 0.5, 0.9, 0.999])
    counts = NegativeBinomial(means, np.full(4, dispersion))
    column = means[:, None]
    peer = (
        stats.poisson(column) if dispersion == 1 else stats.nbinom(column / (dispersion - 1), 1 / dispersion)
    )
    np.testing.assert_array_equal(counts.quantiles(probabilities), peer.ppf(probabilities))
    some = counts.quantiles(probabilities)[:, 2:3]
    np.testing.assert_allclose(counts.log_density(some[:, 0]), peer.logpmf(some)[:, 0], atol=1e-4)
    np.testing.assert_allclose(counts.cumulative(some[:, 0]), peer.cdf(some)[:, 0], atol=1e-4)
    # Small counts alone take another method.
    small = NegativeBinomial(means[:3], np.full(3, dispersion))
    np.testing.assert_array_equal(small.quantiles(probabilities[:4]), peer.ppf(probabilities[:4])[:3])
    draws = NegativeBinomial(np.full(50_000, 12.0), np.array(dispersion)).draw(np.random.default_rng(0))
    assert (draws.mean(), draws.var()) == pytest.approx((12, 12 * dispersion), rel=0.05)
