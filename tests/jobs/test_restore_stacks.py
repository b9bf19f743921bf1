"""Stacks go in and come out with their axes and sizes, and photographs with their EXIF."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
import xarray
from PIL import Image
from scipy import ndimage

import sparsecli

# Too little noise to change a rounded value, and the fastest prior.
AS_IT_IS = ("--noise", 0.001, "--prior", "laplace")


def ramps(*counts, kind="u2"):
    """Pages of 20 × 24 that can be told apart."""
    pages = 5 * np.arange(np.prod(counts)).reshape(*counts, 1, 1)
    return (pages + np.add.outer(np.arange(20), np.arange(24))).astype(kind)


def cells(shape):
    field = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=shape), 3)
    return ndimage.gaussian_filter(0.2 + 0.6 * (field > 0), 0.7)


def test_planes_together_beat_planes_one_by_one():
    truth = cells((10, 48, 48))
    given = truth + np.random.default_rng(0).normal(0, 0.15, truth.shape)
    result = sparsecli.restore(given, reference=truth, uncertainty=True)
    singly = np.array([sparsecli.restore(plane)["image"] for plane in given])
    assert result.axes["image"] == ("plane", "row", "column")
    assert result.metrics["psnr"] == pytest.approx(-10 * np.log10(np.mean((result["image"] - truth) ** 2)))
    assert result.metrics["psnr"] > -10 * np.log10(np.mean((singly - truth) ** 2)) + 1
    assert 0.84 < result.metrics["coverage_90"] < 0.96


def test_slabs_leave_no_seam_and_workers_change_no_bit(monkeypatch):
    truth = cells((12, 32, 32))
    given = truth + np.random.default_rng(0).normal(0, 0.1, truth.shape)
    monkeypatch.setattr("sparsecli.imaging.stacks.MAX_PLANES", 4)
    one, two = (sparsecli.restore(given, workers=workers)["image"] for workers in (1, 2))
    np.testing.assert_array_equal(one, two)
    assert np.std(one - truth, axis=(1, 2)).max() < 0.05


def test_an_imagej_hyperstack_keeps_its_axes_and_sizes(cli, draft_plots):
    sizes = {"spacing": 0.4, "unit": "um", "finterval": 2.5}
    tifffile.imwrite(
        "a.tif", ramps(2, 3, 2), imagej=True, resolution=(8, 4), metadata={"axes": "TZCYX", **sizes}
    )
    done = cli("restore", "a.tif", *AS_IT_IS, "-o", "b.tif", "-o", "b.h5", "-o", "b.npy", "--plot", "b.png")
    assert "2 time points × 3 planes × 2 channels" in done.err
    with tifffile.TiffFile("b.tif") as file:
        np.testing.assert_array_equal(file.asarray(), ramps(2, 3, 2), strict=True)
        assert (file.series[0].axes, file.pages[0].resolution) == ("TZCYX", (8, 4))
        assert sizes.items() <= file.imagej_metadata.items()
    np.testing.assert_allclose(np.load("b.npy"), ramps(2, 3, 2), atol=0.5)
    with xarray.open_dataset("b.h5", engine="h5netcdf") as result:
        assert result["image"].dims == ("time", "plane", "channel", "row", "column")
    assert cli("show", "b.h5", "-o", "c.png").code == 2


def test_an_ome_stack_keeps_its_channels_and_each_has_its_own_noise(cli):
    truth = 1000 * np.array([cells((5, 40, 40))] * 2)
    given = truth + np.random.default_rng(0).normal(size=truth.shape) * np.reshape([20, 80], (2, 1, 1, 1))
    sizes = {"PhysicalSizeX": 0.1, "PhysicalSizeY": 0.1, "PhysicalSizeZ": 300.0, "PhysicalSizeZUnit": "nm"}
    metadata = {"axes": "CZYX", "Channel": {"Name": ["DAPI", "GFP <α&β>"]}, **sizes}
    tifffile.imwrite("a.ome.tif", given.astype("f"), metadata=metadata, compression="zlib")
    assert cli("restore", "a.ome.tif", "-o", "b.tif", "-o", "b.h5").code == 0
    lines = sparsecli.load("b.h5").report.learned[1:]
    assert [line.split(":")[0] for line in lines] == ["DAPI", "GFP <α&β>"]
    np.testing.assert_allclose(
        [float(line.split("noise ")[1].split()[0].rstrip(":")) for line in lines], [20, 80], rtol=0.15
    )
    with tifffile.TiffFile("b.tif") as file:
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        assert file.series[0].axes == "CZYX"
        assert np.std(file.asarray() - truth) < np.std(given - truth) / 2
    assert sizes.items() <= pixels.items()
    assert [channel["Name"] for channel in pixels["Channel"]] == ["DAPI", "GFP <α&β>"]


def page_by_page(path, pages):
    with tifffile.TiffWriter(path) as file:
        for page in pages:
            file.write(page)


def by_pillow(path, pages):
    first, *rest = map(Image.fromarray, pages)
    first.save(path, save_all=True, append_images=rest, compression="tiff_lzw")


WRITERS = {
    "plain": tifffile.imwrite,
    "one page for all": lambda path, pages: tifffile.imwrite(path, pages, imagej=True, truncate=True),
    "big-endian": lambda path, pages: tifffile.imwrite(path, pages, byteorder=">", bigtiff=True),
    "tiled": lambda path, pages: tifffile.imwrite(path, pages, tile=(16, 16), compression="zstd"),
    "page by page": page_by_page,
    "Pillow": by_pillow,
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("colour", [False, True])
def test_every_way_to_save_pages_gives_them_back(cli, writer, colour):
    pages = np.moveaxis(ramps(5, 3, kind="u1"), 1, 3) if colour else ramps(5)
    WRITERS[writer]("a.tif", pages)
    assert cli("restore", "a.tif", *AS_IT_IS, "-o", "b.tif").code == 0
    np.testing.assert_array_equal(tifffile.imread("b.tif"), pages, strict=True)


def test_other_tasks_take_the_pages_one_by_one(cli, draft_plots):
    given = ramps(5, kind="f")
    given[2, 5, 5] = np.nan
    tifffile.imwrite("a.tif", given, imagej=True, resolution=(4, 4), metadata={"axes": "ZYX", "unit": "um"})
    assert "on its own" in cli("restore", "a.tif", "-o", "b.tif").err
    np.testing.assert_allclose(tifffile.imread("b.tif"), ramps(5), atol=0.5)
    assert (
        cli("restore", "a.tif", "--upscale", 2, "--prior", "laplace", "-o", "c.tif", "--plot", "c.png").code
        == 0
    )
    with tifffile.TiffFile("c.tif") as file:
        assert (file.series[0].shape, file.pages[0].resolution) == ((5, 40, 48), (8, 8))


@pytest.mark.parametrize("kind", ["?", "i8", "f2", ">u2"])
@pytest.mark.parametrize("planes", [1, 2])
def test_an_array_of_any_type_and_depth_is_a_stack(kind, planes):
    given = (ramps(planes) > 20).astype(kind)
    np.testing.assert_allclose(sparsecli.restore(given, noise=0.001)["image"], given, atol=0.01)


def test_one_ome_picture_stays_one(cli):
    tifffile.imwrite("a.tif", ramps(1)[0], ome=True, metadata={"PhysicalSizeX": 0.2, "PhysicalSizeY": 0.2})
    assert cli("restore", "a.tif", "--upscale", 2, "--prior", "laplace", "-o", "b.tif").code == 0
    pixels = tifffile.xml2dict(tifffile.tiffcomment("b.tif"))["OME"]["Image"]["Pixels"]
    assert (pixels["SizeX"], pixels["PhysicalSizeX"], pixels["PhysicalSizeXUnit"]) == (48, 0.1, "µm")


def two_positions(path):
    with tifffile.TiffWriter(path, ome=True) as file:
        for _ in range(2):
            file.write(ramps(5))


def with_description(old, new):
    def write(path):
        tifffile.imwrite(path, ramps(5), ome=True, metadata={"axes": "ZYX"})
        tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace(old, new))

    return write


def truncated(path):
    tifffile.imwrite(path, ramps(5), compression="zlib")
    Path(path).write_bytes(Path(path).read_bytes()[:-40])


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: page_by_page(path, [ramps(1)[0], ramps(1)[0].T]), "different sizes"),
        (two_positions, "2 series"),
        (with_description('SizeZ="5"', 'SizeZ="9"'), "lacks planes"),
        (with_description('SizeZ="5"', 'SizeZ="4000000000"'), "limit of 100,000"),
        (
            with_description('PlaneCount="5"/>', '><UUID FileName="b.tif">urn:uuid:1</UUID></TiffData>'),
            "other files",
        ),
        (lambda path: tifffile.imwrite(path, ramps(5), photometric="miniswhite"), "MINISWHITE"),
        (lambda path: tifffile.imwrite(path, ramps(5)[:, :8]), "16 or more"),
        (truncated, "truncated"),
    ],
)
def test_a_stack_that_cannot_be_read_whole_is_refused_with_its_cause(cli, write, cause):
    write("a.tif")
    done = cli("restore", "a.tif")
    assert done.code == 2
    assert cause in " ".join(done.err.split())


@pytest.mark.parametrize(
    "kind", [{"imagej": True, "metadata": {"unit": "um"}}, {"resolutionunit": "centimeter"}]
)
def test_one_picture_keeps_its_pixel_size(cli, kind):
    tifffile.imwrite("a.tif", ramps(1)[0], resolution=(300, 150), **kind)
    done = cli("restore", "a.tif", *AS_IT_IS, "-o", "b.tif", "-o", "b.png")
    assert ("PNG lacks the size of a pixel" in done.err) == ("imagej" in kind)
    with tifffile.TiffFile("b.tif") as file:
        assert file.pages[0].resolution == pytest.approx((300, 150))
        assert (file.imagej_metadata or {}).get("unit") == kind.get("metadata", {}).get("unit")


@pytest.mark.parametrize("source", ["a.jpg", "a.tif", "a.png"])
def test_a_photograph_keeps_its_exif_but_not_its_turn(cli, source):
    exif = Image.Exif()
    exif.update({271: "Maker", 274: 6, 34665: {34855: 3200, 36867: "2024:05:01 10:00:00"}, 34853: {1: "N"}})
    Image.fromarray(np.dstack(ramps(3, kind="u1"))).save(source, exif=exif.tobytes(), dpi=(300, 300))
    assert cli("restore", source, *AS_IT_IS, "-o", "b.jpg", "-o", "b.png", "-o", "b.tif").code == 0
    for name in "b.jpg", "b.png", "b.tif":
        with Image.open(name) as image:
            kept = image.getexif()
            assert (image.size, kept[271], kept.get(274, 1)) == ((20, 24), "Maker", 1)
            assert kept.get_ifd(34665) == {34855: 3200, 36867: "2024:05:01 10:00:00"}
            assert kept.get_ifd(34853) == {1: "N"}
            assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
