"""Opening HDF5 files that someone else wrote."""

import contextlib
import math
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sparsecli.core.errors import InputError
from sparsecli.formats.arrays.netcdf import unpacked
from sparsecli.formats.faults import parsing, require_file
from sparsecli.formats.machine import require_memory

# netCDF's mark for an axis that has a name but no values; xarray shows no coordinate for it.
BARE_AXIS = "This is a netCDF dimension but not a netCDF variable."


@contextlib.contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    """Open for reading, or say why that cannot be done."""
    require_file(path)
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty.")
    with parsing(path, "HDF5 file"):
        if not h5py.is_hdf5(path):
            raise InputError(f"{path} is not an HDF5 file.")
        file = open_unlocked(path)
    with file:
        yield file


def open_unlocked(path: Path) -> h5py.File:
    """Open for reading without a lock, which network disks may refuse."""
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        if "locking flag" not in str(error):
            raise
    # This process has the file open already, as in a notebook, and HDF5 insists on the same locking.
    return h5py.File(path, "r")


def list_datasets(file: h5py.File) -> dict[str, h5py.Dataset]:
    """Every dataset by its path. A file that would make HDF5 read other files is refused."""
    names: list[str] = []
    with parsing(file.filename, "HDF5 file"):
        file.id.links.visit(lambda name: names.append(name.decode(errors="replace")))
        # Links come first: merely looking an object up can follow one into another file.
        for name in names:
            if isinstance(file.get(name, getlink=True), h5py.ExternalLink):
                raise _reads_other_files(file, name, "an external link")
        datasets = {name: item for name in names if isinstance(item := file.get(name), h5py.Dataset)}
        for name, dataset in datasets.items():
            if dataset.is_virtual:
                raise _reads_other_files(file, name, "a virtual dataset")
            if dataset.external:
                raise _reads_other_files(file, name, "in external storage")
    return datasets


def read_dataset(dataset: h5py.Dataset) -> Any:
    """The whole dataset, after checking that it fits in memory."""
    size = dataset.dtype.itemsize * math.prod(dataset.shape or ())
    require_memory(size, f"'{dataset.name}' in {dataset.file.filename}, of shape {dataset.shape},")
    with parsing(dataset.file.filename, "HDF5 file"):
        return dataset[()]


def read_labels(dataset: h5py.Dataset, axis: int) -> tuple[str, Any]:
    """An axis's name and the values of its dimension scale: '' and None where the file has none."""
    dimension = dataset.dims[axis]
    scale = dimension[0] if len(dimension) else None
    if scale is None or scale.shape != (dataset.shape[axis],):
        return dimension.label, None
    name = dimension.label or posixpath.basename(scale.name)
    if h5py.check_string_dtype(scale.dtype):
        return name, np.char.decode(np.asarray(read_dataset(scale), bytes), "utf-8", "replace")
    if scale.dtype.kind not in "iuf" or is_bare_axis(scale):
        return name, None
    label = f"'{name}' in {scale.file.filename}"
    return name, unpacked(read_dataset(scale), scale.attrs, label, is_netcdf=False)[(...,)]


def is_bare_axis(dataset: h5py.Dataset) -> bool:
    """Whether it only stands for an axis that has a name but no values."""
    return bytes(np.bytes_(dataset.attrs.get("NAME", b""))).startswith(BARE_AXIS.encode())


def _reads_other_files(file: h5py.File, name: str, kind: str) -> InputError:
    return InputError(
        f"'{name}' in {file.filename} is {kind}, which reads other files. Copy the data into one file."
    )
