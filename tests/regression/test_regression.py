import typing
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.special import expit
from sklearn.covariance import graphical_lasso
from sklearn.linear_model import BayesianRidge, ElasticNet, Lasso, LogisticRegression, Ridge

import sparsecli
from sparsecli.options.kinds import PriorName
from sparsecli.regression.data import RegressionData
from sparsecli.regression.folds import folds_of
from sparsecli.regression.posterior import CoefficientPosterior
from sparsecli.regression.validation import choose

METHODS = [
    "auto",
    "ard",
    "ard-l1",
    "omp",
    "lasso",
    "elastic-net",
    "adaptive-lasso",
    "group-lasso",
    "variational",
]

PRIOR_NAMES = typing.get_args(PriorName)


def sparse_problem(rows=80, features=150, noise=0.3, seed=0, kind=float):
    random = np.random.default_rng(seed)

    def draw(*shape):
        return random.normal(size=shape) + (1j * random.normal(size=shape) if kind is complex else 0)

    x, truth = draw(rows, features), np.zeros(features, kind)
    x[:, 1:] += 0.5 * x[:, :-1]
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    truth[[3, 4, 17, 25]] = np.array([2, -1.5, 1, 1.2]) * (1j if kind is complex else 1)
    return x, 5 + x @ truth + noise * draw(rows), truth


@pytest.mark.parametrize("features", [30, 150])
@pytest.mark.parametrize("penalty", [0.3, 0.003])
def test_a_fixed_penalty_reaches_scikit_learns_optimum(features, penalty):
    x, y, _ = sparse_problem(features=features)
    exact, ridge = {"tol": 1e-12, "max_iter": 10**6}, 3 * penalty / y.std()
    peers = {
        "lasso": Lasso(penalty, **exact),
        "group-lasso": Lasso(penalty, **exact),
        "elastic-net": ElasticNet(penalty + ridge, l1_ratio=penalty / (penalty + ridge), **exact),
        "ridge": Ridge(penalty),
    }
    for method, peer in peers.items():
        result, tolerance = (
            sparsecli.regress(x, y, method=method, penalty=penalty),
            1e-3 if "group" in method else 1e-7,
        )
        np.testing.assert_allclose(
            result["coefficient"], peer.fit(x, y).coef_, atol=tolerance, err_msg=method
        )
        assert result["intercept"] == pytest.approx(peer.intercept_)


def test_the_group_lasso_meets_its_optimality_conditions():
    x, y, _ = sparse_problem(features=30, kind=complex)
    groups = np.arange(30).reshape(10, 3)
    result = sparsecli.regress(x, y, method="group-lasso", group=groups.tolist(), penalty=0.1)
    pulls = (x.T.conj() @ (y - result["prediction"]) / len(y) / (0.1 * 3**0.5))[groups]
    coefficients = result["coefficient"][groups]
    kept = coefficients.any(axis=1)
    assert coefficients[kept].all()
    assert 3 <= kept.sum() < 10
    np.testing.assert_allclose(
        pulls[kept], coefficients[kept] / np.linalg.norm(coefficients[kept], axis=1)[:, None], atol=2e-3
    )
    assert np.linalg.norm(pulls[~kept], axis=1).max() < 1.001


def test_bayesian_regression_agrees_with_scikit_learn():
    x, y, _ = sparse_problem(features=30, noise=2)
    peer, result = BayesianRidge().fit(x, y), sparsecli.regress(x, y, method="bayesian")
    np.testing.assert_allclose(result["coefficient"], peer.coef_, atol=0.02)
    np.testing.assert_allclose(result["coefficient_std"], np.sqrt(peer.sigma_.diagonal()), rtol=0.2)


def test_without_noise_basis_pursuit_solves_the_linear_programme():
    x, y, _ = sparse_problem(rows=40, noise=0)
    parts = linprog(np.ones(300), A_eq=np.hstack([x, -x]), b_eq=y - y.mean()).x
    result = sparsecli.regress(x, y, method="basis-pursuit")
    np.testing.assert_allclose(result["coefficient"], parts[:150] - parts[150:], atol=1e-5)


