"""Headers that are held against their data, and the geometry that they give."""

import shutil
import subprocess
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from scipy.io import savemat
from scipy.spatial.transform import Rotation

import sparsecli
from sample_data.make_scan import full_scan, root_sum_of_squares
from sparsecli.mri.fourier import to_image
from sparsecli.mri.sampling import thinned_lines
from tests.raw_scans import golden_spokes, header, readouts, write_ismrmrd

FULL = full_scan((48, 40), 4)
TRUTH = root_sum_of_squares(FULL)
XML = header((48, 40))
THINNED = FULL * thinned_lines(40, 2)


def with_system(xml, fields):
    return xml.replace(
        "<encoding>", f"<acquisitionSystemInformation>{fields}</acquisitionSystemInformation><encoding>"
    )


@pytest.fixture
def summarised(cli):
    """Runs `sparsecli reconstruct`, and gives its result and its messages."""

    def run(*arguments):
        finished = cli("reconstruct", *arguments, "-o", "result.h5")
        assert finished.code == 0, finished.err
        return sparsecli.load("result.h5"), " ".join(finished.err.split())

    return run


@pytest.mark.parametrize("scale", [0.01, 1, 10])
def test_a_noise_scan_on_another_scale_takes_the_level_of_the_data(summarised, scale):
    noise = np.random.default_rng(0).normal(size=(4, 2000, 2)) @ [1, 1j] * 0.01 * 0.5**0.5
    scan = write_ismrmrd("scan.mrd", XML, [{"data": scale * noise, "flag": 19}, *readouts(THINNED)])
    result, said = summarised(scan)
    assert 0.007 < result.metrics["noise"] < 0.02
    assert ("than the edge of k-space" in said) == (scale != 1)
    ignored, said = summarised(scan, "--noise-scan", "ignore")
    assert "whitened" not in said
    np.testing.assert_allclose(
        ignored["reconstruction"], sparsecli.reconstruct(THINNED[None])["reconstruction"], atol=1e-5
    )


@pytest.mark.parametrize("counter", [{"user": [0, 0, 1, 0, 0, 0, 0, 0]}, {"segment": 1}])
def test_a_free_counter_that_repeats_the_lines_gives_two_images(summarised, counter):
    result, said = summarised(write_ismrmrd("scan.mrd", XML, readouts(FULL) + readouts(2 * FULL, **counter)))
    np.testing.assert_allclose(result["reconstruction"][:, 0], [TRUTH, 2 * TRUTH], atol=1e-5)
    assert f"recur under {next(iter(counter))}" in said


def test_a_counter_that_only_splits_the_lines_gives_one(summarised):
    lines = [line | {"segment": n % 2, "user": [n] * 8} for n, line in enumerate(readouts(FULL) * 2)]
    result, said = summarised(write_ismrmrd("scan.mrd", XML, lines))
    np.testing.assert_allclose(result["reconstruction"], [TRUTH], atol=1e-5)
    assert "no counter to tell them apart" in said


LAST_SLICE = "<slice><maximum>0</maximum></slice></encodingLimits>"
MENDED = {
    "need a matrix of 40": (header((48, 36), lines=(20, 39)), readouts(FULL)),
    "as from the body coil": (
        with_system(XML, "<receiverChannels>4</receiverChannels>"),
        readouts(FULL) + readouts(FULL[:2], set=1),
    ),
    "receiverChannels is 8": (with_system(XML, "<receiverChannels>8</receiverChannels>"), readouts(FULL)),
    "slices go up to 1": (
        XML.replace("</encodingLimits>", LAST_SLICE),
        readouts(FULL) + readouts(FULL, slice=1),
    ),
    "centre is line 20": (header((48, 40), lines=(6, 39)), readouts(FULL)),
}


@pytest.mark.parametrize("note", MENDED)
def test_what_is_clear_is_mended_with_a_note(summarised, note):
    result, said = summarised(write_ismrmrd("scan.mrd", *MENDED[note]))
    np.testing.assert_allclose(result["reconstruction"][-1], TRUTH, atol=1e-5)
    assert note in said


