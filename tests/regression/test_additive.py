"""Sums of kernels, against a dense Gaussian process and against the functions that made the data."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import make_friedman1

import sparsecli
from sparsecli.regression.additive.evidence import kernel_weights
from sparsecli.regression.data import RegressionData


def inputs_of(result):
    return {name for name in result["feature"] if any(f"({name})" in kernel for kernel in result["kernel"])}


def test_the_weights_maximise_the_dense_evidence_and_give_its_mean():
    random = np.random.default_rng(0)
    x, groups = random.normal(size=(90, 24)), np.repeat(np.arange(6), 4)
    y = x[:, :4] @ random.normal(0, 2, 4) + x[:, 8:12] @ random.normal(0, 1, 4) + random.normal(size=90)
    problem = RegressionData(x, y, groups, has_intercept=False).first_steps[0].problem
    fit = kernel_weights(problem, np.nan)

    def evidence(variances):
        covariance = (x * variances) @ x.T + np.eye(90)
        return -45 * np.log(y @ np.linalg.solve(covariance, y)) - np.linalg.slogdet(covariance)[1] / 2

    assert set(groups[fit.kept]) == {0, 2}
    for group, factor in (0, 0.7), (0, 1.4), (2, 0.7), (2, 1.4):
        assert evidence(fit.variances * np.where(groups == group, factor, 1)) < evidence(fit.variances)
    kernel = (x * fit.variances) @ x.T
    np.testing.assert_allclose(x @ fit.coefficients, kernel @ np.linalg.solve(kernel + np.eye(90), y))


def test_the_default_finds_friedmans_five_features_and_their_product():
    x, y = make_friedman1(2500, 20, noise=1, random_state=100)
    result = sparsecli.regress(x[:500], y[:500], predict=x[500:])
    assert inputs_of(result) == {"x0", "x1", "x2", "x3", "x4"}
    assert any("x0" in kernel and "x1" in kernel for kernel in result["kernel"])
    assert np.sqrt(np.mean((result["prediction"] - y[500:]) ** 2)) < 1.15
    assert 0.92 < np.mean((result["lower"][:, 0] < y[500:]) & (y[500:] < result["upper"][:, 0])) < 0.97

    curve = result["curve"].tolist().index("x2")
    truth = 20 * (result["curve_x"][curve] - 0.5) ** 2 - np.mean(20 * (x[:500, 2] - 0.5) ** 2)
    assert np.mean(np.abs(result["curve_mean"][curve] - truth) < 1.96 * result["curve_std"][curve]) > 0.7
    assert result["curve_std"][curve].max() < 0.5


def test_kernels_leave_the_linear_coefficients_alone_and_a_line_needs_none():
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 4))
    y = x[:, 0] + 0.3 * random.normal(size=200)
    linear, forced = sparsecli.regress(x, y), sparsecli.regress(x, y, method="gp")
    assert "kernel" not in linear
    assert forced["kernel"].tolist() == ["linear(x0)"]
    for name in "feature", "coefficient", "intercept":
        np.testing.assert_array_equal(forced[name], linear[name])


def test_two_features_that_only_act_together_are_found_for_classes():
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 14))
    chances = expit(3 * x[:, 11] * x[:, 13])
    result = sparsecli.regress(x, random.random(400) < chances)
    assert inputs_of(result) == {"x11", "x13"}
    assert np.abs(result["prediction"] - chances).mean() < 0.08


def test_outliers_do_not_bend_a_curve():
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, (500, 2))
    y = np.sin(2 * x[:, 0]) + 0.2 * random.normal(size=500)
    y[:2] += 40
    errors = sparsecli.regress(x, y, method="gp")["prediction"] - np.sin(2 * x[:, 0])
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(0, abs=0.2)
