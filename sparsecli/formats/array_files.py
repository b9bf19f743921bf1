"""The named arrays in an HDF5, MATLAB, NumPy or BART file. Nothing is ever unpickled."""

import contextlib
import math
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sparsecli.core.errors import InputError, listing, suggestion
from sparsecli.formats import bart
from sparsecli.formats.array_views import ReversedView, with_fields_joined
from sparsecli.formats.faults import parsing, require_file
from sparsecli.formats.foreign import refuse_foreign
from sparsecli.formats.hdf5 import list_datasets, open_hdf5
from sparsecli.formats.machine import require_memory

_SIGNATURE_BYTES = 4096
_ENDINGS = (".h5", ".hdf5", ".hdf", ".nc", ".npy", ".npz", ".mat", ".cfl", ".hdr")
_STARTS = (b"\x93NUMPY", b"MATLAB", b"\x89HDF")
_MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")


@dataclass(frozen=True)
class ArrayFile:
    """A file's arrays by name. The one array of a .npy file or a BART pair has the name ''."""

    path: Path
    format: str
    arrays: dict[str, Any]
    bart_dimensions: tuple[int, ...] = ()
    """Which of BART's dimensions the axes are."""

    def find(self, *usual_names: str, chosen: str | None = None) -> str:
        """The name that the user chose, else the first usual one, else that of the only array."""
        names = [name for name, array in self.arrays.items() if array.shape and math.prod(array.shape) != 1]
        if chosen is not None:
            if (name := chosen.strip("/")) not in self.arrays:
                raise InputError(f"{self.path} has no dataset '{chosen}'. {suggestion(name, names)}")
            return name
        for name in (*usual_names, "", *(names if len(names) == 1 else ())):
            if name in self.arrays:
                return name
        held = f"It holds {listing(names)}." if names else "It holds no array."
        raise InputError(f"{self.path} has no dataset '{usual_names[0]}'. {held}")

    def numbers(self, name: str) -> Any:
        """A whole array, in memory."""
        stored = self.arrays[name]
        if stored.dtype.kind not in "biufc" or stored.shape is None:
            raise InputError(f"{self.label(name)} does not hold numbers.")
        size = math.prod(stored.shape) * stored.dtype.itemsize
        require_memory(size, f"{self.label(name)}, of shape {stored.shape},")
        with parsing(self.path):
            return np.array(stored[(slice(None),) * len(stored.shape)])

    def label(self, name: str) -> str:
        """How a message names an array."""
        return f"'{name}' in {self.path}" if name else str(self.path)


def is_array_file(path: Path) -> bool:
    """Whether its name or its first bytes say so."""
    with path.open("rb") as file:
        return path.suffix.lower() in _ENDINGS or file.read(6).startswith(_STARTS)


@contextlib.contextmanager
def open_arrays(path: Path) -> Iterator[ArrayFile]:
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
        yield ArrayFile(path, "MATLAB 5", _read_matlab(path))
    else:
        refuse_foreign(path, start)
        with open_hdf5(path) as hdf5:
            stored = {name: data for name, data in list_datasets(hdf5).items() if not data.is_scale}
            arrays = {name: with_fields_joined(data) for name, data in stored.items()}
            if start.startswith(b"MATLAB") or any("MATLAB_class" in data.attrs for data in stored.values()):
                variables = {name: data for name, data in arrays.items() if data.shape and name[0] != "#"}
                yield ArrayFile(path, "MATLAB 7.3", {name: ReversedView(v) for name, v in variables.items()})
            else:
                yield ArrayFile(path, "HDF5", arrays)


def _read_npz(path: Path) -> dict[str, Any]:
    with parsing(path, ".npz file of numbers"), zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        require_memory(sum(member.file_size for member in members), str(path))
        arrays = {}
        for member in members:
            with archive.open(member) as file:
                version = np.lib.format.read_magic(file)
                read_header = getattr(np.lib.format, f"read_array_header_{min(version[0], 2)}_0")
                shape, _, dtype = read_header(file)
                if dtype.hasobject:
                    continue
                if math.prod(shape) * dtype.itemsize > member.file_size:
                    raise ValueError(f"'{member.filename}' is too short for its shape {shape}")
                file.seek(0)
                array = np.lib.format.read_array(file, allow_pickle=False)
            arrays[member.filename.removesuffix(".npy")] = with_fields_joined(array)
    return arrays


def _read_matlab(path: Path) -> dict[str, Any]:
    from scipy.io import matlab

    with parsing(path, "MATLAB file"):
        shapes = {
            name: shape for name, shape, kind in matlab.whosmat(path) if kind.startswith(_MATLAB_NUMBERS)
        }
        require_memory(16 * sum(map(math.prod, shapes.values())), str(path))
        variables = matlab.loadmat(path, variable_names=list(shapes))
    if not shapes:
        raise InputError(f"{path} has no numeric variable. Save the array outside any struct or cell array.")
    return {name: variables[name] for name in shapes if isinstance(variables[name], np.ndarray)}
