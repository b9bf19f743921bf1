"""Radial and spiral scans, from their operators to their files."""

import h5py
import numpy as np
import pytest
from scipy.io import savemat

import sparsecli
from sample_data.make_scan import full_scan, root_sum_of_squares
from sparsecli.mri.fourier import to_image
from sparsecli.mri.nufft import NormalNufft, NormalSense, Nufft, density_weights
from tests.raw_scans import golden_spokes, header, sample_at, spiral_arms, write_ismrmrd

FULL = full_scan((64, 64), 4)
IMAGES, TRUTH = to_image(FULL), root_sum_of_squares(FULL)
SPOKES = golden_spokes(32, 128)
RADIAL = sample_at(IMAGES, SPOKES)


def write(**datasets):
    with h5py.File("scan.h5", "w") as file:
        file.update(datasets)
    return "scan.h5"


@pytest.fixture(scope="module")
def expected():
    return sparsecli.reconstruct(RADIAL[None], trajectory=SPOKES)["reconstruction"]


def test_the_operators_match_the_dense_fourier_matrix():
    shape, generator = (12, 9), np.random.default_rng(0)
    points, weights = generator.uniform(-0.5, 0.5, (80, 2)), generator.random(80)
    matrix = sample_at(np.eye(108).reshape(-1, *shape), points[None])[:, 0].T
    image, normal = IMAGES[0, 20:32, 20:29], matrix.conj().T @ (weights[:, None] * matrix)
    nufft, phase = Nufft(points, shape), np.exp(2j * np.pi * generator.random(shape))
    sense = NormalSense(NormalNufft(nufft, weights), phase[None, None])
    for got, exact in [
        (nufft.forward(image), matrix @ image.ravel()),
        (nufft.adjoint(weights), matrix.conj().T @ weights),
        (phase * sense((image / phase)[None]), normal @ image.ravel()),
    ]:
        assert np.linalg.norm(got.ravel() - exact) < 0.01 * np.linalg.norm(exact)


def test_the_weights_of_dense_spokes_are_the_ramp():
    points = golden_spokes(144, 64).reshape(-1, 2)
    radii = 32 * np.linalg.norm(points, axis=1)
    ratio = density_weights(points, (32, 32))[(radii > 3) & (radii < 13)] / radii[(radii > 3) & (radii < 13)]
    assert np.median(ratio) == pytest.approx(np.pi / 144 / 2, rel=0.05)


@pytest.mark.parametrize("trajectory", [SPOKES, spiral_arms(4, 900, 6)], ids=["radial", "spiral"])
def test_the_solver_beats_gridding_on_the_scale_of_the_scan(trajectory):
    result = sparsecli.reconstruct(
        sample_at(IMAGES, trajectory)[None], trajectory=trajectory, reference=TRUTH
    )
    assert result.metrics["converged"]
    assert result.metrics["psnr"] > max(28, result.metrics["zero_filled_psnr"] + 6)


def test_every_unit_and_source_of_a_trajectory_gives_the_same_image(reconstruct, expected):
    assert expected.shape == (1, 64, 64)
    np.save("kspace.npy", RADIAL[None])
    np.save("radians.npy", 2 * np.pi * SPOKES @ [1, 1j])
    spokes = [{"data": RADIAL[:, n], "traj": SPOKES[n], "kspace_encode_step_1": n} for n in range(32)]
    for arguments in (
        [write(kspace=RADIAL[None], trajectory=64 * SPOKES)],
        ["kspace.npy", "--trajectory", "radians.npy"],
        [write_ismrmrd("scan.mrd", header((128, 32), (64, 64), trajectory="radial"), spokes[::-1])],
    ):
        np.testing.assert_allclose(reconstruct(*arguments)["reconstruction"], expected, atol=1e-4)


def test_a_unit_of_length_needs_no_field_of_view(reconstruct, expected):
    scan = write(kspace=RADIAL[None], trajectory=SPOKES * 1000 / 2.5)
    for flags in ["--matrix", 64], [], ["--trajectory-unit", "1/m"]:
        np.testing.assert_allclose(
            (result := reconstruct(scan, *flags))["reconstruction"], expected, atol=1e-4
        )
    np.testing.assert_allclose(result["voxel_size"], [2.5, 2.5, 1])


