import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from sparsecli.core.errors import InputError
from sparsecli.core.result import Report, Result
from sparsecli.formats.pictures.export import picture_exporters
from sparsecli.formats.pictures.files import read_picture


def samples(kind, *shape):
    unit = np.random.default_rng(0).random((6, 9, *shape))
    return (unit * (1 if kind == "float32" else np.iinfo(kind).max)).astype(kind)


def export(path, pixels, **others):
    datasets = {name: (values, ()) for name, values in {"image": pixels.astype(float), **others}.items()}
    result = Result.of("restore", datasets, Report(metrics={"pixel_type": pixels.dtype.name}), {})
    return picture_exporters("image")[path.suffix](result, path)


@pytest.mark.parametrize("alpha", [False, True])
@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize(
    ("name", "kind"),
    [("a.png", "uint8"), ("a.png", "uint16"), ("a.tif", "uint8"), ("a.tif", "uint16"), ("a.tif", "float32")],
)
def test_depth_and_alpha_survive_a_round_trip(tmp_path, name, kind, channels, alpha):
    pixels, opacity = samples(kind, *channels), np.eye(6, 9)
    assert export(tmp_path / name, pixels, **({"alpha": opacity} if alpha else {})) == []
    picture = read_picture(tmp_path / name)
    np.testing.assert_array_equal(picture.pixels, pixels, strict=True)
    assert np.array_equal(picture.alpha > 0, opacity) if alpha else picture.alpha is None


def test_deep_colour_from_other_writers_keeps_its_low_bits(tmp_path):
    pixels = samples("uint16", 3)
    (tmp_path / "a.png").write_bytes(imagecodecs.spng_encode(pixels))
    tifffile.imwrite(
        tmp_path / "a.tif",
        np.moveaxis(pixels, 2, 0),
        photometric="rgb",
        planarconfig="separate",
        byteorder=">",
    )
    for name in ("a.png", "a.tif"):
        np.testing.assert_array_equal(read_picture(tmp_path / name).pixels, pixels, strict=True)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_upright_as_pillow_turns_them(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(samples("uint8", 3)).save(tmp_path / name, exif=exif)
    with Image.open(tmp_path / name) as image:
        np.testing.assert_array_equal(read_picture(tmp_path / name).pixels, ImageOps.exif_transpose(image))


def test_what_a_format_cannot_hold_is_said(tmp_path):
    depth, alpha = export(tmp_path / "a.jpg", samples("uint16"), alpha=np.ones((6, 9)))
    assert "cannot hold uint16" in depth
    assert "no alpha" in alpha


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_a_truncated_picture_is_refused(tmp_path, name):
    path = tmp_path / name
    Image.fromarray(np.tile(samples("uint8", 3), (9, 9, 1))).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="truncated"):
        read_picture(path)


def test_a_tiff_whose_pages_form_a_ring_is_read_once(tmp_path):
    pixels, path = np.arange(256, dtype="u2").reshape(16, 16), tmp_path / "ring.tif"
    tifffile.imwrite(path, pixels, byteorder="<")
    content = bytearray(path.read_bytes())
    first = int.from_bytes(content[4:8], "little")
    link = first + 2 + 12 * content[first]
    content[link : link + 4] = content[4:8]
    path.write_bytes(content)
    np.testing.assert_array_equal(read_picture(path).pixels, pixels)
