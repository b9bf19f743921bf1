"""Siemens raw files: written here with known content, and by a scanner."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from sample_data.make_scan import full_scan, root_sum_of_squares
from sparsecli.core.errors import InputError
from sparsecli.formats.scans.opening import open_scan
from sparsecli.mri.fourier import to_image, to_kspace
from tests.twix import PATIENT, lines_of, protocol, write_twix

IMAGES = to_image(full_scan((32, 32), 4))
TRUTH = np.linalg.norm(IMAGES, axis=0)
FULL = to_kspace(np.pad(IMAGES, [(0, 0), (16, 16), (0, 0)]))
PROTOCOL = protocol(32, 32, (256, 256, 5))


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=(*shape, 2)) @ [0.5**0.5, 0.5**0.5 * 1j]


@pytest.mark.parametrize("is_vb", [False, True])
def test_every_loop_counter_gives_its_axis(reconstruct, is_vb):
    counters = "Rep", "Eco", "Phs", "Set", "Sli"
    lines = [
        line
        for number, place in enumerate(np.ndindex(2, 2, 2, 2, 2), 1)
        for average, offset in enumerate([0.2, -0.2])
        for line in lines_of(number * FULL + offset, Ave=average, **dict(zip(counters, place, strict=True)))
    ]
    lines += [{"data": 99 * FULL[..., 0], "flags": [flag]} for flag in ("RTFEEDBACK", "PHASESTABSCAN")]
    result = reconstruct(write_twix("meas.dat", (PROTOCOL, lines), is_vb=is_vb))
    assert result.axes["reconstruction"][:5] == (
        "repetition",
        "contrast",
        "cardiac_phase",
        "acquisition_set",
        "slice",
    )
    expected = np.arange(1, 33).reshape(2, 2, 2, 2, 2, 1, 1) * TRUTH
    np.testing.assert_allclose(result["reconstruction"], expected, atol=1e-4)


def test_a_bipolar_echo_under_a_free_counter(reconstruct):
    second = [line | {"data": 2 * line["data"][:, ::-1]} for line in lines_of(FULL, Idb=1, flags=["REFLECT"])]
    result = reconstruct(write_twix("meas.dat", (PROTOCOL, lines_of(FULL) + second)))
    np.testing.assert_allclose(result["reconstruction"][:, 0], [TRUTH, 2 * TRUTH], atol=1e-5)


def test_a_separate_reference_scan_and_an_adjustments_noise(reconstruct, refusal):
    adjustment = [
        {"data": 0.01 * (2 * 0.793) ** 0.5 * noise((4, 512), n), "flags": ["NOISEADJSCAN"]} for n in range(8)
    ]
    body_coil = [{"data": noise((2, 512)), "flags": ["NOISEADJSCAN"]}]
    lines = lines_of(5j * FULL[:, 16:48, 8:24], flags=["PATREFSCAN"]) + lines_of(
        FULL * (np.arange(32) % 2 == 0)
    )
    scan = PROTOCOL | {"sPat.ucRefScanMode": "0x4"}, lines
    result = reconstruct(
        write_twix("meas.dat", (PROTOCOL, adjustment + body_coil + lines_of(3 * FULL)), scan)
    )
    assert result.metrics["acceleration"] == 2
    assert result.metrics["noise"] == pytest.approx(0.01, rel=0.03)
    assert np.linalg.norm(result["reconstruction"] - TRUTH) < 0.06 * np.linalg.norm(TRUTH)
    np.testing.assert_allclose(
        reconstruct("meas.dat", "--dataset", 1)["reconstruction"][0], 3 * TRUTH, atol=1e-5
    )
    assert "measurements 1 to 2" in refusal("meas.dat", "--dataset", 3)


def test_an_oversampled_slab_puts_a_point_where_the_scanner_saw_it(reconstruct):
    # The axes are the quaternion's columns [phase, read, slice], and the signal is Σ exp(+2πi·k·x).
    read, phase, normal = np.array([[-1, 0, 0], [0, 1, 0], [0, 0, 1]])
    centre, point = np.array([10, -20, 30]), np.array([26, -44, 36])
    fields, matrix = np.array([512, 256 * 1.5, 24 * 1.5]), (64, 24, 12)
    waves = [
        np.exp(2j * np.pi * (np.arange(n) - n // 2) / field * (axis @ (point - centre)))
        * np.hanning(n + 1)[:-1]
        for n, field, axis in zip(matrix, fields, (read, phase, normal), strict=True)
    ]
    kspace = np.einsum("r,p,s->srp", *waves)[:, None] + 1e-9
    lines = [line for n in range(12) for line in lines_of(kspace[n], Par=n, CenterPar=6, position=centre)]
    more = {
        "lPartitions": 12,
        "lImagesPerSlab": 8,
        "dPhaseOversamplingForDialog": 0.5,
        "dSliceOversamplingForDialog": 0.5,
    }
    entries = protocol(32, 24, (256, 256, 24)) | {f"sKSpace.{name}": value for name, value in more.items()}
    result = reconstruct(write_twix("meas.dat", (entries, lines)))
    image = result["reconstruction"]
    assert image.shape == (8, 32, 32)
    index, *pixel = np.unravel_index(image.argmax(), image.shape)
    steps = result["direction"][:2] * result["voxel_size"][:2, None]
    np.testing.assert_allclose(result["position"][index] + (np.array(pixel) - 16) @ steps, point, atol=1e-3)


@pytest.mark.parametrize("loops", ["phase=64,contrast=3", "contrast=3,phase=64"])
def test_a_running_counter_gets_loops_that_work(reconstruct, refusal, loops):
    echoes = np.multiply.outer([1, 0.8, 0.6], full_scan((64, 64), 1))
    readouts = echoes.transpose((3, 0, 1, 2) if loops.startswith("phase") else (0, 3, 1, 2)).reshape(
        -1, 1, 64
    )
    lines = [{"data": values, "Lin": n} for n, values in enumerate(readouts)]
    write_twix("meas.dat", (PROTOCOL | {"tSequenceFileName": '"%CustomerSeq%\\pulseq"'}, lines))
    assert f"--loops {loops}." in refusal("meas.dat")
    assert "has 192" in refusal("meas.dat", "--loops", "phase=64,contrast=2")
    result = reconstruct("meas.dat", "--loops", loops)
    np.testing.assert_allclose(
        result["reconstruction"][:, 0], list(map(root_sum_of_squares, echoes)), atol=1e-5
    )
    assert "voxel_size" not in result


def test_no_output_names_the_patient(reconstruct):
    reconstruct(write_twix("meas.dat", (PROTOCOL, lines_of(FULL))), "-o", "out.dcm", "-o", "out.nii")
    assert PATIENT.encode() in Path("meas.dat").read_bytes()
    assert not any(
        PATIENT[:8].encode() in Path(name).read_bytes() for name in ("out.dcm", "out.nii", "result.h5")
    )


@pytest.mark.parametrize("is_vb", [False, True])
def test_a_file_that_is_cut_anywhere_is_refused(refusal, is_vb):
    whole = Path(write_twix("meas.dat", (PROTOCOL, lines_of(FULL)), is_vb=is_vb)).read_bytes()
    for size in np.linspace(0, len(whole) - 400, 60, dtype=int):
        Path("cut.dat").write_bytes(whole[:size])
        with pytest.raises(InputError, match="truncated or damaged"), open_scan(Path("cut.dat")):
            pass
    assert "truncated or damaged" in refusal("cut.dat")


@pytest.mark.parametrize("is_vb", [False, True])
def test_overwritten_headers_are_refused(tmp_path, is_vb):
    path, generator = tmp_path / "meas.dat", np.random.default_rng(0)
    whole = Path(write_twix(path, (PROTOCOL, lines_of(FULL)), is_vb=is_vb)).read_bytes()
    for start in [0, *generator.integers(len(whole) - 60_000, len(whole) - 4000, 20)]:
        for junk in bytes(3000), generator.bytes(3000):
            path.write_bytes(whole[:start] + junk + whole[start + 3000 :])
            with pytest.raises(InputError, match="truncated or damaged"), open_scan(path):
                pass


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"sSliceAcceleration.lMultiBandFactor": 2}, "several slices at once"),
        ({"sKSpace.ucTrajectory": 2}, "--spoke-angle"),
        ({"sKSpace.lBaseResolution": "many"}, "no matrix"),
    ],
)
def test_what_cannot_be_reconstructed_is_named(refusal, entry, message):
    assert message in refusal(write_twix("meas.dat", (PROTOCOL | entry, lines_of(FULL))))


def test_reading_holds_one_image_at_a_time(tmp_path):
    lines = [{"data": np.ones((8, 512)), "Lin": y, "Sli": z, "CenterLin": 8} for y, z in np.ndindex(16, 100)]
    path = write_twix(tmp_path / "meas.dat", (protocol(256, 16, (256, 16, 4)), lines))
    with open_scan(path):
        tracemalloc.start()  # After the imports.
    with open_scan(path) as scan:
        assert all(scan.read(index).kspace.all() for index in range(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 10


@pytest.mark.real_data
def test_a_scanners_file_matches_twixtools_and_its_air_bubble_is_on_top(reconstruct, shared_data):
    import twixtools

    path = shared_data / "mri/raw/gre.dat"
    array = twixtools.map_twix(twixtools.read_twix(str(path), verbose=False)[-1], verbose=False)["image"]
    theirs = root_sum_of_squares(np.moveaxis(array[:].squeeze(), 0, -1))[80:240]
    result = reconstruct(path)
    image = result["reconstruction"][0]
    assert np.linalg.norm(image - theirs) < 1e-3 * np.linalg.norm(theirs)
    # The phantom lay as a supine patient does, so its flat surface faces anterior, which is −y.
    filled = np.flatnonzero(image[86:94].mean(axis=0) > 0.3 * image.max())
    assert (160 - filled.max() > filled.min() + 3) == (result["direction"][1, 1] < 0)
