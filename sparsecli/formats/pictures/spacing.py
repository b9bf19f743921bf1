"""The physical size of a picture's pixels, as TIFF, ImageJ and OME state it.

It passes through a result as metrics: each of `SIZES` with its `_unit`, and `tiff_metadata`.
"""

from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

from sparsecli.core.result import Scalar

Spacing = dict[str, Scalar]
SIZES = ("pixel_width", "pixel_height", "plane_spacing", "frame_interval")
_OME_NAMES = ("PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ", "TimeIncrement")
_IMAGEJ_UNITS = ("unit", "yunit", "zunit", "tunit")
_TIFF_UNITS = {2: "inch", 3: "cm"}
_PER_INCH, _MAX_DPI = {"inch": 1.0, "cm": 2.54}, 65_535
# A TIFF holds the inverse of a size as a fraction of 32-bit integers, also after enlarging.
_SIZE_RANGE = (1e-8, 1e8)


def ome_pixels(page: Any) -> Any:
    """The `Pixels` element of an OME-TIFF's first image, or None."""
    return ElementTree.fromstring(page.description).find(".//{*}Pixels") if page.is_ome else None


def tiff_spacing(file: Any, page: Any) -> Spacing:
    """What a TIFF states."""
    if (pixels := ome_pixels(file.pages.first)) is not None:
        units = [pixels.get(f"{name}Unit", "µm" if "Size" in name else "s") for name in _OME_NAMES]
        return _stated(list(map(pixels.get, _OME_NAMES)), units) | {"tiff_metadata": "OME"}
    sizes = [_inverse(page.tags.valueof(name)) for name in ("XResolution", "YResolution")]
    if (imagej := file.imagej_metadata) is not None:
        length = imagej.get("unit", "pixel")
        units = [imagej.get(key, "sec" if key == "tunit" else length) for key in _IMAGEJ_UNITS]
        sizes = [
            *(sizes if "unit" in imagej else (None, None)),
            imagej.get("spacing"),
            imagej.get("finterval"),
        ]
        return _stated(sizes, units) | {"tiff_metadata": "ImageJ"}
    unit = page.tags.valueof("ResolutionUnit", 2)
    return _stated(sizes, [_TIFF_UNITS[unit]] * 2) if isinstance(unit, int) and unit in _TIFF_UNITS else {}


def dpi_spacing(dpi: Any) -> Spacing:
    """From Pillow's dots per inch."""
    return _stated([_inverse((float(dots), 1)) for dots in dpi or ()], ["inch"] * 2)


def as_dpi(spacing: Mapping[str, Scalar]) -> tuple[float, ...] | None:
    """None where the sizes are not those of a print, or too small for a JPEG to state."""
    units = [str(spacing.get(f"{name}_unit")) for name in SIZES[:2]]
    if not set(units) <= set(_PER_INCH):
        return None
    dpi = tuple(_PER_INCH[unit] / float(spacing[name]) for name, unit in zip(SIZES, units, strict=False))
    return dpi if max(dpi) <= _MAX_DPI else None


def turned(spacing: Spacing) -> Spacing:
    """After a quarter turn."""
    swaps = {"width": "height", "height": "width"}
    return {
        "_".join(swaps.get(word, word) for word in key.split("_")): value for key, value in spacing.items()
    }


def finer(spacing: Spacing, factor: int) -> Spacing:
    """For a picture with `factor` times the rows and columns."""
    return spacing | {name: float(spacing[name]) / factor for name in SIZES[:2] if name in spacing}


def tiff_keywords(spacing: Mapping[str, Scalar], kind: Scalar | None) -> dict[str, Any]:
    """What makes tifffile write the sizes with this `kind` of metadata."""
    if kind == "OME":
        stated = [(name, key) for name, key in zip(SIZES, _OME_NAMES, strict=True) if name in spacing]
        metadata = {key: spacing[name] for name, key in stated}
        return {
            "ome": True,
            "metadata": metadata | {f"{key}Unit": spacing[f"{name}_unit"] for name, key in stated},
        }
    resolution = tuple(1 / float(spacing.get(name, 1)) for name in SIZES[:2])
    if kind != "ImageJ":
        unit = {name: code for code, name in _TIFF_UNITS.items()}.get(str(spacing.get("pixel_width_unit")))
        return {
            "ome": False,
            "resolution": resolution if unit else None,
            "resolutionunit": unit,
            "metadata": {},
        }
    values = [spacing.get(name) for name in (*SIZES[2:], *(f"{name}_unit" for name in SIZES))]
    metadata = {
        key: str(value).encode("ascii", "backslashreplace").decode().replace("\\x", "\\u00")
        for key, value in zip(("spacing", "finterval", *_IMAGEJ_UNITS), values, strict=True)
        if value is not None
    }
    return {"imagej": True, "resolution": resolution, "metadata": metadata}


def _inverse(fraction: Any) -> float | None:
    return (
        fraction[1] / fraction[0]
        if isinstance(fraction, tuple) and len(fraction) == 2 and fraction[0]
        else None
    )


def _stated(sizes: list[Any], units: list[Any]) -> Spacing:
    """A size that is no number, or out of range, is as good as absent."""
    spacing: Spacing = {}
    for name, size, unit in zip(SIZES, sizes, units, strict=False):
        try:
            number = float(size)
        except (TypeError, ValueError):
            continue
        if _SIZE_RANGE[0] < number < _SIZE_RANGE[1]:
            spacing |= {name: number, f"{name}_unit": str(unit)}
    return spacing
