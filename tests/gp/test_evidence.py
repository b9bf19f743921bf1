import numpy as np
import pytest
from scipy.linalg import null_space, toeplitz
from sparsecli.gp.levinson import levinson
from sparsecli.gp.stacking import stack_padded

from sparsecli.gp.atoms import structural_atoms
from sparsecli.gp.dense import DensePrecision
from sparsecli.gp.evidence import KernelEvidence, Observations
from sparsecli.gp.posterior import PosteriorStack, SeriesPosterior
from sparsecli.gp.precision import Sampling
from sparsecli.gp.toeplitz import ToeplitzPrecision
from sparsecli.gp.weights import KernelProblem, fit_weights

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


@pytest.mark.parametrize("rows", [1, 12], ids=["row by row", "all rows together"])
def test_levinson_solves_ragged_stacks(rows):
    sizes = 40 - np.arange(rows)
    predictors, variances = levinson(np.tile(COLUMN[:40], (rows, 1)), sizes)
    for size, predictor, variance in zip(sizes, predictors, variances, strict=True):
        matrix = toeplitz(COLUMN[:size])
        np.testing.assert_allclose(
            matrix @ predictor[:size], variance[size - 1] * np.eye(size)[0], atol=1e-12
        )
        assert np.log(variance).sum() == pytest.approx(np.linalg.slogdet(matrix)[1])


@pytest.mark.parametrize("rows", [1, 12])
def test_an_indefinite_matrix_has_no_finite_evidence(rows):
    sampling = Sampling(np.ones(3, dtype=bool), False)
    assert np.isinf(ToeplitzPrecision(np.tile([1.0, 2.0, 0.0], (rows, 1)), [sampling] * rows).log_det).all()


@pytest.mark.parametrize("differenced", [True, False])
@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("solver", ["toeplitz", "dense"])
def test_both_solvers_match_the_textbook(solver, missing, differenced):
    series = observations(50, missing=missing, regressors=1, differenced=differenced)
    column = COLUMN[: series.sampling.size]
    if solver == "dense":
        precision = DensePrecision(column, series.sampling)
    else:
        precision = ToeplitzPrecision(column[None], [series.sampling])
    matrix, log_det = textbook_precision(column, series.sampling)
    vectors = series.vectors

    assert precision.log_det[0] == pytest.approx(log_det)
    np.testing.assert_allclose(precision.apply(vectors[None])[0], vectors @ matrix, atol=1e-9)
    np.testing.assert_allclose(precision.quadratic(vectors[None])[0], np.diag(vectors @ matrix @ vectors.T))
    np.testing.assert_allclose(precision.lag_sums()[0], lag_sums(matrix), atol=1e-8)
    for offset, band in enumerate(precision.bands()):
        np.testing.assert_allclose(band[0], np.diag(matrix, offset), atol=1e-9)


def ragged_series():
    return [observations(60 - 3 * i, missing=0.1 * (i % 3), regressors=i % 4, seed=i) for i in range(10)]


def test_stacked_evidence_matches_the_dense_one():
    series = ragged_series()
    evidence = KernelEvidence(np.tile(COLUMN, (len(series), 1)), series)
    for row, one in enumerate(series):
        values, size = one.vectors[0], one.sampling.size
        matrix, log_det = textbook_precision(COLUMN, one.sampling, one.vectors[1:])
        assert evidence.objective[row] == pytest.approx(0.5 * (values @ matrix @ values + log_det))
        np.testing.assert_allclose(evidence.trace_lags[row, :size], lag_sums(matrix), atol=1e-8)
        np.testing.assert_allclose(evidence.bands[0][row, :size], np.diag(matrix), atol=1e-9)


@pytest.mark.parametrize("missing", [0.1, 0.6], ids=["toeplitz", "dense"])
def test_gradients_match_finite_differences(missing):
    series = observations(100, missing=missing, regressors=2)
    assert series.sampling.prefers_dense == (missing > 0.5)
    evidence = KernelEvidence(COLUMN[None], [series])
    gradient = 0.5 * ATOMS.table[:, :99] @ (evidence.trace_lags[0] - evidence.data_lags[0])
    for atom, slope in zip(ATOMS.table, gradient, strict=True):
        up, down = (
            KernelEvidence((COLUMN + step * atom)[None], [series]).objective[0] for step in (1e-7, -1e-7)
        )
        assert slope == pytest.approx((up - down) / 2e-7, rel=1e-4, abs=1e-4)


def test_predictions_and_components_match_gaussian_conditioning():
    series = ragged_series()
    count = len(series)
    tables = stack_padded([ATOMS.table[:, : one.sampling.size + HORIZON] for one in series])
    stack = PosteriorStack(
        series, tables, np.tile(WEIGHTS, (count, 1)), np.tile(ATOMS.components, (count, 1))
    )
    for row, one in enumerate(series):
        size, regressors = one.sampling.size, one.vectors[1:]
        matrix, _ = textbook_precision(COLUMN, one.sampling, regressors)
        joint, summing = toeplitz(COLUMN[: size + HORIZON]), np.tri(HORIZON)
        cross = summing @ joint[size:, :size] + one.future.T @ regressors
        prior = summing @ joint[size:, size:] @ summing.T + one.future.T @ one.future

        posterior = SeriesPosterior(stack, row)
        mean, variance = posterior.prediction
        np.testing.assert_allclose(mean, cross @ matrix @ one.vectors[0], atol=1e-9)
        np.testing.assert_allclose(variance, np.diag(prior - cross @ matrix @ cross.T), atol=1e-9)
        smoothed = np.cumsum(joint[:, :size] @ matrix @ one.vectors[0])
        np.testing.assert_allclose(posterior.paths.sum(axis=0)[1:], smoothed, atol=1e-8)


def test_fitted_weights_reach_the_optimum_of_a_general_optimiser():
    from scipy.optimize import minimize

    series = ragged_series()
    for one, fit in zip(series, fit_weights([KernelProblem(one, ATOMS) for one in series]), strict=True):

        def objective(log_weights, one=one):
            penalty = 0.5 * np.sum(((log_weights - ATOMS.prior_mean) / ATOMS.prior_width) ** 2)
            return KernelEvidence((np.exp(log_weights) @ ATOMS.table)[None], [one]).objective[0] + penalty

        assert fit.converged
        assert fit.objective == pytest.approx(objective(fit.log_weights))
        assert fit.objective < minimize(objective, fit.log_weights, method="L-BFGS-B").fun + 0.5
