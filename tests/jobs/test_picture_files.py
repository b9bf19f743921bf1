"""What a file holds besides plain colours survives `restore` and `complete`."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
import xarray
from PIL import Image

import sparsecli

RAMP = np.add.outer(np.arange(20), np.arange(24))


def bands(count, kind="u2"):
    return np.dstack([RAMP + 50 * band for band in range(count)]).astype(kind)


@pytest.mark.parametrize("command", ["restore", "complete"])
@pytest.mark.parametrize(("model", "count"), [("minisblack", 2), ("rgb", 4)])
def test_data_bands_reach_the_result_and_the_tiff(cli, draft_plots, command, model, count):
    tifffile.imwrite("a.tif", bands(count), photometric=model, extrasamples=["unspecified"])
    flags = ["--noise", 0.01] if command == "restore" else []
    done = cli(command, "a.tif", "-o", "b.tif", "--plot", "b.png", *flags)
    assert done.code == 0
    assert "as data." in done.err
    with tifffile.TiffFile("b.tif") as file:
        np.testing.assert_array_equal(file.asarray(), bands(count), strict=True)
        assert not any(file.pages[0].extrasamples)


def test_a_png_gets_the_colours_and_a_warning_about_the_band(cli):
    tifffile.imwrite("a.tif", bands(4, "u1"), photometric="rgb", extrasamples=["unspecified"])
    assert "lacks 1 data band" in cli("restore", "a.tif", "--noise", 0.01, "-o", "b.png", "-o", "b.tif").err
    with Image.open("b.png") as image, tifffile.TiffFile("b.tif") as file:
        np.testing.assert_array_equal(image, bands(3, "u1"))
        assert file.pages[0].photometric == tifffile.PHOTOMETRIC.RGB


@pytest.mark.parametrize(("kind", "lowest"), [("i1", -100), ("i2", -4000), ("u4", 2**32 - 99)])
def test_no_data_is_filled_and_the_rest_keeps_its_type_and_value(cli, kind, lowest):
    truth = (RAMP + lowest).astype(kind)
    given = truth.copy()
    given[9, 9] = 77
    tifffile.imwrite("a.tif", given, byteorder=">", extratags=[(42113, "s", 0, "77")])
    assert "GDAL_NODATA" in cli("restore", "a.tif", "-o", "b.tif").err
    np.testing.assert_array_equal(tifffile.imread("b.tif"), truth, strict=True)


@pytest.mark.parametrize(("command", "dataset"), [("restore", "image"), ("complete", "completed")])
def test_packed_netcdf_is_filled_in_its_own_units(cli, command, dataset):
    kelvin = 280 + RAMP / 10
    packing = {"dtype": "i2", "scale_factor": 0.001, "add_offset": 280, "_FillValue": -32767}
    given = xarray.Dataset({"t2m": (("y", "x"), np.where(np.eye(20, 24), np.nan, kelvin))})
    given.to_netcdf("a.nc", engine="h5netcdf", encoding={"t2m": packing})
    assert cli(command, "a.nc", "-o", "b.h5").code == 0
    result = sparsecli.load("b.h5")
    np.testing.assert_allclose(result[dataset], kelvin, atol=0.3)
    assert "add_offset 280, 20 values missing" in result.report.assumed[0]


@pytest.mark.parametrize("command", ["restore", "complete"])
@pytest.mark.parametrize(
    ("name", "start", "cause"), [("a.heic", b"\0\0\0\x18ftypheic", "HEIC"), ("a.jpg", b"<html>", "not a PNG")]
)
def test_a_file_that_only_seems_a_readable_picture_gets_the_cause(cli, command, name, start, cause):
    Path(name).write_bytes(start + bytes(40))
    done = cli(command, name)
    assert done.code == 2
    assert cause in done.err
