import numpy as np
import pytest
from scipy.linalg import null_space, toeplitz
from scipy.optimize import minimize

from sparsecli.gp.atoms import structural_atoms
from sparsecli.gp.dense import DensePrecision
from sparsecli.gp.evidence import KernelEvidence, Observations
from sparsecli.gp.posterior import SeriesPosterior
from sparsecli.gp.precision import Sampling
from sparsecli.gp.toeplitz import ToeplitzPrecision
from sparsecli.gp.weights import fit_weights

ATOMS = structural_atoms((12.0,), 120)
WEIGHTS = np.exp(ATOMS.prior_mean)
COLUMN = WEIGHTS @ ATOMS.table
HORIZON = 5


def observations(points, *, missing=0.0, regressors=0, differenced=True, seed=0):
    random = np.random.default_rng(seed)
    observed = random.random(points) >= missing
    observed[[0, -1]] = True
    sampling = Sampling(observed, differenced)
    vectors = random.normal(size=(1 + regressors, sampling.size))
    return Observations(vectors, sampling, random.normal(size=(regressors, HORIZON)))


def gap_effects(sampling):
    pulses = np.eye(len(sampling.observed))[:, ~sampling.observed]
    return np.diff(pulses, axis=0) if sampling.differenced else pulses


def textbook_precision(column, sampling, regressors=None):
    """The precision of the contrasts that the gaps leave, and its log determinant."""
    covariance = toeplitz(column[: sampling.size])
    if regressors is not None:
        covariance = covariance + regressors.T @ regressors
    gaps = gap_effects(sampling)
    contrasts = null_space(gaps.T) if gaps.size else np.eye(sampling.size)
    reduced = contrasts.T @ covariance @ contrasts
    log_det = np.linalg.slogdet(reduced)[1] + np.linalg.slogdet(gaps.T @ gaps)[1]
    return contrasts @ np.linalg.inv(reduced) @ contrasts.T, log_det


def lag_sums(matrix):
    return np.array([np.trace(matrix, lag) * (2 if lag else 1) for lag in range(len(matrix))])


@pytest.mark.parametrize("differenced", [True, False])
@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("solver", [ToeplitzPrecision, DensePrecision])
def test_both_solvers_match_the_textbook(solver, missing, differenced):
    series = observations(50, missing=missing, regressors=1, differenced=differenced)
    column = COLUMN[: series.sampling.size]
    precision = solver(column, series.sampling)
    matrix, log_det = textbook_precision(column, series.sampling)
    vectors = series.vectors

    assert precision.log_det == pytest.approx(log_det)
    np.testing.assert_allclose(precision.apply(vectors), vectors @ matrix, atol=1e-9)
    np.testing.assert_allclose(precision.quadratic(vectors), np.diag(vectors @ matrix @ vectors.T))
    np.testing.assert_allclose(precision.lag_sums(), lag_sums(matrix), atol=1e-8)
    for offset, band in enumerate(precision.bands()):
        np.testing.assert_allclose(band, np.diag(matrix, offset), atol=1e-9)


@pytest.fixture(params=[(0, 0), (0.2, 0), (0, 3), (0.1, 2)], ids="gaps {0[0]}, regressors {0[1]}".format)
def series(request):
    return observations(60, missing=request.param[0], regressors=request.param[1])


def test_the_evidence_matches_the_textbook(series):
    evidence, values = KernelEvidence(COLUMN, series), series.vectors[0]
    matrix, log_det = textbook_precision(COLUMN, series.sampling, series.vectors[1:])
    assert evidence.objective == pytest.approx(0.5 * (values @ matrix @ values + log_det))
    np.testing.assert_allclose(evidence.trace_lags, lag_sums(matrix), atol=1e-8)
    np.testing.assert_allclose(evidence.terms().diagonal, np.diag(matrix), atol=1e-9)


@pytest.mark.parametrize("missing", [0.1, 0.6], ids=["toeplitz", "dense"])
def test_gradients_match_finite_differences(missing):
    series = observations(100, missing=missing, regressors=2)
    assert series.sampling.prefers_dense == (missing > 0.5)
    evidence = KernelEvidence(COLUMN, series)
    gradient = 0.5 * ATOMS.table[:, :99] @ (evidence.trace_lags - evidence.data_lags)
    for atom, slope in zip(ATOMS.table, gradient, strict=True):
        up, down = (KernelEvidence(COLUMN + step * atom, series).objective for step in (1e-7, -1e-7))
        assert slope == pytest.approx((up - down) / 2e-7, rel=1e-4, abs=1e-4)


def test_predictions_and_components_match_gaussian_conditioning(series):
    size, regressors = series.sampling.size, series.vectors[1:]
    matrix, _ = textbook_precision(COLUMN, series.sampling, regressors)
    joint, summing = toeplitz(COLUMN[: size + HORIZON]), np.tri(HORIZON)
    cross = summing @ joint[size:, :size] + series.future.T @ regressors
    prior = summing @ joint[size:, size:] @ summing.T + series.future.T @ series.future
    covariance = prior - cross @ matrix @ cross.T

    posterior = SeriesPosterior(series, ATOMS.table, WEIGHTS, ATOMS.components)
    moments = posterior.moments()
    np.testing.assert_allclose(moments.mean, cross @ matrix @ series.vectors[0], atol=1e-9)
    np.testing.assert_allclose(moments.variance, np.diag(covariance), atol=1e-9)
    np.testing.assert_allclose(posterior.covariance(), covariance, atol=1e-9)
    for lead in (0, 2):
        totals = [covariance[lead:stop, lead:stop].sum() for stop in range(lead + 1, HORIZON + 1)]
        np.testing.assert_allclose(posterior.moments(lead).total_variance[lead:], totals, atol=1e-8)
    smoothed = np.cumsum(joint[:, :size] @ matrix @ series.vectors[0])
    np.testing.assert_allclose(moments.paths.sum(axis=0)[1:], smoothed, atol=1e-8)


def test_fitted_weights_reach_the_optimum_of_a_general_optimiser(series):
    prior_mean = ATOMS.prior_mean_for(series.vectors[0])

    def objective(log_weights):
        penalty = 0.5 * np.sum(((log_weights - prior_mean) / ATOMS.prior_width) ** 2)
        return KernelEvidence(np.exp(log_weights) @ ATOMS.table, series).objective + penalty

    fit = fit_weights(series, ATOMS)
    assert fit.converged
    assert fit.objective == pytest.approx(objective(fit.log_weights))
    assert fit.objective < minimize(objective, fit.log_weights, method="L-BFGS-B", tol=1e-4).fun + 0.5
