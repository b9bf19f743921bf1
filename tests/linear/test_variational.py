"""The double loop and its variances, against dense algebra."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pytest

from sparsecli.linear.posterior import SampledVariances, exact_variances
from sparsecli.linear.variational import SparseModel, double_loop
from sparsecli.priors import PRIORS, Gaussian, Laplace, prior_named

NOISE = 0.1


@dataclass
class Dense:
    matrix: np.ndarray

    def forward(self, values):
        return self.matrix @ values

    def adjoint(self, values):
        return self.matrix.conj().T @ values


def problem(prior, *, rows=18, size=24, is_complex=False, **keywords):
    """A signal with two steps, under its differences and its values. Neither operator has a norm of 1."""
    random = np.random.default_rng(0)

    def normal(*shape):
        return random.normal(size=shape) + (1j * random.normal(size=shape) if is_complex else 0)

    matrix, truth = normal(rows, size), np.repeat([0, 2, -1], size // 3)
    transform = np.vstack([3 * np.diff(np.eye(size), axis=0), 0.1 * np.eye(size)])
    data = matrix @ truth + NOISE * normal(rows)
    return SparseModel(Dense(matrix), data, Dense(transform), prior, **{"noise": NOISE} | keywords), truth


@pytest.mark.parametrize("is_complex", [False, True])
def test_a_gaussian_prior_gives_the_closed_form(is_complex):
    model, _ = problem(Gaussian(variance=2.0), is_complex=is_complex)
    matrix, transform = model.operator.matrix, model.transform.matrix
    covariance = np.linalg.inv(matrix.conj().T @ matrix / NOISE**2 + transform.T @ transform / 2)
    found = double_loop(model, exact_variances)
    assert found.converged
    np.testing.assert_allclose(found.mean, covariance @ matrix.conj().T @ model.data / NOISE**2, atol=1e-4)
    np.testing.assert_allclose(found.variance, (1 + is_complex) * covariance.diagonal().real, rtol=1e-6)


def test_under_a_gaussian_prior_the_bound_is_the_evidence():
    gaps = []
    for noise, scale in (0.1, 1.0), (0.5, 1.0), (0.3, 4.0):
        model, _ = problem(Gaussian(), noise=noise, scale=scale)
        matrix, transform = model.operator.matrix, model.transform.matrix
        marginal = noise**2 * np.eye(len(matrix)) + scale**2 * matrix @ np.linalg.solve(
            transform.T @ transform, matrix.T
        )
        evidence = (model.data @ np.linalg.solve(marginal, model.data) + np.linalg.slogdet(marginal)[1]) / 2
        gaps.append(double_loop(model, exact_variances).bounds[-1] - evidence)
    assert np.ptp(gaps) < 1e-4


@pytest.mark.parametrize("learns", [False, True])
@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("name", PRIORS)
def test_the_bound_never_worsens(name, is_complex, learns):
    model, _ = problem(prior_named(name), is_complex=is_complex)
    bounds = double_loop(
        model, exact_variances, learn_noise=learns, learn_scale=learns, max_iterations=10
    ).bounds
    assert np.diff(bounds).max() < 1e-6
    assert bounds[-1] < bounds[0] - 0.1


def test_a_sparse_prior_recovers_what_a_gaussian_cannot():
    errors = []
    for prior in prior_named("student-t"), Gaussian():
        model, truth = problem(prior, rows=12, scale=0.1)
        errors.append(np.linalg.norm(double_loop(model, exact_variances).mean - truth))
    assert errors[0] < errors[1] / 4


def test_noise_and_scale_are_learned():
    random = np.random.default_rng(1)
    matrix, truth = random.normal(size=(400, 80)), random.laplace(scale=3.0, size=80)
    data = matrix @ truth + 0.5 * random.normal(size=400)
    model = SparseModel(Dense(matrix), data, Dense(np.eye(80)), Laplace(), noise=5.0, scale=0.3)
    for estimator in exact_variances, SampledVariances():
        found = double_loop(model, estimator, learn_noise=True, learn_scale=True)
        assert found.converged
        assert (found.noise, found.scale) == pytest.approx((0.5, np.abs(truth).mean()), rel=0.1)


def test_a_group_of_two_is_a_complex_number():
    model, _ = problem(Laplace(), is_complex=True)
    real = model.operator.matrix.real
    joined = dataclasses.replace(model, operator=Dense(real))
    parts = dataclasses.replace(
        joined, data=np.column_stack([model.data.real, model.data.imag]), group_axes=(1,)
    )
    first, second = (double_loop(form, exact_variances, tolerance=1e-5) for form in (joined, parts))
    np.testing.assert_allclose(first.mean, second.mean @ [1, 1j], atol=1e-3)
    np.testing.assert_allclose(first.variance, second.variance.sum(axis=1), rtol=1e-3)


@pytest.mark.parametrize("is_complex", [False, True])
def test_sampled_variances_approach_the_exact_ones(is_complex):
    model, _ = problem(
        Laplace(), is_complex=is_complex, preconditioner=lambda weights: lambda u: u / np.arange(20, 44)
    )
    precision = model.precision(np.random.default_rng(2).uniform(0.1, 2, 47))
    exact, errors = exact_variances(precision), []
    for samples in 10, 1000:
        found = SampledVariances(samples)(precision)
        ratios = np.concatenate([found.unknowns / exact.unknowns, found.coefficients / exact.coefficients])
        errors.append(np.sqrt(np.mean((ratios - 1) ** 2)))
    assert errors[1] < min(0.07, errors[0] / 4)
    assert found.fitted == pytest.approx(exact.fitted, rel=0.05)