def test_a_wrong_centre_line_under_partial_fourier_changes_nothing(reconstruct):
    lines = readouts(THINNED[..., 10:])
    right, wrong = (
        reconstruct(write_ismrmrd("scan.mrd", header((48, 40), lines=(n, 29)), lines)) for n in (10, 20)
    )
    np.testing.assert_array_equal(wrong["reconstruction"], right["reconstruction"])


def test_complex_images_in_a_struct_are_not_taken_for_kspace(summarised):
    savemat("scan.mat", {"data": {"images": to_image(FULL).transpose(1, 2, 0), "TE": [1, 2]}})
    result, said = summarised("scan.mat", "--axes", "readout,phase,coil")
    np.testing.assert_allclose(result["reconstruction"][0], TRUTH, atol=1e-5)
    assert "looks like complex images" in said
    assert (
        summarised("scan.mat", "--axes", "readout,phase,coil", "--domain", "kspace")[0][
            "reconstruction"
        ].max()
        > 2
    )


AXES = Rotation.from_euler("xyz", [20, -35, 50], degrees=True).as_matrix()
CENTRE, BLOB, BLOB_WIDTH = np.array([10.0, 20, 30]), np.array([24.0, -16]), 16
PLACED = {"position": CENTRE, "read_dir": AXES[0], "phase_dir": AXES[1], "slice_dir": AXES[2]}


def blob(frequencies):
    """The spectrum of a Gaussian, at [..., 2] cycles per millimetre."""
    spread = 2 * (np.pi * BLOB_WIDTH) ** 2 * np.square(frequencies).sum(axis=-1)
    return np.exp(-spread - 2j * np.pi * frequencies @ BLOB)[None] + 1e-9


def measured_blob(path):
    """Its centre in LPS millimetres, and its width along the image's axes."""
    file = nibabel.load(path)
    image = file.get_fdata()[..., 0]
    weights = np.square(image).ravel()
    voxels = np.column_stack([np.indices(image.shape).reshape(2, -1).T, np.zeros(image.size)])
    places = nibabel.affines.apply_affine(file.affine, voxels) * [-1, -1, 1]
    centre = np.average(places, 0, weights)
    return centre, np.sqrt(2 * np.average(((places - centre) @ AXES[:2].T) ** 2, 0, weights))


