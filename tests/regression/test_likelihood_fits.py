"""Counts, several classes and tall tables, against scikit-learn or the truth that made the data."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import Lasso, LogisticRegression, PoissonRegressor

import sparsecli
from sparsecli.regression.data import RegressionData
from sparsecli.regression.folds import folds_of, summed_folds
from sparsecli.regression.methods import method_named
from sparsecli.regression.model import fit_model


def features(rows, count=6, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, count))
    x[:, 1:] += 0.4 * x[:, :-1]
    return (x - x.mean(axis=0)) / x.std(axis=0), random


def covered(result, y):
    return np.mean((result["lower"][:, 0] <= y) & (y <= result["upper"][:, 0]))


def test_the_ridge_on_counts_agrees_with_scikit_learn():
    x, random = features(300)
    # These vary less than Poisson's do, so no overdispersion is found.
    y = random.binomial(20, expit(x[:, 0] / 2 - 1))
    result = sparsecli.regress(x, y, method="ridge", penalty=30, likelihood="counts")
    peer = PoissonRegressor(alpha=30 / 300, tol=1e-10).fit(x, y)
    np.testing.assert_allclose(result["extended/coefficient"], peer.coef_, atol=1e-3)
    np.testing.assert_allclose(result["prediction"], peer.predict(x), rtol=5e-3)


@pytest.mark.parametrize("overdispersion", [1e-9, 0.5])
def test_counts_are_recognised_and_their_intervals_hold(overdispersion):
    x, random = features(4500)
    y = random.poisson(np.exp(2 + 0.7 * x[:, 0]) * random.gamma(1 / overdispersion, overdispersion, 4500))
    result = sparsecli.regress(x[:1500], y[:1500], predict=x[1500:], method="ard")
    assert result.metrics["likelihood"] == "counts"
    assert result["extended/coefficient"][0] == pytest.approx(0.7, abs=0.1)
    assert result.metrics["overdispersion"] * result.metrics["dispersion"] == pytest.approx(
        overdispersion, abs=0.15
    )
    assert result["lower"].min() >= 0
    assert 0.92 < covered(result, y[1500:]) < 0.97
    plain = sparsecli.regress(x[:1500], y[:1500], method="ard", likelihood="gaussian")
    for name in "feature", "coefficient", "coefficient_std", "intercept":
        np.testing.assert_array_equal(result[name], plain[name])


def test_whole_numbers_with_even_noise_stay_gaussian():
    x, random = features(300)
    y = np.round(50 + 12 * x[:, 0] + random.normal(size=300))
    assert sparsecli.regress(x, y, method="ard").metrics["likelihood"] == "gaussian"


def test_heavy_tails_do_not_widen_the_intervals_past_their_level():
    x, random = features(6000)
    y = x[:, 0] + random.normal(size=6000) * np.where(random.random(6000) < 0.02, 30, 1)
    result = sparsecli.regress(x[:3000], y[:3000], predict=x[3000:], method="ard")
    assert 0.92 < covered(result, y[3000:]) < 0.97


@pytest.mark.parametrize(("method", "penalty"), [("ridge", 4), ("lasso", 0.02)])
def test_three_classes_agree_with_scikit_learn(method, penalty):
    x, random = features(200)
    y = (x[:, :3] + random.gumbel(size=(200, 3))).argmax(axis=1)
    result = sparsecli.regress(x, y, method=method, penalty=penalty, task="classify")
    own = {"C": 1 / penalty} if method == "ridge" else {"C": 1 / (200 * penalty), "l1_ratio": 1}
    peer = LogisticRegression(**own, solver="saga", tol=1e-8, max_iter=10_000).fit(x, y)
    ours = softmax(result["intercept"] + x @ result["coefficient"], axis=1)
    np.testing.assert_allclose(ours, peer.predict_proba(x), atol=0.01)
    np.testing.assert_allclose(result["probability"].sum(axis=1), 1)


def test_a_fold_of_sums_gives_the_fit_and_the_loss_of_its_rows():
    x, random = features(2500)
    y = 1e6 + x[:, 0] + random.normal(size=2500)
    rows = RegressionData(x, y, np.arange(6))
    fold = summed_folds(rows, 0, y)[1][2]
    model = fit_model(fold.training, method_named("lasso"), 0.01)
    others = np.setdiff1d(np.arange(2500), folds_of(rows, 0)[2].numbers)
    peer = Lasso(0.01, tol=1e-12).fit(x[others], y[others])
    np.testing.assert_allclose(model.coefficients, peer.coef_, atol=1e-7)
    assert fold.total_loss(model) == pytest.approx(np.sum((peer.predict(fold.x) - fold.y) ** 2))


def test_a_tall_table_of_rare_events_reaches_the_exact_optimum():
    x, random = features(20_000)
    y = random.random(20_000) < expit(x[:, 0] - 6)
    result = sparsecli.regress(x, y, method="ridge", penalty=2)
    peer = LogisticRegression(C=1 / 2, tol=1e-10).fit(x, y)
    np.testing.assert_allclose(result["coefficient"], peer.coef_[0], atol=2e-3)


def test_separation_warns_and_overlap_does_not():
    x, random = features(80, 3)
    with pytest.warns(UserWarning, match="Separation.* by x0"):
        assert np.flatnonzero(sparsecli.regress(x, x[:, 0] > 0)["coefficient"]).tolist() == [0]
    with pytest.warns(UserWarning, match="Separation.* by the kept features"):
        sparsecli.regress(x, x[:, 0] > x[:, 2], method="ridge", penalty=1e-4)
    assert not sparsecli.regress(x, random.random(80) < expit(x[:, 0]), method="ard").warnings
