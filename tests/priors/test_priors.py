"""Each prior against its definition as a mixture, by numerical integration."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from scipy.special import kv

from sparsecli import priors

SQUARED_NORMS = np.array([0.01, 0.3, 2.0, 25.0])
PRIORS = [
    priors.Gaussian(2.0),
    priors.Laplace(1.5),
    priors.ExponentialPower(0.7, 1.2),
    priors.StudentT(3.0, 0.8),
    priors.NormalJeffreys(),
    priors.GeneralisedHyperbolic(0.3, 1.4, 0.6),
    priors.Horseshoe(0.7),
    priors.SpikeAndSlab(0.2, 0.05, 3.0),
]
VARIANCE_DENSITIES = {
    priors.Laplace(1.5): lambda variance, size: stats.gamma.pdf(variance, (size + 1) / 2, scale=2 / 1.5**2),
    priors.StudentT(3.0, 0.8): lambda variance, size: stats.invgamma.pdf(variance, 1.5, scale=1.5 * 0.8**2),
    priors.NormalJeffreys(): lambda variance, size: 1 / variance,
    priors.GeneralisedHyperbolic(0.3, 1.4, 0.6): lambda variance, size: stats.geninvgauss.pdf(
        variance, 0.3, 1.4 * 0.6, scale=0.6 / 1.4
    ),
    priors.Horseshoe(0.7): lambda variance, size: (
        stats.halfcauchy.pdf(variance**0.5, scale=0.7) / variance**0.5
    ),
}


def name(prior):
    return type(prior).__name__


@pytest.mark.parametrize("size", [1, 2, 9])
@pytest.mark.parametrize("prior", VARIANCE_DENSITIES, ids=name)
def test_potential_is_that_of_the_scale_mixture(prior, size):
    logs = np.linspace(-25, 45, 7001)
    variance = np.exp(logs)
    gaussians = variance ** (-size / 2) * np.exp(-SQUARED_NORMS[:, None] / (2 * variance))
    mixture = integrate.trapezoid(gaussians * VARIANCE_DENSITIES[prior](variance, size) * variance, logs)
    np.testing.assert_allclose(
        np.diff(prior.potential(SQUARED_NORMS, size)), -np.diff(np.log(mixture)), rtol=1e-6
    )


def test_spike_and_slab_is_a_mixture_of_two_normals():
    values = np.sqrt(SQUARED_NORMS)
    mixture = 0.8 * stats.norm.pdf(values, scale=0.05**0.5) + 0.2 * stats.norm.pdf(values, scale=3**0.5)
    potential = priors.SpikeAndSlab(0.2, 0.05, 3.0).potential(SQUARED_NORMS)
    np.testing.assert_allclose(np.diff(potential), -np.diff(np.log(mixture)))


@pytest.mark.parametrize("size", [1, 2, 9, 200])
@pytest.mark.parametrize("prior", PRIORS, ids=name)
def test_precision_is_twice_the_slope_of_the_potential(prior, size):
    step = 1e-4 * SQUARED_NORMS
    rise = prior.potential(SQUARED_NORMS + step, size) - prior.potential(SQUARED_NORMS - step, size)
    np.testing.assert_allclose(prior.precision(SQUARED_NORMS, size), rise / step, rtol=1e-5)


@pytest.mark.parametrize("prior", PRIORS, ids=name)
def test_the_quadratic_bound_lies_above_the_potential(prior):
    grid, touch = np.geomspace(1e-6, 1e4, 200), SQUARED_NORMS[:, None]
    bound = prior.potential(touch) + prior.precision(touch) * (grid - touch) / 2
    assert np.all(bound >= prior.potential(grid) - 1e-9)


@pytest.mark.parametrize("value", [0.0, 0.4, 3.0])
@pytest.mark.parametrize("prior", PRIORS[:2], ids=name)
def test_prox_finds_the_minimum(prior, value):
    def objective(point):
        return 0.5 * prior.potential(np.array(point**2)) + (point - value) ** 2 / 2

    best = optimize.minimize_scalar(objective, bounds=(-5, 5), options={"xatol": 1e-9}).x
    assert prior.prox(np.array(value**2), 0.5) * value == pytest.approx(best, abs=1e-6)


def test_a_power_above_two_is_no_scale_mixture():
    with pytest.raises(ValueError, match="power ≤ 2"):
        priors.ExponentialPower(3.0)


def test_a_table_stays_within_half_a_percent():
    prior, squared_norms = priors.Horseshoe(0.3), np.geomspace(1e-4, 1e7, 300)
    np.testing.assert_allclose(
        priors.Tabulated(prior).precision(squared_norms), prior.precision(squared_norms), rtol=5e-3
    )


@pytest.mark.parametrize("size", [30, 39, 41, 90])
def test_the_hyperbolic_prior_of_a_large_group_agrees_with_scipy(size):
    squared_norm = np.array([5.0, 50.0, 500.0])
    order, radius = -0.5 - size / 2, np.sqrt(1 + squared_norm)
    expected = kv(order - 1, radius) / kv(order, radius) / radius
    np.testing.assert_allclose(
        priors.GeneralisedHyperbolic().precision(squared_norm, size), expected, rtol=1e-6
    )
