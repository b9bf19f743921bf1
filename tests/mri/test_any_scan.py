"""Scans of every kind that a Cartesian sequence produces, through the Python API."""

import functools
import typing

import numpy as np
import pytest

import sparsecli
from sample_data.make_scan import full_scan, root_sum_of_squares
from sparsecli.mri.sampling import thinned_lines
from sparsecli.options.reconstruct import PriorName

SHAPE = (72, 64)
LINES = thinned_lines(SHAPE[1], 3)
OFFSET = np.arange(SHAPE[1]) - SHAPE[1] // 2


@functools.cache
def scan(coils=6, shape=SHAPE, noise=0.01):
    kspace = full_scan(shape, coils, noise=noise)[None]
    kspace.flags.writeable = False
    return kspace


def reconstruct(kspace, mask=LINES, **keywords):
    return sparsecli.reconstruct(kspace * mask, reference=root_sum_of_squares(kspace), **keywords)


def gain(result):
    return result.metrics["psnr"] - result.metrics["zero_filled_psnr"]


@functools.cache
def plain():
    return reconstruct(scan())


def assert_same_image(image, expected, tolerance=1e-3):
    assert np.abs(image - expected).max() < tolerance * expected.max()


@pytest.mark.parametrize("coils", [1, 5])
def test_a_full_scan_gives_its_root_sum_of_squares(coils):
    kspace = scan(coils, (45, 52))
    result = sparsecli.reconstruct(kspace)
    assert_same_image(result["reconstruction"], root_sum_of_squares(kspace), 1e-5)
    assert result.metrics["iterations"] == 0


def test_a_zero_padded_full_scan_is_still_a_full_scan():
    padded = np.pad(scan(), [(0, 0), (0, 0), (0, 0), (9, 8)])
    assert_same_image(sparsecli.reconstruct(padded)["reconstruction"], root_sum_of_squares(padded), 1e-5)


def test_one_coil_keeps_its_phase():
    image = np.fft.fftshift(np.fft.ifft2(np.fft.ifftshift(scan(1)[0, 0]), norm="ortho"))
    np.testing.assert_allclose(sparsecli.reconstruct(scan(1))["image"][0], image, atol=1e-5)


@pytest.mark.parametrize(("coils", "least"), [(1, 2), (2, 4), (6, 10), (64, 10)])
def test_any_number_of_coils_beats_zero_filling(coils, least):
    result = reconstruct(scan(coils))
    assert result.metrics["converged"]
    assert gain(result) > least


@pytest.mark.parametrize("coils", [1, 6])
@pytest.mark.parametrize("shape", [(71, 63), (49, 96), (120, 41)])
def test_odd_and_oblong_sizes(shape, coils):
    assert gain(reconstruct(scan(coils, shape), thinned_lines(shape[1], 2))) > (10 if coils > 1 else 3)


def test_either_phase_direction_gives_the_same_image():
    turned = sparsecli.reconstruct((scan() * LINES).swapaxes(-1, -2))
    np.testing.assert_array_equal(turned["reconstruction"].swapaxes(-1, -2), plain()["reconstruction"])


@pytest.mark.parametrize("factor", [1e-12, 1e12j, 1e-25, 1e25])
def test_the_image_follows_the_scale_of_the_input(factor):
    result = sparsecli.reconstruct(scan() * LINES * factor)
    assert_same_image(result["reconstruction"] / abs(factor), plain()["reconstruction"])


def test_a_dead_coil_changes_nothing():
    result = reconstruct(np.insert(scan(), 2, 0, axis=1))
    assert_same_image(result["reconstruction"], plain()["reconstruction"])
    assert result.report.warnings == ["Left out 1 dead coil."]


def test_empty_and_noise_only_slices_leave_the_others_alone():
    noise = np.random.default_rng(0).normal(scale=0.01, size=(*scan().shape, 2)).view(complex)[..., 0]
    result = reconstruct(np.concatenate([0 * scan(), scan(), noise.astype(np.complex64)]), save_maps=True)
    assert not result["reconstruction"][0].any()
    np.testing.assert_array_equal(result["reconstruction"][1], plain()["reconstruction"][0])
    assert result["reconstruction"][2].mean() == pytest.approx(0.01 * 12**0.5, rel=0.2)
    assert "Empty slices" in result.report.warnings[0]


