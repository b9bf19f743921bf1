"""Opening a scan: which reader a file needs, and k-space that is simply an array."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sparsecli.core.errors import InputError
from sparsecli.formats import bart
from sparsecli.formats.array_files import ArrayFile, open_arrays
from sparsecli.formats.array_views import with_pairs_joined
from sparsecli.formats.scan import (
    IMAGE_AXES,
    KSPACE_AXES,
    LIMITS,
    Frame,
    Scan,
    is_within_limits,
    require_room,
)
from sparsecli.formats.scan_parts import IMAGE_NAMES, Named, mask_stack, read_mask
from sparsecli.formats.stacks import Stack


@contextlib.contextmanager
def open_scan(
    path: Path, *, dataset: str | None = None, axes: str | None = None, trajectory: Path | None = None
) -> Iterator[Scan]:
    """The scan in a file of any format. `trajectory` is a file that holds its samples' positions."""
    with contextlib.ExitStack() as files:
        file = files.enter_context(open_arrays(path))
        if (group := _ismrmrd_group(file, dataset)) is not None:
            from sparsecli.formats.ismrmrd import ismrmrd_scan

            if axes is not None or trajectory is not None:
                raise InputError(f"{path} is ISMRMRD, which needs no --axes or --trajectory. Leave them out.")
            yield ismrmrd_scan(file.arrays[f"{group}xml"], file.arrays[f"{group}data"], str(path))
            return
        key = _kspace_name(file, dataset)
        folder = key[: key.rfind("/") + 1]
        kspace = Named(with_pairs_joined(file.arrays[key]), file.label(key), file.bart_dimensions)
        if trajectory is not None or f"{folder}trajectory" in file.arrays:
            from sparsecli.formats.trajectory import trajectory_scan

            source = file if trajectory is None else files.enter_context(open_arrays(trajectory))
            positions = Named.of(source, source.find(f"{folder}trajectory", "trajectory"))
            yield trajectory_scan(kspace, positions, axes, file.format)
            return
        # Three axes are slices of one coil under fastMRI's header, or beside as many images.
        images = [file.arrays[name].shape for name in IMAGE_NAMES if name in file.arrays]
        is_fastmri, shape = file.format == "HDF5" and "ismrmrd_header" in file.arrays, kspace.shape
        if axes is None and len(shape) == 3 and (is_fastmri or shape in images):
            axes = ",".join(IMAGE_AXES)
        mask = Named.of(file, f"{folder}mask") if f"{folder}mask" in file.arrays else None
        scan = array_scan(kspace, axes, file.format, mask=mask)
        if is_fastmri:
            from sparsecli.formats.fastmri import with_header

            scan = with_header(scan, file)
        yield scan


def array_scan(kspace: Named, axes: str | None, format_name: str, *, mask: Named | None = None) -> Scan:
    """Cartesian k-space in one array, once its type, its axes and its size are checked."""
    require_complex(kspace)
    stored_axes = _plain_axes(kspace) if axes is None else named_axes(kspace, axes)
    frame_axes = (*KSPACE_AXES, "partition") if "partition" in stored_axes else KSPACE_AXES
    stack = Stack(kspace.array, stored_axes, frame_axes, kspace.name)
    images, coils, *sides = stack.shape
    if not is_within_limits(images, coils, tuple(sides)):
        raise InputError(
            f"{kspace.name} has the shape {kspace.shape}, read as [{', '.join(stored_axes)}]. The limits are "
            f"{LIMITS}. If the axes are in another order, give it with --axes. {_axes_to_try(kspace.shape)}"
        )
    require_room(kspace.name, images, coils, tuple(sides))
    scan = Scan(
        kspace.name,
        format_name,
        stack.counts,
        coils,
        tuple(sides),
        lambda i: Frame(stack.read(i)),
        stored_axes,
    )
    if mask is None:
        return scan
    masks = mask_stack(mask, scan)
    return dataclasses.replace(
        scan, has_mask=True, read=lambda i: Frame(stack.read(i), read_mask(masks, i, scan.matrix))
    )


