import numpy as np
import pytest

from sparsecli.tensor.table.check import like_the_gaps
from sparsecli.tensor.table.factor_analysis import fit_factors
from sparsecli.tensor.table.neighbours import DECAYS, RowOrder


def test_factors_learn_their_rank_and_each_noise_and_condition_as_a_dense_gaussian_does():
    random, noise = np.random.default_rng(0), np.linspace(0.1, 0.6, 14)
    matrix = random.normal(size=(1500, 3)) @ random.normal(0, 0.6, (3, 14)) + random.normal(
        0, noise, (1500, 14)
    )
    matrix[random.random(matrix.shape) < 0.2] = matrix[0, :4] = np.nan
    model = fit_factors(matrix, random)
    assert model.rank == 3
    np.testing.assert_allclose(np.sqrt(model.noise), noise, atol=0.05)
    covariance, seen = model.loadings @ model.loadings.T + np.diag(model.noise), ~np.isnan(matrix[0])
    slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen, 0])
    filled, variance = model.filled(matrix, 0)
    assert filled[0, 0] == pytest.approx(model.mean[0] + slopes @ (matrix[0] - model.mean)[seen])
    assert variance[0] == pytest.approx(covariance[0, 0] - slopes @ covariance[seen, 0])


def test_neighbours_stay_within_their_series_and_leave_out_the_row_itself():
    values, rows = np.array([1, np.nan, 4, 8, np.nan, 100, 200]), np.arange(7)
    order = RowOrder(np.array([0, 0, 0, 0, 1, 1, 1]), np.array([0.0, 2, 3, 4, 0, 1, 2]))
    reaches = order.reaches(~np.isnan(values))
    np.testing.assert_allclose(order.interpolated(values, rows, reaches), [4, 3, 6.25, 4, 100, 200, 100])
    expected = [(decay * 1 + 8) / (decay + 2) for decay in DECAYS]
    np.testing.assert_allclose(order.averages(values, rows, reaches)[2], expected)


def test_hidden_cells_come_in_outages_like_the_real_ones():
    missing = np.zeros((1000, 3), bool)
    missing[100:130, :2] = missing[600:630, :2] = True
    hidden = like_the_gaps(missing, 0.1, np.random.default_rng(0))
    assert not (hidden & missing).any()
    assert 94 <= hidden[:, 0].sum() < 130
    assert np.count_nonzero(np.diff(hidden[:, 0])) < 14
    np.testing.assert_array_equal(hidden[:, 1:].T, [hidden[:, 0], missing[:, 2]])
