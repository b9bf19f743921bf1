"""PNG, JPEG and TIFF files, read at their own depth."""

import contextlib
import logging
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError
from sparsecli.formats.faults import parsing
from sparsecli.formats.foreign import foreign_picture
from sparsecli.formats.pictures.raster import Picture, require_size, several_pictures, upright
from sparsecli.formats.pictures.spacing import dpi_spacing

__all__ = ["PICTURE_ENDINGS", "Picture", "is_picture", "is_tiff_stack", "read_picture"]

_PNG, _JPEG, _TIFF = b"\x89PNG", b"\xff\xd8\xff", (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PICTURE_ENDINGS = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
_SIGNATURE_BYTES = 512
_ORIENTATION = 274


def is_picture(path: Path) -> bool:
    """Whether its name or its first bytes say so, even for a picture of a kind that is not read."""
    if not path.is_file():
        return False
    start = _start_of(path)
    has_signature = start.startswith((_PNG, _JPEG, *_TIFF)) or foreign_picture(start) is not None
    return has_signature or path.suffix.lower() in PICTURE_ENDINGS


def is_tiff_stack(path: Path) -> bool:
    """Whether it is a TIFF of several pictures."""
    if not _start_of(path).startswith(_TIFF):
        return False
    from sparsecli.formats.pictures.tiff import holds_stack

    with quiet_decoders():
        return holds_stack(path)


def read_picture(path: Path) -> Picture:
    """The file's one picture. Its first bytes tell its format."""
    start = _start_of(path)
    if kind := foreign_picture(start):
        raise InputError(f"{path} is in the {kind} format, which is not read. Convert it to PNG or TIFF.")
    with quiet_decoders():
        if start.startswith(_PNG):
            return _read_png(path)
        if start.startswith(_JPEG):
            return _read_jpeg(path)
        if start.startswith(_TIFF):
            from sparsecli.formats.pictures.tiff import read_tiff

            return read_tiff(path)
    raise InputError(f"{path} is {'not a PNG, a JPEG or a TIFF' if start else 'empty'}.")


@contextlib.contextmanager
def quiet_decoders() -> Iterator[None]:
    """The decoders complain about metadata that is not used."""
    for library in ("tifffile", "imagecodecs"):
        logging.getLogger(library).disabled = True
    with warnings.catch_warnings(action="ignore"):
        yield


def _with_metadata(picture: Picture, image: Any) -> Picture:
    """Upright, and with what Pillow read of an open PNG or JPEG."""
    from sparsecli.formats.pictures.exif import kept_exif

    exif, notes = kept_exif(image.getexif())
    profile = b"" if image.mode == "CMYK" else image.info.get("icc_profile") or b""
    spacing = dpi_spacing(image.info.get("dpi"))
    picture = replace(picture, profile=profile, exif=exif, spacing=spacing, notes=picture.notes + notes)
    return upright(picture, image.getexif().get(_ORIENTATION))


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_SIGNATURE_BYTES)


def _read_png(path: Path) -> Picture:
    """Pillow reads the metadata. It would cut colours to 8 bits, so libpng decodes the pixels."""
    import imagecodecs
    from PIL.PngImagePlugin import PngImageFile

    with parsing(path, "picture"), PngImageFile(path) as image:
        require_size(path, image.height, image.width, len(image.getbands()))
        if image.n_frames > 1:
            raise several_pictures(path)
        samples: NDArray[Any] = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
        colours = 1 if samples.shape[2] < 3 else 3
        alpha = samples[..., colours] if samples.shape[2] > colours else None
        return _with_metadata(Picture(samples[..., :colours], "PNG", alpha, colour_channels=colours), image)


def _read_jpeg(path: Path) -> Picture:
    from PIL.JpegImagePlugin import jpeg_factory

    with parsing(path, "picture"):
        try:
            image = jpeg_factory(str(path))  # type: ignore[arg-type]
        except SyntaxError as error:
            if "cannot handle" not in str(error):
                raise
            raise InputError(
                f"{path} is a JPEG of an unsupported kind ({error}). Convert it to TIFF."
            ) from error
        with image:
            require_size(path, image.height, image.width, len(image.getbands()))
            pixels = np.asarray(image.convert("L" if image.mode == "L" else "RGB"))
            notes = ["CMYK colours were turned into RGB."] if image.mode == "CMYK" else []
            if image.format == "MPO":  # Cameras append previews, depth maps and second views.
                notes.append("Skipped the pictures that are appended to the JPEG's main picture.")
            colours = 1 if pixels.ndim == 2 else 3
            return _with_metadata(Picture(pixels, "JPEG", notes=notes, colour_channels=colours), image)
