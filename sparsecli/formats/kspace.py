"""Cartesian k-space, and the mask, reference and coil maps that may come with it."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError
from sparsecli.formats.hdf5 import find_dataset, list_datasets, open_hdf5
from sparsecli.formats.machine import require_memory
from sparsecli.formats.stacks import Stack, describe

KSPACE_AXES = ("slice", "coil", "readout", "phase")
IMAGE_AXES = ("slice", "readout", "phase")
MAP_AXES = ("slice", "set", "coil", "readout", "phase")
IMAGE_NAMES = ("reconstruction_rss", "reconstruction_esc", "reconstruction")

MIN_SIDE, MAX_SIDE, MAX_COILS, MAX_SLICES = 8, 4096, 128, 100_000
# The solver's peak memory is about this many complex images per coil, and this many more.
_IMAGES_PER_COIL, _OTHER_IMAGES = 8, 100


@dataclass(frozen=True)
class Scan:
    """K-space [slice, coil, readout, phase], and the samples that its file declares measured."""

    kspace: Stack
    mask: Stack | None


@contextlib.contextmanager
def open_scan(path: Path, *, dataset: str | None, axes: str | None) -> Iterator[Scan]:
    """The scan in an HDF5 file."""
    with open_hdf5(path) as file:
        datasets = list_datasets(file)
        if "trajectory" in datasets:
            raise InputError(f"{path} has a 'trajectory'. Only Cartesian k-space can be reconstructed.")
        if dataset is None and {"dataset/xml", "dataset/data"} <= datasets.keys():
            raise InputError(
                f"{path} is an ISMRMRD file. Sort its lines into a dataset 'kspace' "
                "[slice, coil, readout, phase] first."
            )
        stored = find_dataset(file, "kspace", chosen=dataset)
        # Three axes are slices of one coil under fastMRI's header, or beside as many images.
        images = [datasets[name].shape for name in IMAGE_NAMES if name in datasets]
        if axes is None and stored.ndim == 3 and ("ismrmrd_header" in datasets or stored.shape in images):
            axes = ",".join(IMAGE_AXES)
        kspace = kspace_stack(stored, axes)
        mask = datasets.get((stored.name.rpartition("/")[0] + "/mask").lstrip("/"))
        yield Scan(kspace, None if mask is None else mask_stack(mask, kspace))


def kspace_stack(stored: Any, axes: str | None) -> Stack:
    """Check the type, the axes and the size of k-space."""
    name, shape = describe(stored, "k-space"), tuple(stored.shape or ())
    if stored.dtype.kind != "c":
        raise InputError(f"{name} holds {stored.dtype}, but k-space is complex. Is it an image?")
    if not 2 <= len(shape) <= 4:
        raise InputError(f"{name} has the shape {shape}. K-space is [slice, coil, readout, phase].")
    if axes is None and len(shape) == 3 and shape[0] != 1:
        raise InputError(
            f"{name} has the shape {shape}, which could hold slices or coils. "
            "Give --axes slice,readout,phase or --axes coil,readout,phase."
        )
    stored_axes = KSPACE_AXES[-len(shape) :] if axes is None else tuple(axes.split(","))
    if len(stored_axes) != len(shape):
        raise InputError(f"--axes names {len(stored_axes)} axes, but {name} has the shape {shape}.")
    stack = Stack(stored, stored_axes, KSPACE_AXES, name)
    slices, coils, *plane = stack.shape
    if not MIN_SIDE <= min(plane) <= max(plane) <= MAX_SIDE or coils > MAX_COILS or slices > MAX_SLICES:
        raise InputError(
            f"{name} has the shape {shape}, read as [{', '.join(stored_axes)}]. The limits are {MIN_SIDE} to "
            f"{MAX_SIDE:,} samples a side, {MAX_COILS} coils and {MAX_SLICES:,} slices. "
            "If the axes are in another order, give it with --axes."
        )
    require_memory(8 * math.prod(plane) * (_IMAGES_PER_COIL * coils + _OTHER_IMAGES), f"A slice of {name}")
    return stack


def mask_stack(stored: Any, kspace: Stack) -> Stack:
    """A mask of lines, of one plane or of each slice. Its axes are in the order of k-space's own."""
    name, lengths = describe(stored, "mask"), dict(zip(kspace.axes, kspace.shape, strict=True))
    if stored.dtype.kind not in "buif":
        raise InputError(f"{name} holds {stored.dtype}. A mask holds true or 1 where measured, else 0.")
    plane = tuple(axis for axis in kspace.stored_axes if axis in ("readout", "phase"))
    volume = tuple(axis for axis in kspace.stored_axes if axis != "coil")
    for axes in ("phase",), ("readout",), plane, volume, kspace.stored_axes:
        shape = stored.shape or ()
        allowed = [(1,) if axis == "coil" else (1, lengths[axis]) for axis in axes]
        if len(axes) == len(shape) and all(n in choices for n, choices in zip(shape, allowed, strict=True)):
            return Stack(stored, axes, KSPACE_AXES, name)
    raise InputError(
        f"{name} has the shape {stored.shape}, which does not fit k-space of shape {kspace.stored.shape}. "
        f"It should be ({lengths['phase']},) or {tuple(lengths[axis] for axis in plane)}."
    )


def read_mask(mask: Stack, index: int, plane: tuple[int, ...]) -> NDArray[np.bool_]:
    """The mask [readout, phase] of a slice."""
    values = mask.read(index if len(mask) > 1 else 0)[0]
    if not np.isin(values, (0, 1)).all():
        raise InputError(f"{mask.name} has values other than 0 and 1. A mask is 1 where measured, else 0.")
    return np.broadcast_to(values != 0, plane)


def reference_stack(stored: Any, kspace: Stack) -> Stack:
    """Reference images, or a fully sampled scan: a complex array in the shape of k-space."""
    name, (slices, _, *plane) = describe(stored, "reference"), kspace.shape
    is_scan = "coil" in kspace.stored_axes or getattr(stored, "name", None) == "/kspace"
    if stored.dtype.kind == "c" and stored.shape == kspace.stored.shape and is_scan:
        return Stack(stored, kspace.stored_axes, KSPACE_AXES, name)
    if stored.dtype.kind not in "uifc":
        raise InputError(f"{name} holds {stored.dtype}, not an image.")
    if stored.shape != (slices, *plane) and (slices, stored.shape) != (1, tuple(plane)):
        raise InputError(f"{name} has the shape {stored.shape}, but the images have {(slices, *plane)}.")
    return Stack(stored, IMAGE_AXES[-stored.ndim :], IMAGE_AXES, name)


def maps_stack(stored: Any, kspace: Stack) -> Stack:
    """Coil maps [slice, set, coil, readout, phase]. The set may be left out, and then the slice."""
    name = describe(stored, "coil maps")
    axes = {3: KSPACE_AXES[1:], 4: KSPACE_AXES, 5: MAP_AXES}.get(stored.ndim)
    if axes is not None and stored.dtype.kind in "fc":
        stack = Stack(stored, axes, MAP_AXES, name)
        slices, sets, *rest = stack.shape
        if (slices, *rest) == kspace.shape and sets <= 4:
            return stack
    raise InputError(
        f"{name}: {stored.dtype} of shape {stored.shape} does not fit this scan. Maps are complex, of shape "
        f"{kspace.shape} [slice, coil, readout, phase], or with an axis of up to 4 sets after the slices."
    )
