"""One scan in every format, fastMRI's conventions, the exports, and files that are not k-space."""

import json
import shutil
import subprocess
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.io import savemat

import sparsecli
from sample_data.make_scan import full_scan, root_sum_of_squares
from sparsecli.mri.fourier import to_image, to_kspace
from sparsecli.mri.sampling import thinned_lines
from tests.raw_scans import header, readouts, write_ismrmrd

FULL = np.stack([full_scan((48, 41), 4, seed=seed) for seed in range(2)])
LINES = thinned_lines(41, 2)
SCAN = FULL * LINES


def oversampled(kspace):
    return to_kspace(np.pad(to_image(kspace, axes=(-2,)), [(0, 0), (0, 0), (24, 24), (0, 0)]), axes=(-2,))


def hdf5(path="scan.h5", **datasets):
    with h5py.File(path, "w") as file:
        file.update(datasets)
    return path


def fields(values):
    return np.rec.fromarrays([values.real, values.imag], names="real,imag")


def matlab_73(values):
    with h5py.File("scan.mat", "w", userblock_size=512) as file:
        file["raw"], file["echo_time"] = fields(values.T), np.ones((1, 1))
    with Path("scan.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    return "scan.mat"


def cfl(values, lengths, stem="scan"):
    Path(f"{stem}.hdr").write_text(f"# Dimensions\n{' '.join(map(str, lengths))}\n# Creator\nBART\n")
    values.astype(np.complex64).tofile(f"{stem}.cfl")
    return f"{stem}.cfl"


def saved(save, path, *arguments, **keywords):
    save(path, *arguments, **keywords)
    return path


def ismrmrd(kspace, **placing):
    acquisitions = [
        line for index, plane in enumerate(kspace) for line in readouts(plane, slice=index, **placing)
    ]
    return write_ismrmrd("scan.mrd", header(kspace.shape[2:], (48, 41)), acquisitions)


BART_LENGTHS = (48, 41, 1, 4, *[1] * 9, 2)
WRITERS = {
    "compound": lambda: hdf5(kspace=fields(SCAN)),
    "last axis of two": lambda: hdf5(kspace=np.stack([SCAN.real, SCAN.imag], axis=-1)),
    "npy": lambda: saved(np.save, "scan.npy", np.asfortranarray(SCAN)),
    "npz": lambda: saved(np.savez_compressed, "scan.npz", kspace=FULL, mask=LINES, notes=np.array([{}])),
    "MATLAB 5": lambda: saved(savemat, "scan.mat", {"raw": FULL, "mask": LINES, "site": "text"}),
    "MATLAB 7.3": lambda: matlab_73(SCAN),
    "BART": lambda: cfl(SCAN.swapaxes(2, 3), BART_LENGTHS),
    "fastMRI": lambda: hdf5(kspace=oversampled(SCAN), mask=LINES, ismrmrd_header=header((96, 41), (48, 41))),
    "ISMRMRD": lambda: ismrmrd(oversampled(SCAN)),
    "centre in the corner": lambda: hdf5(kspace=np.fft.ifftshift(FULL, (2, 3)), mask=np.fft.ifftshift(LINES)),
    "plain FFT": lambda: hdf5(kspace=np.fft.fft2(to_image(FULL), norm="ortho") * np.fft.ifftshift(LINES)),
}


@pytest.fixture(scope="module")
def expected():
    return sparsecli.reconstruct(SCAN)["reconstruction"]


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_gives_the_same_image(reconstruct, expected, form):
    image = reconstruct(WRITERS[form]())["reconstruction"]
    np.testing.assert_allclose(image, expected, atol=1e-4 * expected.max())


def test_the_suggested_axes_read_a_matlab_array(reconstruct, refusal, expected):
    scan = matlab_73(SCAN.transpose(2, 3, 0, 1))
    assert "(48, 41, 2, 4)" in (message := refusal(scan))
    assert "--axes readout,phase,slice,coil" in message
    image = reconstruct(scan, "--axes", "readout,phase,slice,coil")["reconstruction"]
    np.testing.assert_array_equal(image, expected)


def evaluator(target, image):
    """fastMRI's scores, with SSIM from each window's own statistics."""
    target, image = (values[:, 4:36].astype(float) for values in (target, image))
    first, second = (sliding_window_view(v, (7, 7), axis=(1, 2)).reshape(-1, 49) for v in (target, image))
    means, peak = (first.mean(axis=1), second.mean(axis=1)), target.max()
    covariance = ((first - means[0][:, None]) * (second - means[1][:, None])).sum(axis=1) / 48
    variances = first.var(axis=1, ddof=1) + second.var(axis=1, ddof=1)
    light = (2 * means[0] * means[1] + (0.01 * peak) ** 2) / (
        means[0] ** 2 + means[1] ** 2 + (0.01 * peak) ** 2
    )
    ssim = np.mean(light * (2 * covariance + (0.03 * peak) ** 2) / (variances + (0.03 * peak) ** 2))
    error = np.mean((target - image) ** 2)
    return {"nmse": error / np.mean(target**2), "psnr": 10 * np.log10(peak**2 / error), "ssim": ssim}


@pytest.mark.parametrize("coils", [4, 1])
def test_a_fastmri_training_file_is_cropped_and_scored_as_its_evaluator_does(reconstruct, coils):
    acquired = oversampled(FULL[:, :coils])
    acquired[..., :2] = acquired[..., 36:] = 0
    target = root_sum_of_squares(acquired)[:, 28:68, 4:36]
    targets = (
        {"reconstruction_rss": target}
        if coils > 1
        else {"reconstruction_rss": 2 * target, "reconstruction_esc": target}
    )
    scan = hdf5(
        kspace=acquired.squeeze(), ismrmrd_header=header((96, 41), (40, 32), lines=(18, 33)), **targets
    )
    np.testing.assert_allclose(reconstruct(scan)["reconstruction"], target, atol=1e-5)
    result = reconstruct(scan, "--undersample", 2)
    for name, value in evaluator(target, result["reconstruction"]).items():
        assert result.metrics[f"fastmri_{name}"] == pytest.approx(value, rel=1e-4)
    assert result.metrics["psnr"] == pytest.approx(result["psnr"].mean())
    assert result.metrics["psnr"] > result.metrics["zero_filled_psnr"]


def test_a_fastmri_image_narrower_than_its_crop_is_square(reconstruct):
    scan = hdf5(kspace=oversampled(FULL), ismrmrd_header=header((96, 41), (48, 48)))
    assert reconstruct(scan)["reconstruction"].shape == (2, 41, 41)


def test_a_volume_is_solved_plane_by_plane(reconstruct, draft_plots):
    planes = np.stack([full_scan((32, 24), 4, seed=seed) for seed in range(8)], axis=1)
    volume, truth = (
        to_kspace(planes, axes=(1,)),
        root_sum_of_squares(planes.swapaxes(0, 1)).transpose(2, 0, 1),
    )
    mask = np.random.default_rng(0).random((32, 24)) < 0.3
    mask[10:22, 6:18] = True
    np.save("truth.npy", truth)
    result = reconstruct(
        cfl((volume * mask).transpose(0, 3, 2, 1), (8, 32, 24, 4)), "--reference", "truth.npy"
    )
    assert result["reconstruction"].shape == (24, 8, 32)
    assert result.metrics["psnr"] > result.metrics["zero_filled_psnr"] + 4
    lines = [a for z in range(24) for a in readouts((volume * mask)[..., z], kspace_encode_step_2=z)]
    other = reconstruct(write_ismrmrd("scan.mrd", header((8, 32, 24)), lines), "--plot", "plot.png")
    np.testing.assert_allclose(other["reconstruction"], result["reconstruction"], atol=1e-4)


def test_nifti_places_interleaved_slices_in_the_scanner(reconstruct):
    axes = {"read_dir": (0, 1, 0), "phase_dir": (-1, 0, 0), "slice_dir": (0, 0, 1)}
    lines = [
        line
        for index, height in enumerate([0, 10, 5])
        for echo in range(2)
        for line in readouts(
            FULL[0] * (1 + index + 3 * echo), slice=index, contrast=echo, position=(7, 8, height), **axes
        )
    ]
    scan = write_ismrmrd("scan.mrd", header((48, 41), voxel=(2, 3, 4)), lines)
    images, written = reconstruct(scan, "-o", "out.nii.gz")["reconstruction"], nibabel.load("out.nii.gz")
    np.testing.assert_array_equal(written.get_fdata(), images[:, [0, 2, 1]].transpose(2, 3, 1, 0))
    assert written.header.get_zooms()[:3] == (2, 3, 5)
    assert nibabel.aff2axcodes(written.affine) == ("P", "R", "S")
    np.testing.assert_allclose(written.affine @ [24, 20, 2, 1], [-7, -8, 10, 1])


@pytest.mark.skipif(shutil.which("bart") is None, reason="needs BART: apt-get install bart")
def test_bart_opens_the_export(reconstruct):
    result = reconstruct(hdf5(kspace=FULL), "-o", "out.cfl")
    subprocess.run(["bart", "slice", "13", "1", "out", "second"], check=True)
    np.testing.assert_array_equal(
        np.fromfile("second.cfl", np.complex64).reshape(41, 48).T, result["image"][1]
    )


def test_a_bart_pair_is_one_input_and_one_output(cli, refusal):
    scan = cfl(FULL[0].swapaxes(1, 2), (48, 41, 1, 4))

    def status():
        return json.loads(cli("reconstruct", scan, "-o", "out.cfl", "--resume", "--json").out)["status"]

    assert [status(), status()] == ["done", "up_to_date"]
    Path("out.hdr").unlink()
    assert status() == "done"
    Path("scan.hdr").write_text("48 41 1 4 1\n")
    assert status() == "done"
    assert "never overwritten" in refusal("scan.hdr", "-o", "scan.cfl")


def test_show_tells_what_reconstruct_would_see(cli):
    scan = ismrmrd(oversampled(SCAN))
    seen = json.loads(cli("show", scan, "--json").out)
    assert (seen["format"], seen["axes"], seen["coils"]) == ("ISMRMRD", "slice,coil,readout,phase", 4)
    assert seen["acceleration"] == pytest.approx(41 / 20)
    assert LINES[20 - seen["calibration_lines"] // 2 : 20 + seen["calibration_lines"] // 2].sum() >= 8
    np.save("coils.npy", SCAN[0])
    assert "4 coils" in cli("show", "coils.npy", "--axes", "coil,readout,phase").out
    assert [cli("show", "coils.npy").code, cli("show", scan, "-o", "out.png").code] == [2, 2]


def raw(name, content):
    Path(name).write_bytes(content)
    return name


def cut(name):
    return raw(name, Path(name).read_bytes()[:-999])


WRONG = {
    "ge_to_ismrmrd": lambda: raw("P01024.7", bytes(200)),
    "a DICOM file": lambda: raw("IM0001", bytes(128) + b"DICM"),
    "'Dimensions' in": lambda: cfl(SCAN, (48, 41, 1, 4)),
    "not a BART header": lambda: cfl(SCAN, ("many",)),
    "scan.hdr does not exist": lambda: raw("scan.cfl", bytes(8)),
    "--axes readout,phase,slice": lambda: cfl(np.tile(FULL[0, 0].T, (8, 1, 1)), (48, 41, 8)),
    "with --trajectory": lambda: cfl(np.tile(FULL[0, 0, :, 20], (9, 1)), (1, 48, 9)),
    "not a readable .npy": lambda: cut(WRITERS["npy"]()),
    "not a readable .npz": lambda: cut(WRITERS["npz"]()),
    "not a readable MATLAB": lambda: cut(saved(savemat, "scan.mat", {"raw": FULL})),
    "with --dataset": lambda: saved(np.savez, "scan.npz", first=SCAN, second=SCAN),
    "encodedSpace/matrixSize/x": lambda: hdf5(kspace=SCAN, ismrmrd_header=header((96, 41))),
    "reconSpace/matrixSize": lambda: hdf5(kspace=SCAN, ismrmrd_header=header((48, 41), (64, 40))),
    "kspace_encoding_step_1": lambda: hdf5(kspace=SCAN, ismrmrd_header=header((48, 41), lines=(5, 40))),
    "is not XML": lambda: hdf5(kspace=SCAN, ismrmrd_header="<open"),
}


@pytest.mark.parametrize("message", WRONG)
def test_wrong_files_are_named(refusal, message):
    assert message in refusal(WRONG[message]())
