"""A restored stack as a TIFF of the kind that it came from, a page at a time."""

from pathlib import Path

import numpy as np

from sparsecli.core.result import Result
from sparsecli.formats.pictures.raster import in_type
from sparsecli.formats.pictures.spacing import tiff_keywords
from sparsecli.formats.pictures.stack import AXIS_NAMES

# Past this size a TIFF needs offsets of 64 bits. ImageJ has its own way.
_CLASSIC_BYTES = 2**32 - 2**25


def write_stack(result: Result, path: Path, dataset: str) -> None:
    """With the result's axes, pixel sizes and channel names."""
    import tifffile

    image, axes, kind = result[dataset], result.axes[dataset], result.metrics.get("tiff_metadata")
    dtype = np.dtype(str(result.metrics["pixel_type"]))
    codes = {name: code for code, name in AXIS_NAMES.items()}
    keywords = tiff_keywords(result.metrics, kind if set(axes) <= set(codes) else None)
    keywords["metadata"]["axes"] = "".join(codes.get(name, "Q") for name in axes)
    if "channel" in result and kind == "OME":
        keywords["metadata"]["Channel"] = {"Name": result["channel"][()].tolist()}
    if "channel" in axes and kind == "ImageJ":
        keywords["metadata"]["mode"] = "composite"
    tifffile.imwrite(
        path,
        (in_type(image[index], dtype.name) for index in np.ndindex(image.shape[: axes.index("row")])),
        shape=image.shape,
        dtype=dtype,
        photometric="rgb" if axes[-1] == "colour" else "minisblack",
        bigtiff=kind != "ImageJ" and image.size * dtype.itemsize > _CLASSIC_BYTES,
        **keywords,
    )