@pytest.fixture
def coarse_horseshoe(monkeypatch):
    """Its quadrature runs in each of thousands of steps. `tests/priors` checks the full one."""
    monkeypatch.setattr("sparsecli.priors.horseshoe.QUADRATURE_NODES", 64)


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("method", [*METHODS, "basis-pursuit"])
def test_every_method_finds_the_effects(coarse_horseshoe, method, kind):
    x, y, truth = sparse_problem(rows=40, features=45, kind=kind)
    result = sparsecli.regress(x, y, method=method)
    assert result.metrics["converged"]
    assert np.linalg.norm(result["coefficient"] - truth) < 0.25 * np.linalg.norm(truth)
    if method in ("auto", "ard", "ard-l1", "omp"):
        assert result["coefficient"][truth != 0].all()
        assert np.count_nonzero(result["coefficient"]) <= 5


def test_every_prior_gives_its_own_answer_and_beats_least_squares(coarse_horseshoe):
    x, y, truth = sparse_problem(rows=50, features=40)
    errors = {
        np.linalg.norm(sparsecli.regress(x, y, prior=prior)["coefficient"] - truth) for prior in PRIOR_NAMES
    }
    assert len(errors) == len(PRIOR_NAMES)
    assert max(errors) < np.linalg.norm(np.linalg.lstsq(x, y - y.mean())[0] - truth)


@pytest.mark.parametrize("features", [30, 150])
@pytest.mark.parametrize("kind", [float, complex])
def test_a_folds_posterior_is_the_dense_one_of_its_rows(features, kind):
    x, y, _ = sparse_problem(features=features, kind=kind)
    fold, variances = (
        folds_of(RegressionData(x, y, np.arange(features)), seed=0)[1],
        np.linspace(0.01, 1, features),
    )
    problem, (own_x, own_y) = (
        fold.training.first_steps[0].problem,
        (np.delete(a, fold.numbers, axis=0) for a in (x, y)),
    )
    centred = own_x - own_x.mean(axis=0)
    gram = centred.T.conj() @ centred
    covariance, posterior = (
        np.linalg.inv(gram + np.diag(1 / variances)),
        CoefficientPosterior(problem, variances),
    )
    np.testing.assert_allclose(problem.x.gram(np.array([4, 2])), gram[[4, 2]])
    np.testing.assert_allclose(problem.x.norms, gram.diagonal().real)
    np.testing.assert_allclose(posterior.mean, covariance @ centred.T.conj() @ own_y, atol=1e-9)
    np.testing.assert_allclose(posterior.variances(), covariance.diagonal().real)
    leverages = np.einsum("ij,jk,ik->i", fold.x, covariance, fold.x.conj()).real
    np.testing.assert_allclose(posterior.leverages(fold.x, np.zeros(features)), leverages)


def test_pure_noise_keeps_no_feature():
    samples = (np.random.default_rng(seed).normal(size=(60, 121)) for seed in range(10))
    assert sum(not sparsecli.regress(both[:, 1:], both[:, 0])["coefficient"].any() for both in samples) >= 9


@pytest.mark.parametrize("method", ["auto", "lasso", "bayesian"])
def test_prediction_intervals_hold(method):
    x, y, _ = sparse_problem(rows=2120, noise=1)
    result = sparsecli.regress(x[:120], y[:120], predict=x[120:], method=method, level=90)
    assert 0.85 < np.mean((result["lower"][:, 0] < y[120:]) & (y[120:] < result["upper"][:, 0])) < 0.96


def test_the_logistic_ridge_agrees_with_scikit_learn():
    x, y, _ = sparse_problem(features=30, noise=2)
    result, peer = (
        sparsecli.regress(x, y > 5, method="ridge", penalty=4),
        LogisticRegression(C=1 / 4, tol=1e-8),
    )
    np.testing.assert_allclose(result["coefficient"], peer.fit(x, y > 5).coef_[0], atol=2e-3)


