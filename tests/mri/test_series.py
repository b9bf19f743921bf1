"""Frames and planes that are solved together."""

import functools

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import sparsecli
from sample_data.make_scan import beating_scan, full_scan, random_lines, root_sum_of_squares
from sparsecli.formats.arrays.export import write_animation
from sparsecli.formats.scans import groups
from sparsecli.linear.frame_prior import HAAR
from sparsecli.mri import joint_prior
from sparsecli.mri.fourier import to_image, to_kspace
from sparsecli.mri.image_prior import image_prior, penalty_of
from sparsecli.mri.nufft import Nufft

AXES, SIDE = "repetition,coil,readout,phase", 48


@functools.cache
def beat():
    return beating_scan((SIDE, SIDE), 4, 6)


def masks(frames, acceleration=3):
    return np.array([random_lines(SIDE, acceleration, seed=frame) for frame in range(frames)])


def solved(full, axes=AXES, **keywords):
    return sparsecli.reconstruct(full, mask=masks(len(full)), axes=axes, **keywords)


def psnr(result, full):
    reference = root_sum_of_squares(full)
    error = result["reconstruction"].reshape(reference.shape) - reference
    return 10 * np.log10(reference.max() ** 2 / np.mean(error**2))


@pytest.mark.parametrize("choice", [{}, {"prior": "laplace"}, {"wavelet": "db2"}])
def test_related_frames_gain(choice):
    together, alone = solved(beat(), **choice), solved(beat(), joint="never", **choice)
    assert psnr(together, beat()) > psnr(alone, beat()) + 1.5
    assert together.metrics["joint_frames"] == 6
    assert "joint_frames" not in alone.metrics


def test_unrelated_frames_lose_nothing():
    random = np.random.default_rng(0)
    blobs = ndimage.gaussian_filter(random.standard_normal((5, 1, SIDE, SIDE)), (0, 0, 3, 3)) > 0
    full = to_kspace(blobs + 0.5) + 0.01 * random.standard_normal((*blobs.shape, 2)) @ [1, 1j]
    assert psnr(solved(full), full) > psnr(solved(full, joint="never"), full) - 0.2


def test_a_spot_in_one_frame_survives():
    images = to_image(np.array([full_scan((SIDE, SIDE), 4, beat=1e-6 * frame) for frame in range(1, 9)]))
    spot = np.s_[..., 14:17, 14:17]
    images[4][spot] *= 1.6
    full = to_kspace(images)
    found, true = solved(full)["reconstruction"][:, 0], root_sum_of_squares(full)
    kept, given = ((x[4] - x[:4].mean(axis=0))[spot].mean() for x in (found, true))
    assert kept > 0.7 * given


def test_tiles_add_up_to_the_prior_of_the_whole_image():
    image = np.random.default_rng(0).standard_normal((1, 1, 90, 47, 2), np.float32).view(np.complex64)[..., 0]
    prior = image_prior(HAAR, "student-t", noise=0.5, weight_scale=1, is_real=True)
    tiled, whole = joint_prior.JointPenalty(prior, image.shape), penalty_of(prior)
    for reweight in True, False:
        expected = whole.advance(image, 0.1, reweight=reweight)
        np.testing.assert_allclose(tiled.advance(image, 0.1, reweight=reweight), expected, atol=1e-5)


def test_no_frame_needs_a_centre():
    interleaved = np.arange(SIDE) % 3 == np.arange(6)[:, None] % 3
    result = sparsecli.reconstruct(beat() * interleaved[:, None, None], axes=AXES)
    assert psnr(result, beat()) > 28


def test_slices_are_never_taken_for_frames():
    assert "joint_frames" not in solved(beat()[:2], axes="slice,coil,readout,phase").metrics


def test_a_frames_mask_serves_all_its_slices_which_stay_apart():
    full = np.stack([beat(), 3 * beat()[..., ::-1, :]], axis=1)
    result = solved(full, axes="cardiac_phase,slice,coil,readout,phase", workers=2)
    np.testing.assert_array_equal(result["mask"][:, :, 0], np.stack([masks(6)] * 2, axis=1))
    np.testing.assert_array_equal(result["reconstruction"][:, :1], solved(beat())["reconstruction"])


