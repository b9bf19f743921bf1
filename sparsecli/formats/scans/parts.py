"""The arrays that may come with k-space: a mask, reference images and coil maps."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError
from sparsecli.formats.arrays import bart
from sparsecli.formats.arrays.files import ArrayFile
from sparsecli.formats.scans.scan import KSPACE_AXES, MAP_AXES, Scan
from sparsecli.formats.scans.stacks import SERIES_AXES, Stack

IMAGE_NAMES = ("reconstruction_rss", "reconstruction_esc", "reconstruction")
MAX_MAP_SETS = 4
_VOLUME_AXES = (*KSPACE_AXES, "partition")


@dataclass(frozen=True)
class NamedArray:
    """An array, perhaps still on disk, and what messages call it."""

    array: Any
    name: str
    bart_dimensions: tuple[int, ...] = ()

    @classmethod
    def of(cls, file: ArrayFile, key: str) -> Self:
        """One of a file's arrays."""
        return cls(file.arrays[key], file.label(key), file.bart_dimensions)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape or ())


def image_names(scan: Scan) -> tuple[str, ...]:
    """Where a scan's reference images are looked for. fastMRI scores one coil on its own target."""
    return ("reconstruction_esc", *IMAGE_NAMES) if scan.coils == 1 else IMAGE_NAMES


def mask_stack(mask: NamedArray, scan: Scan) -> Stack:
    """A mask of lines, or of a plane: for all, or for each frame or slice. Axes keep k-space's order."""
    if mask.array.dtype.kind not in ("buifc" if mask.bart_dimensions else "buif"):
        raise InputError(
            f"{mask.name} holds {mask.array.dtype}. A mask holds true or 1 where measured, else 0."
        )
    lengths = {"slice": 1} | dict.fromkeys(SERIES_AXES, 1) | scan.lengths
    stored_axes = scan.stored_axes or tuple(scan.lengths)
    encoded = ("phase", "partition") if scan.is_volume else ("readout", "phase")
    plane = tuple(axis for axis in stored_axes if axis in encoded)
    spatial = tuple(axis for axis in stored_axes if axis in _VOLUME_AXES[2:])
    volume = tuple(axis for axis in stored_axes if axis != "coil")
    series = tuple(axis for axis in stored_axes if axis in SERIES_AXES)
    frames = tuple(axis for axis in series if axis != "slice")
    by_frame = (*frames, "phase"), (*frames, *plane), (*series, "phase")
    counts = scan.counts, scan.counts | {"slice": 1}, {"slice": lengths["slice"]}
    # In MATLAB a vector of lines is a matrix: [phase, coil].
    for axes in ("phase",), ("readout",), plane, spatial, volume, stored_axes, ("phase", "coil"), *by_frame:
        allowed = [(1,) if axis == "coil" else (1, lengths[axis]) for axis in axes]
        if len(axes) == len(mask.shape) and all(n in ok for n, ok in zip(mask.shape, allowed, strict=True)):
            stack = Stack(mask.array, axes, _VOLUME_AXES[: 2 + len(scan.matrix)], mask.name)
            if len(stack) == 1 or stack.counts in counts:
                return stack
    raise InputError(
        f"{mask.name} has the shape {mask.shape}, which does not fit k-space of shape "
        f"{tuple(lengths[axis] for axis in stored_axes)}. "
        f"It should be ({lengths['phase']},) or {tuple(lengths[axis] for axis in plane)}"
        + (f", or {tuple(lengths[axis] for axis in by_frame[0])} for each frame's lines." if frames else ".")
    )


def read_mask(mask: Stack, index: int, matrix: tuple[int, ...], slices: int) -> NDArray[np.bool_]:
    """The mask of a frame, in a scan of so many slices."""
    values = mask.read(index // (slices // mask.counts["slice"]))[0]
    if not np.isin(values, (0, 1)).all():
        raise InputError(f"{mask.name} has values other than 0 and 1. A mask is 1 where measured, else 0.")
    return np.broadcast_to(values != 0, matrix)


def reference_stack(reference: NamedArray, scan: Scan, lengths: dict[str, int]) -> Stack:
    """Images with the result's axes and `lengths`, or a full scan: complex, in the shape of k-space."""
    stored_axes = scan.stored_axes or tuple(scan.lengths)
    kspace_shape = tuple(scan.lengths.get(axis, 1) for axis in stored_axes)
    is_scan = scan.is_cartesian and ("coil" in stored_axes or reference.name.startswith("'kspace'"))
    if reference.array.dtype.kind == "c" and reference.shape == kspace_shape and is_scan:
        return Stack(reference.array, stored_axes, _VOLUME_AXES[: 2 + len(scan.matrix)], reference.name)
    if reference.array.dtype.kind not in "uifc":
        raise InputError(f"{reference.name} holds {reference.array.dtype}, not an image.")
    axes = tuple(lengths)[-len(reference.shape) :]
    if reference.bart_dimensions:
        names = bart.axis_names(reference.bart_dimensions) or ()
        axes = tuple("slice" if axis == "partition" else axis for axis in names)
    found = dict(zip(axes, reference.shape, strict=False))
    if len(axes) != len(reference.shape) or dict.fromkeys(lengths, 1) | found != lengths:
        raise InputError(
            f"{reference.name} has the shape {reference.shape}, "
            f"but the images have {tuple(lengths.values())}."
        )
    return Stack(reference.array, axes, ("slice", "readout", "phase"), reference.name)


def maps_stack(maps: NamedArray, scan: Scan, planes: list[tuple[int, ...]]) -> Stack:
    """Coil maps [slice, set, coil, readout, phase] on one of `planes`. The set may go, then the slice."""
    axes = {3: KSPACE_AXES[1:], 4: KSPACE_AXES, 5: MAP_AXES}.get(len(maps.shape))
    if len(maps.shape) == len(scan.counts) + 4:
        axes = (*scan.counts, *MAP_AXES[1:])
    if maps.bart_dimensions:
        axes = bart.axis_names(maps.bart_dimensions)
    if axes is not None and "partition" not in axes and maps.array.dtype.kind in "fc":
        stack = Stack(maps.array, axes, MAP_AXES, maps.name)
        _, sets, coils, *plane = stack.shape
        fits = stack.counts in (scan.counts, {"slice": scan.counts["slice"]})
        if fits and coils == scan.coils and tuple(plane) in planes and sets <= MAX_MAP_SETS:
            return stack
    raise InputError(
        f"{maps.name}: {maps.array.dtype} of shape {maps.shape} does not fit this scan. Maps are complex, of "
        f"shape {(scan.counts['slice'], scan.coils, *planes[0])} [slice, coil, readout, phase], or with an "
        f"axis of up to {MAX_MAP_SETS} sets after the slices."
    )
