"""PNG, JPEG and TIFF files, read and written at their own depth."""

import contextlib
import itertools
import logging
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError
from sparsecli.formats.faults import parsing
from sparsecli.formats.machine import require_memory

MOST_PIXELS = 64_000_000
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_ORIENTATION = 274
_PNG_DEPTH_BYTE = 24
# No more pages are looked at, since those of a damaged TIFF can form a ring.
_MOST_PREVIEWS = 32


@dataclass(frozen=True, eq=False)
class Picture:
    """Upright `pixels` [row, column] or [row, column, channel], in the file's own type."""

    pixels: NDArray[Any]
    format: str
    alpha: NDArray[Any] | None = None
    profile: bytes = b""
    """The ICC colour profile."""
    notes: list[str] = field(default_factory=list)


def is_picture(path: Path) -> bool:
    """Whether the file starts as a PNG, a JPEG or a TIFF does."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4).startswith(_SIGNATURES)


def read_picture(path: Path) -> Picture:
    """Pillow cuts colour down to 8 bits, so deeper colour goes through the readers that keep it."""
    import tifffile

    with _decoding(path):
        with path.open("rb") as file:
            start = file.read(_PNG_DEPTH_BYTE + 1)
        if start.startswith((b"II", b"MM")):
            with tifffile.TiffFile(path) as tiff:
                page: Any = tiff.pages[0]
                others: Any = itertools.islice(tiff.pages, 1, _MOST_PREVIEWS)
                if any(other.offset != page.offset and not other.is_reduced for other in others):
                    raise InputError(f"{path} holds several pictures. Save each in a file of its own.")
                _require_size(path, page.imagelength, page.imagewidth)
                if page.bitspersample > 32 or (page.bitspersample > 8 and page.samplesperpixel > 1):
                    samples = np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
                    profile = page.tags.valueof("InterColorProfile", b"")
                    return _picture(samples, "TIFF", page.tags.valueof(_ORIENTATION, 1), profile, [])
        return _with_pillow(path, deep=start.startswith(b"\x89PNG") and start[_PNG_DEPTH_BYTE:] == b"\x10")


def _with_pillow(path: Path, *, deep: bool) -> Picture:
    import png
    from PIL import Image

    with Image.open(path) as image:
        _require_size(path, image.height, image.width)
        kind, notes = "JPEG" if image.format == "MPO" else str(image.format), []
        image.load()  # This turns a TIFF upright, and removes its tag.
        turn, profile = image.getexif().get(_ORIENTATION, 1), image.info.get("icc_profile") or b""
        if deep and image.mode.startswith("RGB"):
            width, height, rows, _ = png.Reader(bytes=path.read_bytes()).read()
            samples = np.array(list(rows), np.uint16).reshape(height, width, -1)
        elif image.mode.startswith(("I", "F")):
            samples = np.asarray(image, np.uint16 if deep else None)
        else:
            if image.mode == "CMYK":
                notes, profile = ["CMYK colours turned into RGB"], b""
            mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
            samples = np.asarray(image.convert(mode + "A" * image.has_transparency_data))
    return _picture(samples, kind, turn, profile, notes)


def _picture(samples: NDArray[Any], kind: str, turn: int, profile: bytes, notes: list[str]) -> Picture:
    if turn in range(2, 9):
        samples = samples.swapaxes(0, 1) if turn > 4 else samples
        samples = samples[:: -1 if turn in (3, 4, 7, 8) else 1, :: -1 if turn in (2, 3, 6, 7) else 1]
        notes = [*notes, "turned upright, as its orientation tag says"]
    samples = samples.astype(samples.dtype.newbyteorder("="))
    if samples.ndim == 3 and samples.shape[2] in (2, 4):
        colours = samples[..., 0] if samples.shape[2] == 2 else samples[..., :3]
        return Picture(colours, kind, samples[..., -1], profile, notes)
    return Picture(samples, kind, None, profile, notes)


def _require_size(path: Path, height: int, width: int) -> None:
    if height * width > MOST_PIXELS:
        raise InputError(f"{path} has {height:,}×{width:,} pixels, and the limit is {MOST_PIXELS:,}.")
    require_memory(32 * height * width, str(path))


@contextlib.contextmanager
def _decoding(path: Path) -> Iterator[None]:
    from PIL import Image

    logging.getLogger("tifffile").disabled = True
    with parsing(path, "picture"), warnings.catch_warnings(action="ignore"):
        try:
            yield
        except Image.DecompressionBombError as error:
            raise InputError(f"{path} has more than {MOST_PIXELS:,} pixels, which is the limit.") from error
