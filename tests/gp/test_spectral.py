import numpy as np
import pytest

import sparsecli
from sparsecli.gp.design import SeriesDesign
from sparsecli.gp.series import Series
from sparsecli.gp.spectral import GRID, SpectralMixture, fit_grid_mixture, majorisation_step, mixture_gradient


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
def test_the_majorisation_step_never_raises_the_objective(gaps):
    series = observations(noisy_tones(gaps=gaps))
    weights = np.random.default_rng(1).exponential(size=len(GRID) + 1)
    table = SpectralMixture(GRID, np.full(len(GRID), 0.001), weights).table(120)
    objectives = []
    for _ in range(60):
        objective, weights = majorisation_step(series, table, weights)
        objectives.append(objective)
    assert np.diff(objectives).max() <= 1e-9
    assert objectives[-1] < objectives[0] - 100


def test_the_grid_keeps_only_the_true_frequencies():
    weights = fit_grid_mixture(observations(noisy_tones())).weights[:-1]
    near = (np.abs(GRID - 0.11) < 0.005) | (np.abs(GRID - 0.31) < 0.005)
    assert weights[near].sum() > 0.95 * weights.sum()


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
