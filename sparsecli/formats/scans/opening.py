"""Opening a scan: which reader a file needs."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sparsecli.core.errors import InputError
from sparsecli.formats.arrays.files import ArrayFile, open_arrays
from sparsecli.formats.arrays.views import with_pairs_joined
from sparsecli.formats.scans.kspace import array_scan
from sparsecli.formats.scans.parts import IMAGE_NAMES, NamedArray
from sparsecli.formats.scans.scan import IMAGE_AXES, Scan
from sparsecli.formats.scans.trajectory import trajectory_scan


@contextlib.contextmanager
def open_scan(
    path: Path, *, dataset: str | None = None, axes: str | None = None, trajectory: Path | None = None
) -> Iterator[Scan]:
    """The scan in a file of any format. `trajectory` is a file that holds its samples' positions."""
    with contextlib.ExitStack() as files:
        file = files.enter_context(open_arrays(path))
        if (group := _ismrmrd_group(file, dataset)) is not None:
            from sparsecli.formats.scans.ismrmrd import ismrmrd_scan

            if axes is not None or trajectory is not None:
                raise InputError(f"{path} is ISMRMRD, which needs no --axes or --trajectory. Leave them out.")
            yield ismrmrd_scan(file.arrays[f"{group}xml"], file.arrays[f"{group}data"], str(path))
            return
        key = _kspace_name(file, dataset)
        folder = key[: key.rfind("/") + 1]
        kspace = NamedArray(with_pairs_joined(file.arrays[key]), file.label(key), file.bart_dimensions)
        if trajectory is not None or f"{folder}trajectory" in file.arrays:
            source = file if trajectory is None else files.enter_context(open_arrays(trajectory))
            positions = NamedArray.of(source, source.find(f"{folder}trajectory", "trajectory"))
            yield trajectory_scan(kspace, positions, axes, file.format)
            return
        # Three axes are slices of one coil under fastMRI's header, or beside as many images.
        images = [file.arrays[name].shape for name in IMAGE_NAMES if name in file.arrays]
        is_fastmri, shape = file.format == "HDF5" and "ismrmrd_header" in file.arrays, kspace.shape
        if axes is None and len(shape) == 3 and (is_fastmri or shape in images):
            axes = ",".join(IMAGE_AXES)
        mask = NamedArray.of(file, f"{folder}mask") if f"{folder}mask" in file.arrays else None
        scan = array_scan(kspace, axes, file.format, mask=mask)
        if is_fastmri:
            from sparsecli.formats.scans.fastmri import with_header

            scan = with_header(scan, file)
        yield scan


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