@pytest.mark.parametrize("method", METHODS)
def test_a_yes_no_target_gives_probabilities(method):
    x, _, truth = sparse_problem(rows=300, features=26)
    chances = expit(x @ truth)
    # The default prior needs a quadrature in each of thousands of steps, and knows nothing of the likelihood.
    flags = {"prior": "student-t"} if method == "variational" else {}
    result = sparsecli.regress(x, np.random.default_rng(1).random(300) < chances, method=method, **flags)
    assert np.abs(result["prediction"] - chances).mean() < 0.08
    assert result["coefficient"][truth != 0].all()


def test_classes_that_one_feature_separates_get_finite_odds():
    x, *_ = sparse_problem(features=30)
    with pytest.warns(UserWarning, match="Separation"):
        result = sparsecli.regress(x, x[:, 7] > 0)
    assert np.flatnonzero(result["coefficient"]).tolist() == [7]
    assert result.metrics["holdout_accuracy"] > 0.9


def chain(rows=400, size=20):
    precision = np.eye(size) - 0.4 * (np.eye(size, k=1) + np.eye(size, k=-1))
    return np.random.default_rng(0).multivariate_normal(
        np.zeros(size), np.linalg.inv(precision), rows
    ), precision


@pytest.mark.parametrize("penalty", [0.3, 0.03])
def test_the_graphical_lasso_agrees_with_scikit_learn(penalty):
    x = chain()[0]
    correlations = np.corrcoef(x.T)
    theirs = graphical_lasso(correlations, penalty, tol=1e-10, enet_tol=1e-12, max_iter=1000)[1]
    ours = sparsecli.graph(x / x.std(axis=0), penalty=penalty)["precision"]
    objectives = [
        np.vdot(correlations, found)
        - np.linalg.slogdet(found)[1]
        + 2 * penalty * np.abs(np.triu(found, 1)).sum()
        for found in (ours, theirs)
    ]
    assert objectives[0] == pytest.approx(objectives[1], abs=1e-8)
    np.testing.assert_array_equal(ours != 0, theirs != 0)


@pytest.mark.parametrize(
    "flags", [{}, {"method": "neighbourhood"}, {"method": "neighbourhood", "solver": "omp"}], ids=str
)
@pytest.mark.parametrize("missing", [0, 0.05])
def test_a_chain_is_found_in_any_units_and_despite_gaps(flags, missing):
    (x, precision), units = chain(), np.geomspace(1e-3, 1e3, 20)
    x[np.random.default_rng(1).random(x.shape) < missing] = np.nan
    result = sparsecli.graph(units * x + 7, **flags)
    assert np.count_nonzero(np.diff(result["edges"]) == 1) == 19
    assert len(result["edges"]) <= 19 + (missing > 0)
    np.testing.assert_allclose(result["precision"] * np.outer(units, units), precision, atol=0.25)
    if not missing:  # The likelihood is highest where the covariances on the edges are the sample's.
        fitted = np.linalg.inv(result["precision"] * np.outer(units, units))
        np.testing.assert_allclose(fitted[precision != 0], np.cov(x.T, ddof=0)[precision != 0], rtol=1e-3)


@pytest.mark.parametrize("method", ["glasso", "neighbourhood"])
def test_more_variables_than_rows_of_noise_give_few_edges(method):
    assert len(sparsecli.graph(np.random.default_rng(0).normal(size=(40, 60)), method=method)["edges"]) <= 6


@pytest.mark.parametrize(("excess", "chosen"), [(0.03, 0), (0.2, 1)])
def test_a_tie_needs_a_loss_near_the_best_however_noisy_it_is(excess, chosen):
    scatter = np.tile([4.0, -4.0], 20)
    model = SimpleNamespace(kept=[0])
    trials = [
        SimpleNamespace(losses=lambda _, own=own: own, model=lambda _: model, is_in_nats=False)
        for own in (5 * (1 + excess + scatter), np.full(40, 5.0))
    ]
    assert choose(trials) is trials[chosen]
