"""Opening a scan: which reader a file needs."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sparsecli.core.errors import InputError
from sparsecli.formats.arrays.files import ArrayFile, is_array_file, open_arrays
from sparsecli.formats.arrays.views import with_pairs_joined
from sparsecli.formats.faults import require_file
from sparsecli.formats.scans.acquisitions import Acquisitions
from sparsecli.formats.scans.description import ScanDescription
from sparsecli.formats.scans.kspace import array_scan
from sparsecli.formats.scans.parts import IMAGE_NAMES, NamedArray
from sparsecli.formats.scans.scan import IMAGE_AXES, Scan
from sparsecli.formats.scans.trajectory import Positions, could_place, radial_scan, trajectory_scan


@contextlib.contextmanager
def open_scan(
    path: Path,
    *,
    dataset: str | None = None,
    axes: str | None = None,
    trajectory: Path | None = None,
    spoke_angle: float | None = None,
    loops: str | None = None,
) -> Iterator[Scan]:
    """The scan in a file of any format. `trajectory` is a file that holds its samples' positions."""
    require_file(path)
    with contextlib.ExitStack() as files:
        positions = None
        if trajectory is not None:
            source = files.enter_context(open_arrays(trajectory))
            positions = _given_trajectory(source, dataset)

        def from_readouts(acquisitions: Acquisitions, description: ScanDescription) -> Scan:
            from sparsecli.formats.scans.sorting import sorted_scan

            if axes is not None:
                raise InputError(f"{path} is {description.format}, which needs no --axes. Leave it out.")
            by_line = spoke_angle if positions is None else Positions(positions).by_line()
            return sorted_scan(acquisitions, description, loops=loops, positions=by_line)

        if path.suffix.lower() == ".dat" and not is_array_file(path):
            from sparsecli.formats.scans.siemens import SiemensAcquisitions

            twix = SiemensAcquisitions(path, files.enter_context(path.open("rb")), dataset)
            scan = from_readouts(twix, twix.description())
            yield dataclasses.replace(scan, notes=(*twix.notes, *scan.notes))
            return
        file = files.enter_context(open_arrays(path))
        if (group := _ismrmrd_group(file, dataset)) is not None:
            from sparsecli.formats.scans.ismrmrd import IsmrmrdAcquisitions, describe

            table = IsmrmrdAcquisitions(file.arrays[f"{group}data"], str(path))
            yield from_readouts(table, describe(file.arrays[f"{group}xml"], str(path)))
        elif loops is not None:
            raise InputError(
                f"{path} holds arrays, whose loops are their axes. Give --axes in place of --loops."
            )
        elif spoke_angle is not None:
            yield radial_scan(_kspace(file, _kspace_name(file, dataset)), spoke_angle, axes, file.format)
        else:
            yield _array_file_scan(file, dataset, axes, positions)


def _array_file_scan(
    file: ArrayFile, dataset: str | None, axes: str | None, positions: NamedArray | None
) -> Scan:
    key = _kspace_name(file, dataset)
    folder = key[: key.rfind("/") + 1]
    kspace = _kspace(file, key)
    if positions is None and (name := _trajectory_name(file, key)) is not None:
        scan = trajectory_scan(kspace, NamedArray.of(file, name), axes, file.format)
        return dataclasses.replace(scan, notes=(f"k-space is '{key}', and its trajectory '{name}'",))
    if positions is not None:
        return trajectory_scan(kspace, positions, axes, file.format)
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
    return scan


def _ismrmrd_group(file: ArrayFile, chosen: str | None) -> str | None:
    """The prefix of the chosen group, or of the only one, that holds a header and acquisitions."""
    groups = [name.removesuffix("xml") for name in file.arrays if name.rpartition("/")[2] == "xml"]
    groups = [group for group in groups if f"{group}data" in file.arrays and file.format == "HDF5"]
    if chosen is not None:
        return next((group for group in groups if chosen.strip("/") in (group[:-1], f"{group}data")), None)
    if len(groups) > 1 and "dataset/" not in groups:
        raise InputError(f"{file.path} holds several scans. Choose one, as with --dataset {groups[0][:-1]}.")
    return "dataset/" if "dataset/" in groups else next(iter(groups), None)


def _kspace(file: ArrayFile, key: str) -> NamedArray:
    return NamedArray(with_pairs_joined(file.arrays[key]), file.label(key), file.bart_dimensions)


def _kspace_name(file: ArrayFile, chosen: str | None) -> str:
    def could_be_kspace(array: Any) -> bool:
        return array.dtype.kind == "c" and sum(length > 1 for length in array.shape or ()) >= 2

    candidates = [name for name, array in file.arrays.items() if could_be_kspace(array)]
    if chosen is None and len(candidates) > 1 and "kspace" not in file.arrays:
        # Coil maps and weights may lie beside it, but only k-space has a trajectory.
        placed = [name for name in candidates if _trajectory_name(file, name) is not None]
        candidates = placed or file.outside_structs(candidates)
    try:
        return file.find("kspace", *(candidates if len(candidates) == 1 else ()), chosen=chosen)
    except InputError as error:
        raise InputError(f"{error} Name k-space with --dataset." if chosen is None else str(error)) from error


def _trajectory_name(file: ArrayFile, key: str) -> str | None:
    """The array `trajectory` beside k-space, or the only other one that can be its trajectory."""
    if (usual := f"{key[: key.rfind('/') + 1]}trajectory") in file.arrays and usual != key:
        return usual
    kspace = _kspace(file, key)
    found = [name for name in file.arrays if name != key and could_place(NamedArray.of(file, name), kspace)]
    if len(found) > 1:
        raise InputError(
            f"{file.path} holds several trajectories. Choose one, as in --trajectory {file.path}:{found[0]}."
        )
    return next(iter(found), None)


def _given_trajectory(file: ArrayFile, dataset: str | None) -> NamedArray:
    folder = (dataset or "").strip("/").rpartition("/")[0]
    return NamedArray.of(
        file, file.find("trajectory" if not folder else f"{folder}/trajectory", "trajectory")
    )
