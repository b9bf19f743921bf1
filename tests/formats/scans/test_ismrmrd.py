"""ISMRMRD files: written here with known content, by the format's own tools, and by a scanner."""

import shutil
import subprocess
import tracemalloc

import h5py
import numpy as np
import pytest

import sparsecli
from sample_data.make_scan import full_scan, root_sum_of_squares
from sparsecli.formats.scans.opening import open_scan
from sparsecli.mri.sampling import thinned_lines
from tests.raw_scans import header, readouts, write_ismrmrd

FULL = full_scan((48, 40), 4)
TRUTH = root_sum_of_squares(FULL)
XML = header((48, 40))
needs_tools = pytest.mark.skipif(
    shutil.which("ismrmrd_generate_cartesian_shepp_logan") is None,
    reason="needs ISMRMRD's programs: apt-get install ismrmrd-tools",
)


def error(image, truth=TRUTH):
    return np.linalg.norm(image - truth) / np.linalg.norm(truth)


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=(*shape, 2)) @ [0.5**0.5, 0.5**0.5 * 1j]


def generate(*flags):
    command = ["ismrmrd_generate_cartesian_shepp_logan", "-m", "64", "-o", "scan.h5", *map(str, flags)]
    subprocess.run(command, check=True, capture_output=True)
    return "scan.h5"


def test_images_and_averages_are_sorted_from_any_order(reconstruct):
    lines = [
        line
        for repetition, contrast, index in np.ndindex(2, 3, 2)
        for average, offset in enumerate([0.3, -0.3])
        for line in readouts(
            FULL * (1 + 6 * repetition + 2 * contrast + index) + offset,
            repetition=repetition, contrast=contrast, slice=index, average=average,
        )
    ]  # fmt: skip
    lines += [{"data": 99 * FULL[..., 0], "flag": flag} for flag in (23, 24, 26, 27, 28, 29, 30, 31)]
    np.random.default_rng(0).shuffle(lines)
    result = reconstruct(write_ismrmrd("scan.mrd", XML, lines), "-o", "out.npy", "-o", "out.png")
    assert result.axes["reconstruction"] == ("repetition", "contrast", "slice", "readout", "phase")
    np.testing.assert_allclose(np.load("out.npy"), np.arange(1, 13).reshape(2, 3, 2, 1, 1) * TRUTH, atol=1e-4)


def test_asymmetric_echo_partial_fourier_discards_and_reversal(reconstruct):
    kept = np.zeros_like(FULL)
    kept[:, 10:, 8:] = FULL[:, 10:, 8:]
    lines = []
    for line in range(8, 40):
        values = np.pad(FULL[:, 10:, line], [(0, 0), (2, 3)], constant_values=50)
        placing = {"kspace_encode_step_1": line - 8, "center_sample": 16}
        forward = {"data": values, "discard_pre": 2, "discard_post": 3}
        backward = {"data": values[:, ::-1], "discard_pre": 3, "discard_post": 2, "flag": 22}
        lines.append(placing | (backward if line % 2 else forward))
    result = reconstruct(write_ismrmrd("scan.mrd", header((48, 40), lines=(12, 31)), lines))
    np.testing.assert_allclose(
        result["reconstruction"], sparsecli.reconstruct(kept[None])["reconstruction"], atol=1e-5
    )
    assert error(result["reconstruction"]) < 0.8 * error(result["zero_filled"])


def test_a_finer_matrix_is_interpolated_and_phase_oversampling_cropped(reconstruct):
    xml = header((48, 40), (96, 60), voxel=(0.5, 0.5, 4), pixel=(1, 1, 4))
    image = reconstruct(write_ismrmrd("scan.mrd", xml, readouts(FULL)))["reconstruction"][0]
    padded = root_sum_of_squares(np.pad(FULL, [(0, 0), (24, 24), (20, 20)]))
    np.testing.assert_allclose(image, padded[:, 10:70], atol=1e-5)


def test_separate_calibration_serves_the_maps_alone(reconstruct):
    imaging = readouts(FULL * (np.arange(40) % 2 == 0))
    calibration = readouts(5j * FULL[:, 8:40, 12:28], flag=20)
    xml = header(
        (48, 40), more="<parallelImaging><calibrationMode>separate</calibrationMode></parallelImaging>"
    )
    result = reconstruct(write_ismrmrd("scan.mrd", xml, calibration + imaging))
    assert result.metrics["acceleration"] == 2
    assert error(result["reconstruction"]) < 0.05


def test_a_noise_scan_whitens_and_the_image_keeps_its_scale(reconstruct):
    colouring = 0.01 * (np.diag([1, 1, 1, 1j]) + 2)
    clean = full_scan((48, 40), 4, noise=0)
    scan = clean + np.tensordot(colouring, noise(clean.shape), 1)
    lines = readouts(scan * thinned_lines(40, 2.5), sample_time_us=2)
    quieter = {"data": colouring @ noise((4, 4000), 1) / 2, "flag": 19, "sample_time_us": 8}
    plain = reconstruct(write_ismrmrd("plain.mrd", XML, lines))["reconstruction"]
    result = reconstruct(write_ismrmrd("scan.mrd", XML, [quieter, *lines]))
    assert result.metrics["noise"] == pytest.approx(np.linalg.norm(colouring) / 2, rel=0.03)
    truth = root_sum_of_squares(scan)
    assert error(result["reconstruction"], truth) < 0.8 * error(plain, truth)
    assert result["reconstruction"].mean() == pytest.approx(truth.mean(), rel=0.02)


