"""Reconciliation against the dense formula, and coupled paths against the series' own correlation."""

import dataclasses

import numpy as np

from sparsecli.gp.forecast import forecast_series
from sparsecli.gp.reconciliation import SIZE_POWER, reconciled
from sparsecli.gp.series import ForecastSettings, Series

SETTINGS = ForecastSettings(4, periods=(), samples=2000, couples_draws=True)


def forecasts_of(rows):
    return forecast_series([Series(row, key=key) for key, row in enumerate(rows)], SETTINGS)


def test_the_means_are_those_of_generalised_least_squares():
    members = [np.arange(5), np.array([0, 1]), np.array([2, 3, 4]), np.array([0, 2])]
    summing = np.vstack([np.eye(5), [np.isin(np.arange(5), indices) for indices in members]])
    base = forecasts_of(summing @ np.random.default_rng(0).normal(size=(5, 40)).cumsum(axis=1))
    means = np.array([forecast.steps.mean for forecast in base])
    precisions = summing.sum(axis=1) ** SIZE_POWER / np.transpose(
        [forecast.support.variance for forecast in base]
    )
    expected = summing @ np.transpose(
        [
            np.linalg.solve(summing.T * p @ summing, summing.T * p @ mean)
            for p, mean in zip(precisions, means.T, strict=True)
        ]
    )
    assert np.abs(expected - means).max() > 0.01

    settings = dataclasses.replace(SETTINGS, samples=10)
    found = list(reconciled(iter(base), 5, members, settings, lambda forecasts: iter(list(forecasts))))
    np.testing.assert_allclose([forecast.steps.mean for forecast in found], expected, rtol=1e-9)
    paths = np.array([forecast.samples for forecast in found])
    np.testing.assert_allclose(np.tensordot(summing, paths[:5], 1), paths, atol=1e-9)


def test_paths_are_correlated_as_the_series_were_and_keep_their_own_memory():
    common, *own = np.random.default_rng(0).normal(size=(4, 200)).cumsum(axis=1)
    paths = np.array([f.samples for f in forecasts_of([common + own[0] / 3, own[1] / 3 - common, own[2]])])
    between = np.corrcoef(paths[:, :, -1])
    assert -0.95 < between[0, 1] < -0.75
    assert abs(between[0, 2]) < 0.3
    assert 0.75 < np.corrcoef(paths[0].T)[2, 3] < 0.95  # A random walk has √(3/4).
