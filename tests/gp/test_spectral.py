import numpy as np
import pytest

import sparsecli
from sparsecli.gp.design import SeriesDesign
from sparsecli.gp.series import Series
from sparsecli.gp.spectral import (
    GRID,
    SpectralMixture,
    fit_grid_mixture,
    fit_sparse_spectrum,
    fit_spectral_mixture,
    mixture_gradient,
)


def two_tones(size):
    steps = np.arange(size)
    return np.sin(2 * np.pi * 0.11 * steps) + 0.5 * np.cos(2 * np.pi * 0.31 * steps)


def noisy_tones(size=120, gaps=()):
    values = two_tones(size) + np.random.default_rng(0).normal(0, 0.1, size)
    values[list(gaps)] = np.nan
    return values


def observations(values):
    return SeriesDesign(Series(values), 1, differenced=False).observations


@pytest.mark.parametrize("gaps", [(), (5, 6, 40)])
def test_the_grids_weights_meet_the_conditions_of_a_minimum_on_the_dense_covariance(gaps):
    values = noisy_tones(gaps=gaps)
    series, times = observations(values), np.flatnonzero(~np.isnan(values))
    mixture = fit_grid_mixture(series)
    lags, table = np.abs(times[:, None] - times), mixture.table(len(values))
    precision = np.linalg.inv((mixture.weights @ table)[lags])
    dual = precision @ series.vectors[0, times]
    fitted, expected = (
        table[:-1] @ np.bincount(lags.ravel(), matrix.ravel()) for matrix in (np.outer(dual, dual), precision)
    )
    is_active = mixture.weights[:-1] > 0
    np.testing.assert_allclose(fitted[is_active], expected[is_active], rtol=0.05)
    assert (fitted[~is_active] < 1.05 * expected[~is_active]).all()


def test_the_grid_keeps_the_true_frequencies_and_the_noise_and_most_weights_are_exactly_zero():
    values = noisy_tones()
    mixture = fit_grid_mixture(observations(values))
    weights, frequencies = mixture.weights[:-1], mixture.frequencies
    near = (np.abs(frequencies - 0.11) < 0.005) | (np.abs(frequencies - 0.31) < 0.005)
    assert weights[near].sum() > 0.95 * weights.sum()
    assert np.mean(weights == 0) > 0.95
    assert np.sqrt(mixture.weights[-1] * np.mean(values**2)) == pytest.approx(0.1, rel=0.3)


@pytest.mark.parametrize("refine", [fit_spectral_mixture, fit_sparse_spectrum])
def test_a_grid_that_kept_no_atom_still_starts_the_other_kernels(refine):
    series = observations(np.random.default_rng(0).normal(size=60))
    empty = SpectralMixture(GRID, np.full(len(GRID), 0.001), np.append(np.zeros(len(GRID)), 1.0))
    assert refine(series, empty).weights[-1] == pytest.approx(1, abs=0.1)


def test_mixture_gradients_match_finite_differences():
    series = observations(noisy_tones())

    def evaluate(x):
        return mixture_gradient(series, SpectralMixture(x[:2], np.exp(x[2:4]), np.exp(x[4:])))

    point = np.array([0.1, 0.3, -5, -6, -1, -2, -3])
    numerical = [(evaluate(point + step)[0] - evaluate(point - step)[0]) / 2e-7 for step in 1e-7 * np.eye(7)]
    np.testing.assert_allclose(np.concatenate(evaluate(point)[1:]), numerical, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("kernel", ["auto", "gsm", "sm", "ss"])
def test_every_kernel_continues_two_tones(kernel):
    result = sparsecli.forecast(noisy_tones(gaps=(30,)), horizon=20, kernel=kernel)
    assert result["status"][0] == "ok"
    assert np.abs(result["forecast"][0] - two_tones(140)[120:]).mean() < 0.15
