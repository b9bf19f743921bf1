"""A picture as PNG, JPEG or TIFF, with a word on whatever the format cannot hold."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError, counted
from sparsecli.core.pixels import black_and_white, full_scale
from sparsecli.core.result import Result, Scalar
from sparsecli.formats.pictures.raster import in_type
from sparsecli.formats.pictures.spacing import as_dpi, tiff_keywords
from sparsecli.formats.pictures.stack_export import write_stack

JPEG_QUALITY = 95
# An array with a longer last axis is not taken for a picture.
MAX_BANDS = 16
_ICC_TAG, _MAX_JPEG_EXIF = 34675, 65_533


def picture_exporters(dataset: str) -> dict[str, Callable[[Result, Path], list[str]]]:
    """For the named dataset, with the metric `pixel_type` and any `alpha`, `colour_profile` and `exif`.

    The metric `colour_channels` says where the colours end and the data bands start. Those of
    `spacing.py` give the pixels' size.
    """
    kinds = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF"}
    return {
        extension: functools.partial(_export, dataset=dataset, kind=kind) for extension, kind in kinds.items()
    }


def _export(result: Result, path: Path, *, dataset: str, kind: str) -> list[str]:
    shape: tuple[int, ...] = result[dataset].shape if dataset in result else ()
    is_stack = result.command == "restore" and "row" in result.axes[dataset][1:]
    if is_stack and kind == "TIFF":
        write_stack(result, path, dataset)
        return []
    channels = shape[2] if len(shape) == 3 else 1
    stated = result.metrics.get("colour_channels")
    fits = stated or channels in (1, 3) or (kind == "TIFF" and channels <= MAX_BANDS)
    if len(shape) not in (2, 3) or is_stack or not fits or result[dataset].dtype.kind == "c":
        raise InputError(f"This result is no grey or colour picture, so it has no {kind}. Use .npy or .h5.")
    pixels, source = np.atleast_3d(result[dataset][()]), str(result.metrics.get("pixel_type", "float32"))
    colours = int(stated or (3 if channels == 3 else 1))
    bands = channels - colours
    stored, warnings = _in_type_of(pixels if kind == "TIFF" else pixels[..., :colours], source, kind)
    if bands and kind != "TIFF":
        warnings.append(
            f"{kind} holds only grey or RGB, so it lacks {counted(bands, 'data band')}. Use .tif."
        )
    if "alpha" in result and kind == "JPEG":
        warnings.append("JPEG has no alpha channel, so the transparency is left out.")
    elif "alpha" in result:
        opaque = full_scale(stored.dtype)
        alpha = result["alpha"][()].astype(float) * opaque
        stored = np.dstack([stored, (np.round(alpha) if opaque > 1 else alpha).astype(stored.dtype)])
    profile, exif = (
        result[name][()].tobytes() if name in result else b"" for name in ("colour_profile", "exif")
    )
    dpi, is_microscopy = as_dpi(result.metrics), "tiff_metadata" in result.metrics
    # Pillow has no mode for other types, and tifffile cannot write EXIF.
    suits_pillow = stored.dtype == np.uint8 or (stored.dtype == np.uint16 and stored.shape[2] == 1)
    if kind != "TIFF" and "pixel_width" in result.metrics and not dpi:
        warnings.append(f"{kind} lacks the size of a pixel. A TIFF keeps it.")
    if kind == "JPEG" and len(exif) > _MAX_JPEG_EXIF:
        exif = b""
        warnings.append("The EXIF is too long for a JPEG, and is left out.")
    if suits_pillow and (kind != "TIFF" or (exif and not bands and not is_microscopy)):
        _write_with_pillow(stored, path, kind, icc_profile=profile, exif=exif, dpi=dpi)
        return warnings
    if exif:
        warnings.append(f"A {kind} of this kind lacks the EXIF. A JPEG keeps it.")
    if kind == "TIFF":
        _write_tiff(stored, path, profile, colours, bands, result.metrics)
        return warnings
    import imagecodecs

    path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(stored)))
    return warnings + (["The 16-bit PNG lacks the colour profile. A TIFF keeps it."] if profile else [])


def _in_type_of(pixels: NDArray[Any], source: str, kind: str) -> tuple[NDArray[Any], list[str]]:
    held = source if kind == "TIFF" else "uint8" if kind == "JPEG" or source == "uint8" else "uint16"
    warnings = []
    if held != source:
        black, white = black_and_white(pixels, source)
        limits = np.iinfo(held)
        pixels = (pixels - black) / (white - black) * limits.max
        warnings.append(
            f"{kind} cannot hold {source}, so it has {black:g} to {white:g} in {limits.bits} bits."
        )
    return in_type(pixels, held), warnings


def _write_tiff(
    stored: NDArray[Any], path: Path, profile: bytes, colours: int, bands: int, metrics: dict[str, Scalar]
) -> None:
    import tifffile

    extras = ["unspecified"] * bands + ["unassalpha"] * (stored.shape[2] - colours - bands)
    kind = None if extras else metrics.get("tiff_metadata")
    keywords = tiff_keywords(metrics, kind)
    tifffile.imwrite(
        path,
        stored[..., 0] if stored.shape[2] == 1 else stored,
        photometric="rgb" if colours == 3 else "minisblack",
        planarconfig="contig" if stored.shape[2] > 1 else None,
        extrasamples=extras or None,
        extratags=[(_ICC_TAG, 7, len(profile), profile, True)] if profile else None,
        compression="zlib",
        shaped=False,
        **keywords,
    )


def _write_with_pillow(stored: NDArray[Any], path: Path, kind: str, **metadata: Any) -> None:
    from PIL import Image

    settings = {"quality": JPEG_QUALITY, "subsampling": 0} if kind == "JPEG" else {}
    image = Image.fromarray(stored[..., 0] if stored.shape[2] == 1 else stored)
    image.save(path, kind, **settings, **{key: value for key, value in metadata.items() if value})
