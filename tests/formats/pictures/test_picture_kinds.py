"""Pictures of every kind come out as tifffile and Pillow give them, or are refused for the true cause."""

import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from sparsecli.core.errors import InputError
from sparsecli.formats.pictures.files import is_picture, read_picture

TYPES = ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"]


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def noise(random, shape, kind):
    if np.dtype(kind).kind == "f":
        return random.normal(size=shape).astype(kind)
    return random.integers(np.iinfo(kind).min, np.iinfo(kind).max, shape, kind, endpoint=True)


def upright_by_pillow(values, orientation):
    """Pillow turns a picture of positions, so that it serves for values of any type."""
    height, width = values.shape[:2]
    positions = Image.fromarray(np.arange(height * width, dtype="i4").reshape(height, width))
    positions.getexif()[274] = orientation
    return values.reshape(height * width, *values.shape[2:])[np.asarray(ImageOps.exif_transpose(positions))]


def with_alpha(picture):
    return np.dstack([picture.pixels] + ([] if picture.alpha is None else [picture.alpha]))


def written(path, samples, **options):
    tifffile.imwrite(path, samples, **options)
    return read_picture(path)


def test_a_random_tiff_has_the_values_that_tifffile_gives(tmp_path):
    for seed in range(300):
        random, path = np.random.default_rng(seed), tmp_path / f"{seed}.tif"
        kind, orientation = pick(random, *TYPES), int(random.integers(1, 9))
        model = pick(random, "minisblack", "rgb", "miniswhite" if kind[0] == "u" else "minisblack")
        colours, extras = 3 if model == "rgb" else 1, ["unspecified"] * random.integers(3)
        if random.random() < 0.4:
            extras.insert(random.integers(len(extras) + 1), "unassalpha")
        samples = noise(random, (*random.integers(5, 40, 2), colours + len(extras)), kind)
        layout = pick(random, "contig", "separate") if samples.shape[2] > 1 else None
        compression = pick(random, None, "zlib", "lzw", "packbits", "zstd", "lzma")
        picture = written(
            path,
            np.moveaxis(samples, 2, 0) if layout == "separate" else samples.squeeze(),
            photometric=model,
            extrasamples=extras or None,
            planarconfig=layout,
            compression=compression,
            predictor=compression in ("zlib", "lzw") and kind[1] != "8" and pick(random, False, True),
            byteorder=pick(random, "<", ">"),
            bigtiff=pick(random, False, True),
            extratags=[(274, "H", 1, orientation)],
            **pick(random, {}, {"tile": (16, 16)}, {"rowsperstrip": 3}),
        )
        stored = tifffile.imread(path)
        expected = np.atleast_3d(np.moveaxis(stored, 0, 2) if layout == "separate" else stored)
        expected = upright_by_pillow(expected, orientation)
        if model == "miniswhite":
            expected[..., 0] = ~expected[..., 0]
        if "unassalpha" in extras:
            place = colours + extras.index("unassalpha")
            expected = np.dstack([np.delete(expected, place, axis=2), expected[..., place]])
        np.testing.assert_array_equal(with_alpha(picture), expected, strict=True, err_msg=f"seed {seed}")
        assert (picture.alpha is not None, picture.colour_channels) == ("unassalpha" in extras, colours)