def require_complex(kspace: Named) -> None:
    """Refuse an array that cannot be k-space."""
    if kspace.array.dtype.kind != "c":
        raise InputError(f"{kspace.name} holds {kspace.array.dtype}, but k-space is complex. Is it an image?")


def named_axes(kspace: Named, axes: str) -> tuple[str, ...]:
    """The axes that the user gave, one for each of the array's."""
    names = tuple(axes.split(","))
    if len(names) != len(kspace.shape):
        raise InputError(f"--axes names {len(names)} axes, but {kspace.name} has the shape {kspace.shape}.")
    return names


def _plain_axes(kspace: Named) -> tuple[str, ...]:
    """The axes where a convention settles them."""
    shape = kspace.shape
    if not 2 <= len(shape) <= 7:
        raise InputError(f"{kspace.name} has the shape {shape}. K-space is [slice, coil, readout, phase].")
    if kspace.bart_dimensions:
        names = bart.axis_names(kspace.bart_dimensions)
        if names is not None and "set" not in names and "phase" in names:
            return names
        problem = f"in BART's dimensions {kspace.bart_dimensions}, which are not those of plain k-space"
    elif len(shape) == 3 and shape[0] != 1:
        problem = "which could hold slices or coils"
    elif len(shape) > 4:
        problem = "and nothing says what so many axes are"
    elif len(shape) == 4 and shape[1] > min(shape[2:]) and shape[1] >= max(shape[2:]):
        problem = "which does not look like [slice, coil, readout, phase]"
    else:
        return KSPACE_AXES[-len(shape) :]
    raise InputError(
        f"{kspace.name} has the shape {shape}, {problem}. "
        f"Say what the order is: give it with --axes. {_axes_to_try(shape)}"
    )


def _axes_to_try(shape: tuple[int, ...]) -> str:
    """Likely values of --axes: the plane is the largest pair of neighbours."""
    first = max(range(len(shape) - 1), key=lambda axis: (math.prod(shape[axis : axis + 2]), axis))
    others = ["repetition", "contrast", "partition", "slice", "coil"][7 - len(shape) :]
    choices = [others, ["slice"] if len(others) == 1 else others[::-1]]
    if len(shape) == 5 and first > 0:
        choices = [["slice", "coil", "partition"], ["repetition", "slice", "coil"]]
    values = (",".join([*names[:first], "readout", "phase", *names[first:]]) for names in choices)
    return f"Try {' or '.join(f'--axes {value}' for value in dict.fromkeys(values))}."


def _ismrmrd_group(file: ArrayFile, chosen: str | None) -> str | None:
    """The prefix of the chosen group, or of the only one, that holds a header and acquisitions."""
    groups = [name.removesuffix("xml") for name in file.arrays if name.rpartition("/")[2] == "xml"]
    groups = [group for group in groups if f"{group}data" in file.arrays and file.format == "HDF5"]
    if chosen is not None:
        return next((group for group in groups if chosen.strip("/") in (group[:-1], f"{group}data")), None)
    if len(groups) > 1 and "dataset/" not in groups:
        raise InputError(f"{file.path} holds several scans. Choose one, as with --dataset {groups[0][:-1]}.")
    return "dataset/" if "dataset/" in groups else next(iter(groups), None)


def _kspace_name(file: ArrayFile, chosen: str | None) -> str:
    def could_be_kspace(array: Any) -> bool:
        return array.dtype.kind == "c" and sum(length > 1 for length in array.shape or ()) >= 2

    candidates = [name for name, array in file.arrays.items() if could_be_kspace(array)]
    try:
        return file.find("kspace", *(candidates if len(candidates) == 1 else ()), chosen=chosen)
    except InputError as error:
        raise InputError(f"{error} Name k-space with --dataset." if chosen is None else str(error)) from error
