"""Masks, noise, coil maps and scores, each against a case whose answer is known."""

import numpy as np
import pytest

from sample_data.make_scan import full_scan, random_lines
from sparsecli.mri import sampling
from sparsecli.mri.coils import compression
from sparsecli.mri.encoding import SampledFourier
from sparsecli.mri.espirit import espirit_maps
from sparsecli.mri.fourier import to_image
from sparsecli.mri.levels import noise_level
from sparsecli.mri.scores import foreground, score


@pytest.mark.parametrize("mask_shape", [(9, 1), (9, 14), (1, 14)])
def test_samples_are_what_the_operator_gives_for_the_true_image(mask_shape):
    generator = np.random.default_rng(0)
    image = generator.normal(size=(2, 9, 14)) + 1j * generator.normal(size=(2, 9, 14))
    rows, columns = (
        np.exp(-2j * np.pi * np.outer(*2 * [np.arange(n) - n // 2]) / n) / n**0.5 for n in (9, 14)
    )
    kspace = rows @ image @ columns
    fourier = SampledFourier(np.broadcast_to(generator.random(mask_shape) < 0.5, (9, 14)))
    np.testing.assert_allclose(to_image(kspace), image, atol=1e-12)
    np.testing.assert_allclose(fourier.samples(kspace), fourier.forward(image), atol=1e-12)


def test_a_chance_zero_is_measured_and_an_empty_line_is_not():
    filled = np.ones((40, 30), bool)
    filled[3, 4] = filled[:, 20:] = False
    expected = np.broadcast_to(np.arange(30) < 20, (40, 30))
    np.testing.assert_array_equal(sampling.measured_samples(filled, None), expected)
    np.testing.assert_array_equal(sampling.measured_samples(filled, np.ones((40, 30), bool)), expected)


def test_scattered_zeros_are_a_mask():
    mask = np.random.default_rng(0).random((40, 30)) < 0.9
    np.testing.assert_array_equal(sampling.measured_samples(mask, None), mask)


def test_calibration_region_is_the_measured_centre():
    mask = np.zeros((100, 61), bool)
    mask[:, ::4] = mask[:, 26:35] = True
    assert sampling.calibration_region(mask) == (slice(34, 66), slice(26, 35))


@pytest.mark.parametrize("count", [32, 101, 368])
@pytest.mark.parametrize("acceleration", [1, 1.2, 2, 4])
def test_thinning_keeps_the_asked_share_and_a_centre(count, acceleration):
    lines = sampling.thinned_lines(count, acceleration)
    assert lines.sum() == round(count / acceleration)
    assert lines[count // 2 - 4 : count // 2 + 4].all()


@pytest.mark.parametrize(("coils", "noise"), [(1, 0.03), (1, 0.2), (4, 0.02), (16, 0.1)])
def test_noise_is_found_for_any_number_of_coils(coils, noise):
    mask = np.broadcast_to(random_lines(160, 4)[:, None], (160, 160))
    assert noise_level(full_scan((160, 160), coils, noise=noise) * mask, mask) == pytest.approx(
        noise, rel=0.25
    )


def test_compression_finds_the_rank_under_noise():
    generator = np.random.default_rng(0)
    signal = generator.normal(size=(12, 3)) @ generator.normal(size=(3, 2000))
    matrix = compression(signal + 0.1 * generator.normal(size=signal.shape), noise=0.1)
    assert matrix.shape == (3, 12)
    assert np.linalg.norm(matrix @ signal) == pytest.approx(np.linalg.norm(signal), rel=1e-4)


@pytest.mark.parametrize("lines", [6, 10, 24])
def test_maps_explain_the_coil_images(lines):
    kspace = full_scan((81, 70), 6, noise=0)
    maps = espirit_maps([kspace[:, 24:56, 35 - lines // 2 : 35 + lines // 2]], (81, 70), noise=0)
    images = to_image(kspace)
    explained = np.einsum("csyx,dsyx,dyx->cyx", maps, maps.conj(), images)
    assert np.linalg.norm(explained - images) < 0.03 * np.linalg.norm(images)


def test_scores_of_known_errors():
    reference = np.zeros((64, 64))
    reference[12:52, 12:52] = 50
    reference[28:36, 28:36] = 0
    inside = foreground(reference)
    assert inside[32, 32]
    assert not inside[2, 2]
    assert score(reference + np.where(inside, 0.5, 40), reference).psnr == pytest.approx(40)
    assert score(0.75 * reference, reference).hfen == pytest.approx(0.25)