def test_an_angle_stands_in_for_the_trajectory(reconstruct, refusal, expected):
    np.save("spokes.npy", RADIAL.swapaxes(1, 2)[None])
    assert "--spoke-angle 5.625" in refusal("spokes.npy")
    bare = [{"data": RADIAL[:, n], "kspace_encode_step_1": n} for n in range(32)]
    write_ismrmrd("scan.mrd", header((128, 32), (64, 64), trajectory="radial"), bare)
    np.save("positions.npy", SPOKES)
    for arguments in (
        ["spokes.npy", "--spoke-angle", 111.246],
        ["scan.mrd", "--spoke-angle", 111.246],
        ["scan.mrd", "--trajectory", "positions.npy"],
    ):
        np.testing.assert_allclose(reconstruct(*arguments)["reconstruction"], expected, atol=1e-4)


def test_a_wrong_angle_or_order_of_axes_gets_a_warning():
    with pytest.warns(UserWarning, match="times their noise"):
        sparsecli.reconstruct(RADIAL.swapaxes(1, 2)[None], spoke_angle=180 / 32)
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        sparsecli.reconstruct(RADIAL[None], spoke_angle=111.246, iterations=1)
    assert any("not strongest where" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("order", [(2, 1, 0), (0, 2, 1)])
def test_a_trajectory_follows_the_axes(expected, order):
    axes = ",".join(np.take(["coil", "phase", "readout"], order))
    for trajectory in (SPOKES @ [1, 1j]).T, SPOKES.T, SPOKES:
        result = sparsecli.reconstruct(RADIAL.transpose(order), trajectory=trajectory, axes=axes)
        np.testing.assert_allclose(result["reconstruction"], expected, atol=1e-4)


def test_matlab_files_as_labs_save_them(reconstruct, refusal, expected):
    positions, samples = (SPOKES @ [1, 1j]).T, RADIAL.T
    savemat("flat.mat", {"kdata": samples, "k": positions, "w": abs(positions), "b1": IMAGES.T})
    savemat("nested.mat", {"scan": {"raw": samples, "path": positions, "name": "knee", "te": 2}})
    savemat("two.mat", {"raw": samples, "nominal": positions, "measured": positions * np.exp(0.1j)})
    assert "two.mat:nominal" in refusal("two.mat")
    for arguments in (
        ["flat.mat"],
        ["nested.mat"],
        ["nested.mat:scan.raw"],
        ["two.mat:raw", "--trajectory", "two.mat:nominal"],
    ):
        np.testing.assert_allclose(reconstruct(*arguments)["reconstruction"], expected, atol=1e-4)


def test_a_body_wider_than_the_image_does_not_streak(expected):
    image = sparsecli.reconstruct(RADIAL[None], trajectory=SPOKES, matrix=32)["reconstruction"]
    assert np.linalg.norm(2 * image - expected[:, 16:48, 16:48]) < 0.04 * np.linalg.norm(2 * image)


def test_threads_change_no_bit():
    kspace = sample_at(to_image(full_scan((32, 32), 8)), golden_spokes(16, 64))[None]
    one, two = (sparsecli.reconstruct(kspace, trajectory=golden_spokes(16, 64), workers=n) for n in (1, 2))
    np.testing.assert_array_equal(one["image"], two["image"])


@pytest.mark.parametrize(
    ("trajectory", "flags", "message"),
    [
        (SPOKES[:-1], [], "does not fit k-space"),
        (SPOKES * np.nan, [], "not finite"),
        (SPOKES * 64, ["--trajectory-unit", "radians/pixel"], "Check --trajectory-unit"),
        (SPOKES * 1e6, ["--trajectory-unit", "cycles/fov"], "The limits are"),
        (SPOKES, ["--undersample", 2], "need a Cartesian scan"),
    ],
)
def test_a_wrong_trajectory_is_named(refusal, trajectory, flags, message):
    assert message in refusal(write(kspace=RADIAL[None], trajectory=trajectory), *flags)


@pytest.mark.real_data
def test_a_head_on_64_spokes_beats_a_tuned_bart(shared_data):
    with h5py.File(shared_data / "mri/head8.h5") as file:
        images, reference = to_image(file["kspace"][0]), file["reconstruction_rss"][0]
    spokes = golden_spokes(64, 512)
    result = sparsecli.reconstruct(sample_at(images, spokes)[None], trajectory=spokes, reference=reference)
    assert result.metrics["psnr"] > 44  # BART's best is in `benchmarks/raw_scans.py radial`.