@pytest.mark.parametrize(
    ("encoded", "pixel", "image", "voxel"),
    [
        ((64, 64), 4, (32, 32), 8),
        ((64, 40), 8, (32, 31), 8),
        ((63, 41), 8, (32, 30), 8),
        ((64, 36), 8, (33, 37), 8),
        ((32, 32), 8, (50, 45), 4.9),
    ],
)
def test_a_cartesian_blob_has_its_true_place_and_size(reconstruct, encoded, pixel, image, voxel):
    axes = [(np.arange(n) - n // 2) / (n * pixel) for n in encoded]
    lines = readouts(blob(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)), **PLACED)
    xml = header(encoded, image, voxel=(voxel, voxel, 5), pixel=(pixel, pixel, 5))
    for vendor, sign in ("any", 1), ("SIEMENS", -1):
        reconstruct(
            write_ismrmrd("scan.mrd", with_system(xml, f"<systemVendor>{vendor}</systemVendor>"), lines),
            "-o",
            "out.nii",
        )
        centre, widths = measured_blob("out.nii")
        np.testing.assert_allclose(centre, CENTRE + sign * BLOB @ AXES[:2], atol=0.01)
        np.testing.assert_allclose(widths, BLOB_WIDTH, rtol=1e-3)


@pytest.mark.parametrize(
    ("side", "unit"),
    [(32, 8), (64, 8), (16, 8), (32, 1000), (64, 1000), (32, 1), (32, 256), (32, 2000 * np.pi)],
)
def test_a_radial_blob_has_its_true_place_and_size(reconstruct, side, unit):
    frequencies = golden_spokes(52, 64) / 8
    lines = [
        {"data": blob(k), "traj": unit * k, "kspace_encode_step_1": n, **PLACED}
        for n, k in enumerate(frequencies)
    ]
    xml = header(
        (32, 32), (side, side), voxel=(256 / side, 256 / side, 5), pixel=(8, 8, 5), trajectory="radial"
    )
    reconstruct(write_ismrmrd("scan.mrd", xml, lines), "-o", "out.nii")
    centre, widths = measured_blob("out.nii")
    np.testing.assert_allclose(centre, CENTRE + BLOB @ AXES[:2], atol=0.3)
    np.testing.assert_allclose(widths, BLOB_WIDTH, rtol=0.03)


def test_an_identifier_that_names_epi_is_refused(refusal):
    more = "<trajectoryDescription><identifier>ConventionalEPI</identifier></trajectoryDescription>"
    assert "an EPI scan" in refusal(write_ismrmrd("scan.mrd", header((48, 40), more=more), readouts(FULL)))


def oblique_series(sign, frames):
    lines = [
        line
        for frame in range(frames)
        for number, depth in enumerate([0, 2, 1])
        for line in readouts(
            (1 + depth + 3 * frame) * FULL,
            **PLACED | {"position": CENTRE + 6 * depth * AXES[2], "read_dir": sign * AXES[0]},
            slice=number,
            repetition=frame,
        )
    ]
    return write_ismrmrd("scan.mrd", header((48, 40), voxel=(1.5, 2, 4)), lines)


def test_dicom_is_derived_placed_and_repeatable(reconstruct):
    result = reconstruct(oblique_series(1, 2), "-o", "out.dcm")
    file, first = pydicom.dcmread("out.dcm"), Path("out.dcm").read_bytes()
    assert (file.ImageType[0], file.ContentQualification, file.PatientName) == ("DERIVED", "RESEARCH", "")
    slope = file.SharedFunctionalGroupsSequence[0].PixelValueTransformationSequence[0].RescaleSlope
    expected = result["reconstruction"][:, [0, 2, 1]].reshape(6, 48, 40).swapaxes(1, 2)
    np.testing.assert_allclose(file.pixel_array * float(slope), expected, atol=expected.max() / 65_535)
    corner = file.PerFrameFunctionalGroupsSequence[1].PlanePositionSequence[0].ImagePositionPatient
    np.testing.assert_allclose(np.array(corner, float), CENTRE + [-36, -40, 6] @ AXES, atol=1e-4)
    reconstruct("scan.mrd", "-o", "out.dcm")
    assert Path("out.dcm").read_bytes() == first


@pytest.mark.skipif(shutil.which("dcm2niix") is None, reason="needs dcm2niix: apt-get install dcm2niix")
@pytest.mark.parametrize(("sign", "frames"), [(1, 1), (-1, 1), (1, 2)])
def test_dcm2niix_gives_our_own_nifti(reconstruct, sign, frames):
    reconstruct(oblique_series(sign, frames), "-o", "dicom/out.dcm", "-o", "ours.nii")
    said = subprocess.check_output(["dcm2niix", "-f", "theirs", "-o", ".", "dicom"], text=True)
    if frames > 1 and "v1.0.2022" in said:
        pytest.skip("this dcm2niix reads the frames' indices only in the files of three makers")
    ours, theirs = (nibabel.as_closest_canonical(nibabel.load(f"{name}.nii")) for name in ("ours", "theirs"))
    np.testing.assert_allclose(theirs.affine, ours.affine, atol=1e-3)
    np.testing.assert_allclose(theirs.get_fdata(), ours.get_fdata(), atol=ours.get_fdata().max() / 65_000)


def test_a_named_array_is_picked_and_a_resumed_run_notices_another(cli):
    np.savez(
        "all.npz",
        scan=FULL[None],
        other=2 * FULL[None],
        half=thinned_lines(40, 2),
        quarter=thinned_lines(40, 4),
    )
    for name, acceleration in ("half", 2), ("quarter", 4):
        assert cli("reconstruct", "all.npz:scan", "--mask", f"all.npz:{name}", "--resume").code == 0
        assert sparsecli.load("all.reconstruct.h5").metrics["acceleration"] == acceleration
    assert "no dataset 'hlaf'" in cli("reconstruct", "all.npz:scan", "--mask", "all.npz:hlaf").err