@pytest.mark.parametrize(
    ("extension", "modes"),
    [
        ("tif", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "LAB", "YCbCr", "I;16", "I", "F"]),
        ("png", ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"]),
        ("jpg", ["L", "RGB", "CMYK"]),
    ],
)
def test_a_random_picture_from_pillow_looks_as_in_pillow(tmp_path, extension, modes):
    for seed in range(15 * len(modes)):
        random, path = np.random.default_rng(seed), tmp_path / f"{seed}.{extension}"
        mode, size = modes[seed % len(modes)], random.integers(5, 40, 2).tolist()
        image, options = Image.frombytes(mode, size, random.bytes(4 * size[0] * size[1])), {}
        if mode == "P":
            image.putpalette(random.bytes(768))
        if extension == "tif":
            special = {"1": ["group3", "group4"], "L": ["jpeg"], "RGB": ["jpeg"]}.get(mode, [])
            options["compression"] = pick(random, "tiff_lzw", "tiff_adobe_deflate", "packbits", *special)
        elif extension == "png" and mode in ("L", "P", "RGB") and random.random() < 0.5:
            options["transparency"] = image.getpixel((0, 0))
        image.save(path, **options)
        with Image.open(path) as plain:
            shown = ("L" if mode in ("1", "L", "LA") else "RGB") + "A" * plain.has_transparency_data
            expected = np.atleast_3d(plain if mode[0] in "IF" else plain.convert(shown))
        exif = Image.Exif()
        exif[274] = orientation = int(random.integers(1, 9))
        image.save(path, exif=exif, **options)
        found, expected = with_alpha(read_picture(path)), upright_by_pillow(expected, orientation)
        # Two conversions of YCbCr may round differently.
        slack = 1 if mode == "YCbCr" else 0
        assert found.dtype == expected.dtype
        np.testing.assert_allclose(found, expected, rtol=0, atol=slack, err_msg=f"seed {seed}, {mode}")


def test_a_random_deep_png_keeps_every_bit(tmp_path):
    for seed in range(12):
        random = np.random.default_rng(seed)
        samples = noise(random, (*random.integers(5, 40, 2), pick(random, 1, 3, 4)), "u2")
        (tmp_path / "a.png").write_bytes(imagecodecs.spng_encode(samples.squeeze()))
        np.testing.assert_array_equal(with_alpha(read_picture(tmp_path / "a.png")), samples, strict=True)


@pytest.mark.parametrize(
    ("channels", "options"),
    [
        (4, {"photometric": "separated"}),
        (1, {"photometric": "miniswhite"}),
        (4, {"photometric": "rgb", "extrasamples": ["assocalpha"]}),
    ],
)
def test_deep_colours_look_as_their_8_bit_twins_do_in_pillow(tmp_path, channels, options):
    samples = noise(np.random.default_rng(0), (9, 7, channels), "u1")
    if "extrasamples" in options:
        samples[..., :3] = np.minimum(samples[..., :3], samples[..., 3:])
    shallow = written(tmp_path / "8.tif", samples.squeeze(), **options)
    deep = written(tmp_path / "16.tif", samples.squeeze() * np.uint16(257), **options)
    with Image.open(tmp_path / "8.tif") as image:
        expected = np.atleast_3d(image.convert("RGB") if image.mode == "CMYK" else image)
    np.testing.assert_allclose(with_alpha(shallow).astype(int), expected, atol=1)
    np.testing.assert_allclose(with_alpha(deep) / 257, expected, atol=1)
    assert deep.notes == shallow.notes != []


def test_the_transparent_value_of_a_deep_png_is_alpha(tmp_path):
    grey = np.arange(42, dtype="u2").reshape(6, 7) + 1000
    Image.fromarray(grey).save(tmp_path / "a.png", transparency=1003)
    picture = read_picture(tmp_path / "a.png")
    np.testing.assert_array_equal(picture.pixels, grey, strict=True)
    np.testing.assert_array_equal(picture.alpha, np.where(grey == 1003, 0, 65535))


@pytest.mark.parametrize("kind", ["u1", "u2"])
def test_a_palette_of_16_bit_colours_keeps_them(tmp_path, kind):
    random = np.random.default_rng(0)
    indices, palette = noise(random, (6, 7), kind), noise(random, (3, np.iinfo(kind).max + 1), "u2")
    picture = written(tmp_path / "a.tif", indices, photometric="palette", colormap=palette)
    np.testing.assert_array_equal(picture.pixels, np.dstack([c[indices] for c in palette]), strict=True)