def test_undersample_varies_its_lines_by_frame():
    lines = sparsecli.reconstruct(beat(), axes=AXES, undersample=4, iterations=1)["mask"][:, 0, 0]
    assert len(np.unique(lines, axis=0)) == 6
    assert set(lines.sum(axis=1)) == {SIDE // 4}


@pytest.mark.parametrize("count", [1, 32, 33, 49, 500])
def test_windows_are_bounded_and_keep_each_frame_once(count):
    windows = groups.windows(count, pixels=100)
    assert [frame for _, kept in windows for frame in kept] == list(range(count))
    assert all(set(kept) <= set(window) and len(window) <= groups.MAX_WINDOW for window, kept in windows)


def test_a_long_series_comes_back_in_order(monkeypatch):
    monkeypatch.setattr(groups, "MAX_WINDOW", 8)
    full = np.concatenate([beat()] * 2) * np.linspace(1, 2, 12)[:, None, None, None]
    result = solved(full)
    assert result.metrics["joint_frames"] < 12
    sums = (
        images.reshape(12, -1).sum(axis=1) for images in (result["reconstruction"], root_sum_of_squares(full))
    )
    np.testing.assert_allclose(*sums, rtol=0.03)


def test_an_empty_frame_stays_empty():
    with pytest.warns(UserWarning, match="Empty images give images of zeros: 2"):
        images = solved(beat() * (np.arange(6) != 2)[:, None, None, None])["reconstruction"]
    assert images.any(axis=(1, 2, 3)).tolist() == [True, True, False, True, True, True]


def test_the_planes_of_a_volume_gain():
    planes = np.array([full_scan((SIDE, SIDE), 4, beat=plane / 24, noise=0.06) for plane in range(1, 11)])
    volume = np.fft.fftshift(np.fft.fft(np.fft.ifftshift(planes, 0), axis=0, norm="ortho"), 0)
    mask = np.random.default_rng(0).random((SIDE, SIDE)) < 0.25
    mask[16:32, 16:32] = True
    keywords = {"mask": mask, "reference": volume, "axes": "readout,coil,phase,partition"}
    alone, together = (sparsecli.reconstruct(volume, joint=joint, **keywords) for joint in ("never", "auto"))
    assert together.metrics["psnr"] > alone.metrics["psnr"] + 0.2


def test_spokes_are_cut_into_frames_and_none_is_lost():
    angles = np.arange(6 * 13 + 2) * np.pi * (5**0.5 - 1) / 2
    radii = np.arange(-SIDE, SIDE) / (2 * SIDE)
    spokes = radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=-1)[:, None]
    shots = [
        Nufft(spoke, (SIDE, SIDE)).forward(to_image(beat()[min(number // 13, 5)]))
        for number, spoke in enumerate(spokes)
    ]
    cut = functools.partial(
        sparsecli.reconstruct, np.stack(shots, axis=1)[None], trajectory=spokes, matrix=SIDE
    )
    together, alone = cut(spokes_per_frame=13), cut(spokes_per_frame=13, joint="never")
    assert together.axes["reconstruction"][0] == "repetition"
    assert psnr(together, beat()) > psnr(alone, beat()) + 1
    cells = together["mask"].sum(axis=(1, 2, 3))
    assert cells[-1] > 1.05 * cells[:-1].max()
    with pytest.raises(ValueError, match="too few for two frames of 41"):
        cut(spokes_per_frame=41)


def test_a_series_has_error_bars():
    full = beating_scan((SIDE, SIDE), 4, 6, seed=1)
    full = full + 0.04 * np.random.default_rng(0).standard_normal((*full.shape, 2)) @ [1, 1j]
    result = solved(full, reference=full, uncertainty=True)
    assert 0.8 < result.metrics["coverage_90"] < 0.98


def test_a_gif_loops_through_the_middle_slice(tmp_path):
    images = np.arange(12.0).reshape(4, 3, 1, 1) * np.ones((8, 9))
    assert write_animation(images, tmp_path / "a.gif") == ["The GIF shows slice 1 of 3."]
    with Image.open(tmp_path / "a.gif") as gif:
        assert (gif.n_frames, gif.size, gif.convert("L").getpixel((0, 0))) == (4, (9, 8), 26)
