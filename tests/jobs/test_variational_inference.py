"""`--inference variational` in `reconstruct` and `restore`."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import sparsecli
from sample_data.make_scan import beating_scan, full_scan, random_lines, root_sum_of_squares
from sparsecli.mri.fourier import to_image
from tests.raw_scans import golden_spokes, sample_at

TRUTH = data.camera()[90:170, 190:270] / 255


def test_a_scan_gets_its_noise_error_bars_and_a_falling_bound(cli, draft_plots):
    full = full_scan((72, 64), 6, noise=0.02)
    np.save("full.npy", full[None])
    flags = "reconstruct", "full.npy", "--undersample", 3
    assert cli(*flags, "-o", "map.h5").code == 0
    assert cli(*flags, "--inference", "variational", "-o", "vi.h5", "--plot", "vi.png").code == 0
    mode, result = sparsecli.load("map.h5"), sparsecli.load("vi.h5")
    assert not result.warnings
    assert result.axes["bound"] == ("slice", "outer_iteration")
    assert result["bound"][0, -1] < result["bound"][0, 0]
    assert result.metrics["noise"] == pytest.approx(0.02, rel=0.15)
    assert result.metrics["psnr"] > mode.metrics["psnr"] - 0.5
    assert 0.7 < result.metrics["coverage_90"] < 0.97
    assert "bound" not in mode


def test_frames_are_inferred_alone_and_an_empty_one_has_no_bound():
    full = beating_scan((48, 48), 4, 3)
    full[1] = 0
    with pytest.warns(UserWarning, match="Empty"):
        result = sparsecli.reconstruct(
            full, mask=random_lines(48, 2), axes="repetition,coil,readout,phase", inference="variational"
        )
    assert "solved alone" in result.report.assumed[-1]
    assert np.isnan(result["bound"][:, 0, 0]).tolist() == [False, True, False]


def test_a_radial_scan_is_inferred_too():
    full, spokes = full_scan((48, 48), 4), golden_spokes(32, 96)
    keywords = {"trajectory": spokes, "reference": root_sum_of_squares(full)[None]}
    samples = sample_at(to_image(full), spokes)[None]
    mode, mean = (sparsecli.reconstruct(samples, inference=way, **keywords) for way in ("map", "variational"))
    assert mean.metrics["psnr"] > mode.metrics["psnr"] - 0.5


@pytest.mark.parametrize("blur", [None, np.eye(5) / 5])
def test_a_picture_gets_its_noise_error_bars_and_a_falling_bound(cli, draft_plots, blur):
    given = TRUTH if blur is None else ndimage.convolve(TRUTH, blur)
    np.save("given.npy", given + np.random.default_rng(0).normal(0, 0.05, TRUTH.shape))
    np.save("truth.npy", TRUTH)
    np.save("blur.npy", np.eye(5))
    flags = (
        "restore",
        "given.npy",
        "--reference",
        "truth.npy",
        *(() if blur is None else ("--blur", "blur.npy")),
    )
    assert cli(*flags, "--prior", "student-t", "-o", "map.h5").code == 0
    assert cli(*flags, "--inference", "variational", "-o", "vi.h5", "--plot", "vi.png").code == 0
    mode, result = sparsecli.load("map.h5"), sparsecli.load("vi.h5")
    assert result["bound"][0, -1] < result["bound"][0, 0]
    assert result.metrics["noise"] == pytest.approx(0.05, rel=0.15)
    assert result.metrics["psnr"] > mode.metrics["psnr"] - 0.5
    assert 0.8 < result.metrics["coverage_90"] < 0.97


@pytest.mark.filterwarnings("ignore:The variational bound")
@pytest.mark.parametrize("flags", [{}, {"upscale": 2}, {"noise": 1.0}])
def test_a_blank_picture_stays_blank(flags):
    result = sparsecli.restore(np.full((24, 24), 7, "u1"), inference="variational", **flags)
    np.testing.assert_allclose(result["image"], 7, atol=1e-3)


@pytest.mark.parametrize(
    "command", ["reconstruct --wavelet db4", "reconstruct --weight-scale 2", "restore --prior dictionary"]
)
def test_what_has_no_bound_is_refused(cli, command):
    np.save("a.npy", TRUTH)
    done = cli(*command.split(), "a.npy", "--inference", "variational")
    assert done.code == 2
    assert "variational inference" in done.err
