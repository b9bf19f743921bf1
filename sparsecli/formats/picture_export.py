"""A picture as PNG, JPEG or TIFF, with a word on whatever the format cannot hold."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError
from sparsecli.core.pixels import black_and_white
from sparsecli.core.result import Result

JPEG_QUALITY = 95
_ICC_TAG = 34675


def exporters(dataset: str) -> dict[str, Callable[[Result, Path], list[str]]]:
    """For the dataset of this name, with the metric `pixel_type` and any `alpha` and `colour_profile`."""
    kinds = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF"}
    return {
        extension: functools.partial(_export, dataset=dataset, kind=kind) for extension, kind in kinds.items()
    }


def _export(result: Result, path: Path, *, dataset: str, kind: str) -> list[str]:
    shape = result[dataset].shape if dataset in result else ()
    if len(shape) not in (2, 3) or shape[2:] not in ((), (1,), (3,)) or result[dataset].dtype.kind == "c":
        raise InputError(f"This result is no grey or colour picture, so it has no {kind}. Use .npy or .h5.")
    pixels, source = np.atleast_3d(result[dataset][()]), str(result.metrics.get("pixel_type", "float32"))
    stored, warnings = _in_type_of(pixels, source, kind)
    if "alpha" in result and kind == "JPEG":
        warnings.append("JPEG has no alpha channel, so the transparency is left out.")
    elif "alpha" in result:
        opaque = np.iinfo(stored.dtype).max if stored.dtype.kind in "ui" else 1
        alpha = result["alpha"][()] * opaque
        stored = np.dstack([stored, (np.round(alpha) if opaque > 1 else alpha).astype(stored.dtype)])
    profile = result["colour_profile"][()].tobytes() if "colour_profile" in result else b""
    return warnings + _write(stored, path, kind, profile)


def _in_type_of(pixels: NDArray[Any], source: str, kind: str) -> tuple[NDArray[Any], list[str]]:
    held = source if kind == "TIFF" else "uint8" if kind == "JPEG" or source == "uint8" else "uint16"
    if held.startswith("float"):
        return pixels.astype(np.float32), []
    limits, warnings = np.iinfo(held), []
    if held != source:
        black, white = black_and_white(pixels, source)
        pixels = (pixels - black) / (white - black) * limits.max
        warnings.append(
            f"{kind} cannot hold {source}, so it has {black:g} to {white:g} in {limits.bits} bits."
        )
    return np.clip(np.round(pixels), limits.min, limits.max).astype(held), warnings


def _write(stored: NDArray[Any], path: Path, kind: str, profile: bytes) -> list[str]:
    import png
    import tifffile
    from PIL import Image

    height, width, channels = stored.shape
    grey, alpha = channels < 3, channels % 2 == 0
    samples = stored[..., 0] if channels == 1 else stored
    if kind == "TIFF":
        tifffile.imwrite(
            path,
            samples,
            photometric="minisblack" if grey else "rgb",
            extrasamples=["unassalpha"] if alpha else None,
            extratags=[(_ICC_TAG, 7, len(profile), profile, True)] if profile else None,
            compression="zlib",
            metadata=None,
        )
    elif stored.dtype == np.uint16 and channels > 1:
        with path.open("wb") as file:
            writer = png.Writer(width, height, greyscale=grey, alpha=alpha, bitdepth=16)
            writer.write_packed(file, (row.astype(">u2").tobytes() for row in stored))
        return ["The 16-bit PNG lacks the colour profile. A TIFF keeps it."] if profile else []
    else:
        Image.fromarray(samples).save(path, kind, icc_profile=profile, quality=JPEG_QUALITY, subsampling=0)
    return []
