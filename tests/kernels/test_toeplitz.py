"""The kernels of `forecast`: every build against NumPy, and NumPy against dense algebra."""

import numpy as np
import pytest
from scipy.linalg import toeplitz

from sparsecli.gp.atoms import structural_atoms
from sparsecli.gp.posterior import SeriesPosterior
from sparsecli.gp.weights import fit_weights
from sparsecli.kernels.toeplitz import convolve, correlate, lag_sums, levinson, solve_gaps
from tests.gp.test_evidence import observations

ATOMS = structural_atoms((12.0,), 200)
WEIGHTS = np.exp(ATOMS.prior_mean)
COLUMN = WEIGHTS @ ATOMS.table
# Around the widths of the registers, and of their blocks.
SIZES = (1, 2, 3, 8, 13, 24, 63, 64, 65, 150)
SERIES = [(2, 0, 0), (40, 0, 0), (70, 0.2, 0), (130, 0.1, 3)]


def test_the_reference_inverts_the_matrix(reference):
    matrix = toeplitz(COLUMN[:30])
    generators, log_det = reference(levinson, COLUMN[:30])
    first, second = (np.tril(toeplitz(generator)) for generator in generators)
    np.testing.assert_allclose(first @ first.T - second @ second.T, np.linalg.inv(matrix), atol=1e-10)
    assert log_det == pytest.approx(np.linalg.slogdet(matrix)[1])


def test_levinson(build, reference):
    for column in [*(COLUMN[:size] for size in SIZES), np.array([1.0, 2.0, 0.0])]:
        for ours, expected in zip(levinson(column), reference(levinson, column), strict=True):
            np.testing.assert_allclose(ours, expected, atol=1e-10)
    assert levinson(np.array([1.0, 2.0, 0.0]))[1] == np.inf


@pytest.mark.parametrize("size", SIZES)
def test_products(build, reference, size):
    random = np.random.default_rng(size)
    filters, vectors = random.normal(size=(2, size)), random.normal(size=(2, 3, size))
    missing = np.arange(1, size, 3)
    calls = [
        (correlate, filters, vectors[0], size),
        (correlate, filters, random.normal(size=(3, 2 * size + 5)), size + 3),
        (convolve, filters, vectors),
        (lag_sums, vectors[0]),
        (solve_gaps, filters, np.column_stack((missing - 1, missing))),
        (solve_gaps, filters, np.column_stack((missing, np.full_like(missing, -1)))),
    ]
    for call in calls:
        np.testing.assert_allclose(call[0](*call[1:]), reference(*call), atol=1e-10)


@pytest.mark.parametrize(("points", "missing", "regressors"), SERIES)
def test_the_fit(build, reference, points, missing, regressors):
    def fit():
        return fit_weights(observations(points, missing=missing, regressors=regressors), ATOMS)

    ours, expected = fit(), reference(fit)
    assert ours.converged
    assert ours.objective == pytest.approx(expected.objective, abs=1e-4)
    np.testing.assert_allclose(ours.log_weights, expected.log_weights, atol=1e-3)


@pytest.mark.parametrize(("points", "missing", "regressors"), SERIES)
def test_the_posterior(build, reference, points, missing, regressors):
    def arrays():
        series = observations(points, missing=missing, regressors=regressors)
        posterior = SeriesPosterior(series, ATOMS.table, WEIGHTS, ATOMS.components)
        terms, *moments = posterior.moments(lead=1)
        return [*posterior.terms, *terms, *moments]

    for ours, expected in zip(arrays(), reference(arrays), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-8)