def test_jpeg_in_a_tiff_is_turned_into_rgb_once(tmp_path):
    orange = np.tile(np.array([230, 120, 20], "u1"), (32, 32, 1))
    picture = written(tmp_path / "a.tif", orange, photometric="rgb", compression="jpeg")
    np.testing.assert_allclose(picture.pixels.astype(int), orange, atol=2)


def test_a_preview_is_passed_over_wherever_it_stands(tmp_path):
    full = noise(np.random.default_rng(0), (8, 8), "u1")
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(full[::2, ::2], subfiletype=1)
        file.write(full)
        file.write(full[::4, ::4], subfiletype=1)
    np.testing.assert_array_equal(read_picture(tmp_path / "a.tif").pixels, full)


@pytest.mark.parametrize(
    "options",
    [{}, {"imagej": True, "truncate": True}, {"truncate": True}, {"volumetric": True}, {"ome": True}],
)
def test_a_stack_is_refused(tmp_path, options):
    with pytest.raises(InputError, match="several pictures"):
        written(tmp_path / "a.tif", np.ones((5, 16, 16), "u2"), **options)


def test_an_animation_is_refused(tmp_path):
    first, second = (Image.new("L", (8, 8), grey) for grey in (0, 9))
    first.save(tmp_path / "a.png", save_all=True, append_images=[second])
    with pytest.raises(InputError, match="several pictures"):
        read_picture(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((8, 8, 3), {"photometric": "cielab"}, "CIELAB colours of uint16"),
        ((8, 8), {"photometric": "cfa"}, "colour model CFA"),
        ((8, 8), {"extratags": [(50706, "B", 4, (1, 4, 0, 0))]}, "raw file"),
    ],
)
def test_a_tiff_of_an_unsupported_kind_is_not_called_damaged(tmp_path, shape, options, cause):
    with pytest.raises(InputError, match=cause):
        written(tmp_path / "a.tif", np.ones(shape, "u2"), **options)


def test_an_unknown_compression_is_named(tmp_path):
    written(tmp_path / "a.tif", np.ones((8, 8), "u1"))
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        file.pages[0].tags["Compression"].overwrite(32809)
    with pytest.raises(InputError, match="compression THUNDERSCAN, which is not supported"):
        read_picture(tmp_path / "a.tif")


def test_a_jpeg_of_12_bits_is_not_called_damaged(tmp_path):
    (tmp_path / "a.jpg").write_bytes(imagecodecs.jpeg8_encode(np.ones((8, 8), "u2"), bitspersample=12))
    with pytest.raises(InputError, match=r"unsupported kind.*12-bit"):
        read_picture(tmp_path / "a.jpg")


def test_a_tiff_that_ends_inside_a_jpeg_strip_is_refused(tmp_path):
    path = tmp_path / "a.tif"
    written(path, noise(np.random.default_rng(0), (64, 64), "u1"), compression="jpeg")
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match="truncated"):
        read_picture(path)


@pytest.mark.parametrize("kind", ["HEIC", "AVIF", "WebP", "GIF", "BMP", "JPEG 2000"])
def test_another_format_is_named_whatever_the_extension(tmp_path, kind):
    content = io.BytesIO()
    if kind in ("HEIC", "AVIF"):
        content.write(b"\0\0\0\x18ftyp" + kind.lower().encode() + bytes(40))
    else:
        Image.new("RGB", (8, 8)).save(content, kind.replace(" ", ""))
    (tmp_path / "photo").write_bytes(content.getvalue())
    assert is_picture(tmp_path / "photo")
    with pytest.raises(InputError, match=f"in the {kind} format"):
        read_picture(tmp_path / "photo")


def test_a_table_that_starts_as_a_bitmap_does_is_no_picture(tmp_path):
    (tmp_path / "a.csv").write_text("BMI,age\n" + "21.5,40\n" * 30)
    assert not is_picture(tmp_path / "a.csv")
