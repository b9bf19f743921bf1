"""PNG, JPEG and TIFF files, read at their own depth."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError
from sparsecli.formats.faults import parsing
from sparsecli.formats.foreign import foreign_picture
from sparsecli.formats.pictures.raster import Picture, require_size, several_pictures, upright

__all__ = ["PICTURE_ENDINGS", "Picture", "is_picture", "read_picture"]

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


def read_picture(path: Path) -> Picture:
    """The file's one picture. Its first bytes tell its format."""
    start = _start_of(path)
    if kind := foreign_picture(start):
        raise InputError(f"{path} is in the {kind} format, which is not read. Convert it to PNG or TIFF.")
    # The decoders complain about metadata that is not used.
    for library in ("tifffile", "imagecodecs"):
        logging.getLogger(library).disabled = True
    with warnings.catch_warnings(action="ignore"):
        if start.startswith(_PNG):
            return _read_png(path)
        if start.startswith(_JPEG):
            return _read_jpeg(path)
        if start.startswith(_TIFF):
            from sparsecli.formats.pictures.tiff import read_tiff

            return read_tiff(path)
    raise InputError(f"{path} is {'not a PNG, a JPEG or a TIFF' if start else 'empty'}.")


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
        orientation, profile = image.getexif().get(_ORIENTATION), image.info.get("icc_profile") or b""
        samples: NDArray[Any] = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
    colours = 1 if samples.shape[2] < 3 else 3
    alpha = samples[..., colours] if samples.shape[2] > colours else None
    return upright(Picture(samples[..., :colours], "PNG", alpha, profile, [], colours), orientation)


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
            orientation, profile = image.getexif().get(_ORIENTATION), image.info.get("icc_profile") or b""
            pixels = np.asarray(image.convert("L" if image.mode == "L" else "RGB"))
    notes = []
    if image.mode == "CMYK":
        notes, profile = ["CMYK colours were turned into RGB."], b""
    if image.format == "MPO":  # Cameras append previews, depth maps and second views.
        notes.append("Skipped the pictures that are appended to the JPEG's main picture.")
    return upright(Picture(pixels, "JPEG", None, profile, notes, 1 if pixels.ndim == 2 else 3), orientation)
