"""The named arrays in an HDF5, netCDF, MATLAB, NumPy or BART file. Nothing is ever unpickled."""

import contextlib
import math
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sparsecli.core.array_names import split_array_name
from sparsecli.core.errors import InputError, listing, suggestion
from sparsecli.formats.arrays import bart, matlab, netcdf
from sparsecli.formats.arrays.hdf5 import list_datasets, open_hdf5, read_labels
from sparsecli.formats.arrays.views import with_fields_joined
from sparsecli.formats.faults import damaged, parsing, require_file
from sparsecli.formats.foreign import refuse_foreign
from sparsecli.formats.machine import require_memory

_SIGNATURE_BYTES = 4096
_ENDINGS = (".h5", ".hdf5", ".hdf", ".nc", ".nc4", ".cdf", ".npy", ".npz", ".mat", ".cfl", ".hdr")
_STARTS = (b"\x93NUMPY", b"MATLAB", b"\x89HDF", *netcdf.CLASSIC_SIGNATURES)


@dataclass(frozen=True)
class ArrayFile:
    """A file's arrays by name. The one array of a .npy file or a BART pair has the name ''."""

    path: Path
    format: str
    arrays: dict[str, Any]
    bart_dimensions: tuple[int, ...] = ()
    """Which of BART's dimensions the axes are."""
    read_labels: Callable[[str, int], tuple[str, Any]] = lambda name, axis: ("", None)
    """The name and the coordinate of an array's axis: '' and None where the file has none."""
    notes: list[str] = field(default_factory=list)
    """What `numbers` has applied to the stored values so far, for the summary."""
    chosen: str | None = None
    """The array that FILE:NAME picked."""

    def find(self, *usual_names: str, chosen: str | None = None) -> str:
        """The name that the user chose, else the first usual one, else that of the only array."""
        names = [name for name, array in self.arrays.items() if array.shape and math.prod(array.shape) != 1]
        if (chosen := self.chosen or chosen) is not None:
            name = chosen.strip("/").replace(".", "/" if self.format.startswith("MATLAB") else ".")
            if name not in self.arrays:
                raise InputError(f"{self.path} has no dataset '{chosen}'. {suggestion(name, names)}")
            return name
        plain = self.outside_structs(names)
        for name in (*usual_names, "", *(plain if len(plain) == 1 else ())):
            if name in self.arrays:
                return name
        held = f"It holds {listing(names)}." if names else "It holds no array."
        raise InputError(f"{self.path} has no dataset '{usual_names[0]}'. {held}")

    def outside_structs(self, names: list[str]) -> list[str]:
        """Those of the names that are MATLAB's plain variables, if any are."""
        return [name for name in names if "/" not in name and self.format.startswith("MATLAB")] or names

    def numbers(self, name: str) -> Any:
        """A whole array, in memory."""
        stored = self.arrays[name]
        if stored.dtype.kind not in "biufc" or stored.shape is None:
            raise InputError(f"{self.label(name)} does not hold numbers.")
        size = math.prod(stored.shape) * stored.dtype.itemsize
        require_memory(size, f"{self.label(name)}, of shape {stored.shape},")
        whole = (slice(None),) * len(stored.shape)
        with parsing(self.path):
            if not isinstance(stored, netcdf.UnpackedView):
                return np.array(stored[whole])
            values, applied = stored.read(whole)
        if applied and (note := f"'{name}': {', '.join(applied)}") not in self.notes:
            self.notes.append(note)
        return values

    def label(self, name: str) -> str:
        """How a message names an array."""
        return f"'{name}' in {self.path}" if name else str(self.path)


def is_array_file(path: Path) -> bool:
    """Whether its name or its first bytes say so."""
    if split_array_name(path)[1] is not None:
        return True
    with path.open("rb") as file:
        return path.suffix.lower() in _ENDINGS or file.read(6).startswith(_STARTS)


@contextlib.contextmanager
def open_arrays(path: Path) -> Iterator[ArrayFile]:
    """Open FILE, or FILE:NAME, of which `find` then gives that array."""
    path, name = split_array_name(path)
    with _opened(path) as file:
        yield replace(file, chosen=name)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[ArrayFile]:
    """Open a file by its first bytes or, as BART's have no signature, by its extension."""
    require_file(path)
    with path.open("rb") as file:
        start = file.read(_SIGNATURE_BYTES)
    if path.suffix in (".cfl", ".hdr"):
        array, dimensions = bart.read_pair(path)
        yield ArrayFile(path, "BART", {"": array}, dimensions)
    elif start.startswith(b"\x93NUMPY"):
        with parsing(path, ".npy file of numbers"):
            array = np.lib.format.open_memmap(path, mode="r")
        yield ArrayFile(path, "NumPy", {"": with_fields_joined(array)})
    elif start.startswith(b"PK\x03\x04"):
        yield ArrayFile(path, "NumPy", _read_npz(path))
    elif start.startswith(b"MATLAB 5"):
        yield ArrayFile(path, "MATLAB 5", matlab.read_version_5(path))
    elif start.startswith(netcdf.CLASSIC_SIGNATURES):
        classic = netcdf.ClassicFile(path)
        yield ArrayFile(path, "netCDF-3", classic.arrays, read_labels=classic.read_labels)
    else:
        refuse_foreign(path, start)
        with open_hdf5(path) as hdf5:
            with parsing(path, "HDF5 file"):
                opened = _hdf5_arrays(path, hdf5, is_matlab=start.startswith(b"MATLAB"))
            yield opened


def _hdf5_arrays(path: Path, file: h5py.File, *, is_matlab: bool) -> ArrayFile:
    stored = {name: data for name, data in list_datasets(file).items() if not data.is_scale}
    if is_matlab or any("MATLAB_class" in data.attrs for data in stored.values()):
        return ArrayFile(path, "MATLAB 7.3", matlab.version_7_3_variables(stored))
    is_netcdf = "_NCProperties" in file.attrs
    arrays = {
        name: netcdf.unpacked(
            with_fields_joined(data), data.attrs, f"'{name}' in {path}", is_netcdf=is_netcdf
        )
        for name, data in stored.items()
    }

    def labels(name: str, axis: int) -> tuple[str, Any]:
        with parsing(path, "HDF5 file"):
            return read_labels(stored[name], axis)

    return ArrayFile(path, "HDF5", arrays, read_labels=labels)


def _read_npz(path: Path) -> dict[str, Any]:
    with parsing(path, ".npz file of numbers"), zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        require_memory(sum(member.file_size for member in members), str(path))
        arrays = {}
        for member in members:
            with archive.open(member) as file:
                version = np.lib.format.read_magic(file)
                read_header = getattr(np.lib.format, f"read_array_header_{1 if version[0] == 1 else 2}_0")
                shape, _, dtype = read_header(file)
                if dtype.hasobject:
                    continue
                if math.prod(shape) * dtype.itemsize > member.file_size:
                    raise damaged(
                        path, ".npz file", f"'{member.filename}' is too short for its shape {shape}"
                    )
                file.seek(0)
                array = np.lib.format.read_array(file, allow_pickle=False)
            arrays[member.filename.removesuffix(".npy")] = with_fields_joined(array)
    return arrays