def test_a_compressed_table_reads_the_same(reconstruct):
    with h5py.File(write_ismrmrd("scan.mrd", XML, readouts(FULL)), "r+") as file:
        table = file.pop("dataset/data")[()]
        file.create_dataset("dataset/data", data=table, chunks=(7,), compression="gzip")
    np.testing.assert_allclose(reconstruct("scan.mrd")["reconstruction"][0], TRUTH, atol=1e-5)


def test_reading_holds_one_image_at_a_time(tmp_path):
    samples = np.ones((8, 512))
    lines = [{"data": samples, "kspace_encode_step_1": y, "slice": z} for y, z in np.ndindex(32, 100)]
    path = write_ismrmrd(tmp_path / "scan.mrd", header((512, 32)), lines)
    tracemalloc.start()
    with open_scan(path) as scan:
        assert all(scan.read(index).kspace.all() for index in range(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 10


@needs_tools
def test_a_full_scan_matches_the_reference_program(reconstruct):
    image = reconstruct(generate("-c", 4))["reconstruction"][0]
    subprocess.run(["ismrmrd_recon_cartesian_2d", "scan.h5"], check=True, capture_output=True)
    with h5py.File("scan.h5") as file:
        theirs = file["dataset/cpp/data"][()].squeeze().T
    np.testing.assert_allclose(image / image.max(), theirs / theirs.max(), atol=1e-5)


@needs_tools
@pytest.mark.parametrize(("acceleration", "centre"), [(2, 0), (3, 16)])
def test_accelerated_repetitions_unfold_in_any_order(reconstruct, acceleration, centre):
    scan = generate("-a", acceleration, "-w", centre, "-C", "-n", 0.01)
    result = reconstruct(scan)
    with h5py.File(scan, "r+") as file:
        phantom, maps = (file[f"dataset/{name}"][0].view(np.complex64) for name in ("phantom", "csm"))
        file["dataset/data"][:] = np.random.default_rng(0).permutation(file["dataset/data"][()])
    assert len(result["reconstruction"]) == acceleration
    truth = np.linalg.norm(phantom * maps, axis=0).T
    for image, folded in zip(result["reconstruction"], result["zero_filled"], strict=True):
        assert error(image, truth) < 0.1 < 0.3 < error(folded, truth)
    np.testing.assert_array_equal(reconstruct(scan)["reconstruction"], result["reconstruction"])


@needs_tools
def test_dim_tissue_survives_in_noisy_repetitions_with_no_centre(reconstruct):
    images = reconstruct(generate("-a", 4, "-C"))["reconstruction"][:, 0]
    with h5py.File("scan.h5") as file:
        phantom, maps = (file[f"dataset/{name}"][0].view(np.complex64) for name in ("phantom", "csm"))
    truth = np.hypot(np.linalg.norm(phantom * maps, axis=0).T, 0.05 * 15**0.5)  # With the noise floor.
    assert max(error(image, truth) for image in images) < 0.27


@pytest.mark.real_data
def test_a_siemens_scan_has_no_ghosts(reconstruct, shared_data):
    result = reconstruct(shared_data / "mri/ismrmrd_siemens_R3.h5")
    image, folded = result["reconstruction"][0], result["zero_filled"][0]
    assert image.shape == (192, 144)
    ghost, folded_ghost = (np.percentile(values[:, 115:], 99) for values in (image, folded))
    assert ghost < min(0.01 * image.max(), folded_ghost / 3)


WRONG = {
    "kspace_encode_step_1 400": (XML, {"kspace_encode_step_1": 400}),
    "kspace_encode_step_2 3": (XML, {"kspace_encode_step_2": 3}),
    "number_of_samples 44 and active_channels 4": (XML, {"number_of_samples": 44}),
    "active_channels 2": (XML, {"data": FULL[:2, :, 0]}),
    "center_sample 40": (XML, {"center_sample": 40}),
    "discard_pre": (XML, {"discard_pre": 48}),
    "encodedSpace/matrixSize/x": (header((32, 40)), {}),
    "matrixSize/y": (XML.replace("<y>40<", "<y>many<"), {}),
    "The limits are": (header((48, 40), (60_000, 40)), {}),
    "an EPI scan": (header((48, 40), trajectory="epi"), {}),
    "trajectory_dimensions 0": (header((48, 40), trajectory="radial"), {}),
    "not finite": (XML, {"data": np.full((4, 48), np.nan)}),
}


@pytest.mark.parametrize("message", WRONG)
def test_a_header_that_disagrees_with_its_data_is_named(refusal, message):
    xml, change = WRONG[message]
    lines = readouts(FULL)
    lines[7] |= change
    assert message in refusal(write_ismrmrd("scan.mrd", xml, lines))


def test_a_full_scan_is_its_own_reference_under_a_mask(reconstruct):
    write_ismrmrd("full.h5", XML, readouts(FULL))
    np.save("lines.npy", thinned_lines(40, 2))
    result = reconstruct("full.h5", "--mask", "lines.npy", "--reference", "full.h5")
    assert error(result["reference"][0]) < 1e-5
    assert result.metrics["psnr"] == reconstruct("full.h5", "--undersample", 2).metrics["psnr"]
