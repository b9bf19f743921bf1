"""The posterior of a column and the choice of lines, against dense computations."""

import numpy as np
import pytest

from sparsecli.mri.design import TrainingColumn, best_candidate, choose_lines, exchange_lines
from sparsecli.mri.line_posterior import RIDGE
from sparsecli.mri.sampling import centre_lines

TAPS = [1 / 2, -1 / 2], [1 / 4, 1 / 4, -1 / 4, -1 / 4], [1 / 4] * 4


def column_of(length):
    """A bright box, seen by two coils."""
    random = np.random.default_rng(0)
    maps = (random.normal(size=(2, length, 2)) @ [1, 1j]).astype(np.complex64) / 2
    inside = np.abs(np.arange(length) - length // 2) < length // 3
    noise = random.normal(size=(2, length, 2)) @ [1, 1j]
    return TrainingColumn(maps, (20 * maps * inside + noise).astype(np.complex64), inside)


def dense_covariance(column, weights, lines):
    length, rows = len(lines), np.arange(len(lines))
    waves = np.exp(-2j * np.pi * np.outer(np.flatnonzero(lines) - length // 2, rows) / length) / length**0.5
    seen = (waves[:, None] * column.maps).reshape(-1, length)
    seen = np.block([[seen.real, -seen.imag], [seen.imag, seen.real]])
    precision = seen.T @ seen + RIDGE * np.eye(2 * length)
    for taps, weight in zip(TAPS, weights, strict=True):
        band = np.kron(np.eye(2), sum(tap * np.roll(np.eye(length), at, 1) for at, tap in enumerate(taps)))
        precision += band.T @ (weight.reshape(-1, 1) * band)
    return np.linalg.inv(precision)


@pytest.mark.parametrize("length", [20, 21])
def test_a_lines_information_and_error_reduction_are_those_of_the_dense_posterior(length):
    column, lines = column_of(length), centre_lines(length, 5, 0.0)
    posterior, others = column.posterior(lines), np.flatnonzero(~lines)
    before = dense_covariance(column, posterior.weights, lines)
    after = np.array(
        [dense_covariance(column, posterior.weights, lines | (np.arange(length) == line)) for line in others]
    )
    bits = (np.linalg.slogdet(before)[1] - np.linalg.slogdet(after)[1]) / (2 * np.log(2))
    removed = (before - after).diagonal(axis1=1, axis2=2)[:, :length] @ column.inside
    covariance = posterior.covariance(lines)
    np.testing.assert_allclose(posterior.information(covariance)[others], bits, rtol=1e-3)
    np.testing.assert_allclose(posterior.error_reduction(covariance)[others], removed, rtol=1e-3)


def test_each_choice_depends_on_the_samples_measured_before_it_and_on_no_others():
    column, centre = column_of(24), centre_lines(24, 4, 0.0)

    def gains_with_a_change_in(line):
        wave = 50 * np.exp(2j * np.pi * (line - 12) * np.arange(24) / 24).astype(np.complex64)
        changed = TrainingColumn(column.maps, column.images + wave, column.inside)
        return choose_lines([changed], np.ones(24, bool), centre, 10).gain

    found = choose_lines([column], np.ones(24, bool), centre, 10)
    unmeasured = np.setdiff1d(np.arange(24), found.order)[0]
    np.testing.assert_allclose(gains_with_a_change_in(unmeasured), found.gain, rtol=1e-3)
    gains = gains_with_a_change_in(found.order[5])
    np.testing.assert_allclose(gains[:6], found.gain[:6], rtol=1e-3)
    assert not np.allclose(gains[6:], found.gain[6:], rtol=0.05)


def test_an_exchange_lowers_the_expected_error_and_keeps_to_the_allowed_lines():
    column, centre, lines = column_of(24), centre_lines(24, 4, 0.0), np.arange(24)
    start, allowed = centre | (lines < 5), lines < 20
    moved = exchange_lines([column], allowed, centre, start)
    assert moved.sum() == start.sum()
    assert moved[centre].all()
    assert not moved[~allowed].any()
    weights = column.posterior(start).weights
    before, after = (dense_covariance(column, weights, mask).diagonal()[:24] for mask in (start, moved))
    assert after @ column.inside < before @ column.inside


def test_a_mask_that_loses_on_one_scan_is_passed_over_however_good_its_mean():
    psnr = np.array([[30, 35, 30.5], [30, 35, 29.9], [40, 39.9, 40.1]])
    assert best_candidate(psnr, np.array([0, 0, 1])) == 2
    assert best_candidate(psnr, np.array([0, 1, 2])) == 0
    assert best_candidate(psnr, np.array([0, 0, 0])) == 1