@pytest.mark.parametrize("coils", [1, 6])
def test_partial_fourier_is_filled_in(coils):
    assert gain(reconstruct(scan(coils), OFFSET >= -8)) > 4


def test_an_asymmetric_echo_is_filled_in():
    assert gain(reconstruct(scan(), np.outer(np.arange(SHAPE[0]) >= 20, LINES))) > 8


def test_a_centre_of_six_lines_is_enough():
    assert gain(reconstruct(scan(), (OFFSET % 2 == 1) | (np.abs(OFFSET + 0.5) < 3) & (OFFSET != 3))) > 12


def test_scattered_samples():
    mask = np.random.default_rng(0).random(SHAPE) < 0.25
    mask[28:44, 24:40] = True
    assert gain(reconstruct(scan(), mask)) > 10


def test_anatomy_wider_than_the_field_of_view_gets_two_sets_of_maps():
    folded = scan(8, (72, 128))[..., ::2]
    result = reconstruct(folded, thinned_lines(64, 2))
    assert result.metrics["map_sets"] == 2
    assert gain(result) > 7


@pytest.mark.parametrize(("coils", "noise"), [(6, 0.0), (6, 0.15), (1, 0.15)])
def test_the_automatic_weight_follows_the_noise(coils, noise):
    scores = {
        scale: reconstruct(scan(coils, noise=noise), weight_scale=scale).metrics["psnr"]
        for scale in (0.05, 1, 20)
    }
    assert scores[1] > max(scores.values()) - (3 if noise == 0 else 0.2)


def test_three_times_the_iterations_do_no_harm():
    longer = reconstruct(scan(), iterations=3 * plain().metrics["iterations"])
    assert longer["primal_residual"].shape == (1, 3 * plain().metrics["iterations"])
    assert longer.metrics["psnr"] > plain().metrics["psnr"] - 0.2


def test_too_few_iterations_warn():
    result = reconstruct(scan(), iterations=3)
    assert not result.metrics["converged"]
    assert "Did not converge" in result.report.warnings[0]


@pytest.mark.parametrize("wavelet", [None, "db4"])
def test_every_prior_gives_its_own_good_image(wavelet):
    results = [reconstruct(scan(), prior=prior, wavelet=wavelet) for prior in typing.get_args(PriorName)]
    assert all(result.metrics["converged"] for result in results)
    assert min(gain(result) for result in results) > 3
    assert len({result.metrics["psnr"] for result in results}) == len(results)


def test_the_exact_step_and_the_linearised_one_reach_the_same_optimum():
    # A map of −1 describes the same coil, but is not recognised as diagonal.
    exact, linearised = (
        reconstruct(scan(1), prior="laplace", iterations=600, maps=maps)["reconstruction"]
        for maps in (None, -np.ones((1, *SHAPE), np.complex64))
    )
    assert_same_image(linearised, exact, 5e-3)


def test_the_classical_pair_on_one_coil():
    assert gain(reconstruct(scan(1, (71, 64)), prior="laplace", wavelet="sym4")) > 0.5


def test_given_maps_replace_a_missing_centre():
    maps = sparsecli.reconstruct(scan(), save_maps=True)["maps"]
    with pytest.raises(ValueError, match=r"fully sampled centre.*--maps"):
        reconstruct(scan(), OFFSET % 2 == 0)
    assert reconstruct(scan(), OFFSET % 2 == 0, maps=1e-9 * maps).metrics["psnr"] > 30


@pytest.mark.parametrize("slices", [1, 3])
def test_workers_and_threads_change_no_bit(slices):
    kspace = np.concatenate([scan() * 1j**index for index in range(slices)])
    np.testing.assert_array_equal(reconstruct(kspace, workers=2)["image"], reconstruct(kspace)["image"])


def test_the_reference_never_reaches_the_solver():
    np.testing.assert_array_equal(sparsecli.reconstruct(scan() * LINES)["image"], plain()["image"])
