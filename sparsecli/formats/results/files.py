"""Result files: written block by block, and read back as a `Result`."""

import contextlib
import dataclasses
import json
import posixpath
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparsecli.core.errors import InputError
from sparsecli.core.result import Datasets, Report, Result
from sparsecli.core.version import FORMAT_VERSION
from sparsecli.formats.arrays.hdf5 import (
    BARE_AXIS,
    is_bare_axis,
    list_datasets,
    open_hdf5,
    open_unlocked,
    read_dataset,
)
from sparsecli.formats.faults import parsing
from sparsecli.formats.results.checksums import HDF5_SIGNATURE, append_checksum, has_checksum, verify_checksum
from sparsecli.formats.results.hdf5_output import DeferredErrorFile

# Written first, so that it stands in the first bytes, where it marks even a truncated file as a result.
_CREATOR = b"sparsecli result"
_HEAD_BYTES = 4096
_EMPTY_HDF5_BYTES = 800
_TEXT = h5py.string_dtype()
_CHUNK_BYTES = 1 << 20


class ResultWriter:
    """Collects a job's datasets. Every axis has a name, and one name means one length in a group."""

    def __init__(self, file: h5py.File, check_writes: Callable[[], None]) -> None:
        self._file = file
        self._check_writes = check_writes
        self._axes: dict[str, tuple[str, ...]] = {}
        self._datasets: dict[str, h5py.Dataset] = {}

    def put(self, name: str, values: ArrayLike, axes: tuple[str, ...]) -> None:
        """Write a whole dataset. One that is named as its only axis labels that axis."""
        self._datasets[name] = self._file.create_dataset(name, data=_storable(values))
        self._axes[name] = axes
        self._check_writes()

    def put_all(self, datasets: Datasets) -> None:
        """Write several whole datasets."""
        for name, (values, axes) in datasets.items():
            self.put(name, values, axes)

    def append(self, name: str, block: ArrayLike, axes: tuple[str, ...]) -> None:
        """Extend a dataset along its first axis. Blocks of `bytes` keep the first block's width."""
        values = _storable(block)
        if name not in self._axes:
            rows = max(1, min(len(values), _CHUNK_BYTES // max(1, values[:1].nbytes)))
            rest = values.shape[1:]
            self._datasets[name] = self._file.create_dataset(
                name, data=values, maxshape=(None, *rest), chunks=(rows, *rest)
            )
            self._axes[name] = axes
        else:
            dataset = self._datasets[name]
            start = len(dataset)
            dataset.resize(start + len(values), axis=0)
            dataset[start:] = values
        self._check_writes()

    def place(
        self,
        name: str,
        index: tuple[int, ...],
        block: NDArray[Any],
        counts: tuple[int, ...],
        axes: tuple[str, ...],
    ) -> None:
        """Write one block of a dataset, whose first axes have the lengths `counts` and run over blocks."""
        if name not in self._axes:
            self._datasets[name] = self._file.create_dataset(name, (*counts, *block.shape), block.dtype)
            self._axes[name] = axes
        self._datasets[name][index] = block
        self._check_writes()

    def finish(self, command: str, report: Report, provenance: Mapping[str, Any]) -> None:
        """Name the axes, and record what the result is and where it came from."""
        for name, axes in self._axes.items():
            dataset = self._datasets[name]
            for dimension, length, axis in zip(dataset.dims, dataset.shape, axes, strict=True):
                dimension.label = axis
                if (scale := self._scale(posixpath.dirname(name), axis, length)) != dataset:
                    dimension.attach_scale(scale)
        metrics = self._file.create_group("metrics")
        for key, value in report.metrics.items():
            metrics.create_dataset(key, data=value)
        for key, value in {**provenance, "summary": dataclasses.asdict(report)}.items():
            name, entry = f"provenance/{key}", value if isinstance(value, int) else json.dumps(value)
            self._file.create_dataset(name, data=entry)
        self._file.attrs["format_version"] = FORMAT_VERSION
        self._file.attrs["command"] = command
        self._file.attrs["checksum"] = "sha256"

    def _scale(self, group: str, axis: str, length: int) -> h5py.Dataset:
        """The dimension scale of an axis: the root's where that has it, else the group's own."""
        in_root = any(axis in axes and "/" not in name for name, axes in self._axes.items())
        name = axis if in_root else posixpath.join(group, axis)
        if name not in self._file:
            self._file.create_dataset(name, (length,), "f4").make_scale(f"{BARE_AXIS}{length:10d}")
        scale = self._file[name]
        if scale.shape != (length,):
            raise ValueError(f"the axis '{axis}' has the lengths {scale.shape} and {length}")
        if not scale.is_scale:
            scale.make_scale(axis)
        return scale


@contextlib.contextmanager
def create_result(path: Path) -> Iterator[ResultWriter]:
    """A writer on a staged file. Leaving the context adds the checksum."""
    with DeferredErrorFile(path, "w+") as output:
        # Without a chunk cache a full disk fails the write that meets it, and memory holds no second copy.
        with h5py.File(output, "w", libver="earliest", rdcc_nbytes=0) as file:
            file.attrs["creator"] = np.bytes_(_CREATOR)
            yield ResultWriter(file, output.check)
        output.check()
    append_checksum(path)


@contextlib.contextmanager
def open_result(path: Path, *, verify: bool = True) -> Iterator[Result]:
    """A result whose datasets are read as they are sliced, for as long as the context lasts.

    Verifying reads the whole file, so leave it out for one that was just written or verified.
    """
    if verify:
        refuse_damaged_result(path)
    with open_hdf5(path) as file:
        yield _result_in(file)


def load_result(path: Path) -> Result:
    """A result with every dataset in memory."""
    with open_result(path) as result:
        arrays = {
            name: _decoded(data.dataset if isinstance(data, _Text) else data) for name, data in result.items()
        }
    if warning := editing_warning(path):
        warnings.warn(warning, stacklevel=3)
    return dataclasses.replace(result, datasets=arrays)


def is_marked_as_result(path: Path) -> bool:
    """Whether the file's first or last bytes are a result's. Damage in one place leaves the other."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return (head.startswith(HDF5_SIGNATURE) and _CREATOR in head) or has_checksum(path)


def refuse_damaged_result(path: Path) -> None:
    """Refuse a result that is not as it was written. Any other file passes."""
    if is_marked_as_result(path):
        verify_checksum(path)


def editing_warning(path: Path) -> str | None:
    """What to say of a result that had a checksum until another program saved it."""
    if has_checksum(path):
        return None
    with open_hdf5(path) as file, parsing(path, "result"):
        if "checksum" not in file.attrs:
            return None
    return f"{path} has lost its checksum, so another program may have changed it."


def is_foreign_hdf5(path: Path) -> bool:
    """Whether a file is HDF5 that sparsecli did not write. A damaged result is not."""
    if is_marked_as_result(path) or path.stat().st_size < _EMPTY_HDF5_BYTES:
        return False
    return h5py.is_hdf5(path) and read_provenance(path, "fingerprint") is None


def read_provenance(path: Path, *keys: str) -> list[Any] | None:
    """Some entries of a result's provenance; None if the file is not a whole sparsecli result.

    A batch asks this of thousands of files, so it skips h5py's slow `Dataset` objects.
    """
    try:
        refuse_damaged_result(path)
        with open_unlocked(path) as file:
            entries = []
            for name in ("provenance", *(f"provenance/{key}" for key in keys)):
                if file.id.links.get_info(name.encode()).type != h5py.h5l.TYPE_HARD:
                    return None
            for key in keys:
                dataset, text = h5py.h5d.open(file.id, f"provenance/{key}".encode()), np.empty((), _TEXT)
                if dataset.shape != ():
                    return None
                dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, text)
                entries.append(json.loads(text.item()))
            return entries
    except (KeyError, OSError, RuntimeError, TypeError, ValueError):
        return None


class _Text:
    """A dataset of text that gives `str` arrays when sliced."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        self.dataset = dataset
        self.shape = dataset.shape
        self.dtype = np.dtype(str)

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: Any) -> NDArray[np.str_]:
        return _as_text(self.dataset[index])


def _result_in(file: h5py.File) -> Result:
    stored = list_datasets(file)
    with parsing(file.filename, "result"):
        _check_format(file)
        command = str(file.attrs["command"])
        provenance = {
            posixpath.basename(name): _provenance_entry(dataset)
            for name, dataset in stored.items()
            if name.startswith("provenance/")
        }
        summary = provenance.pop("summary")
        datasets = {
            name: dataset
            for name, dataset in stored.items()
            if not name.startswith(("metrics/", "provenance/")) and not is_bare_axis(dataset)
        }
        axes = {name: tuple(dimension.label for dimension in data.dims) for name, data in datasets.items()}
    readable = {name: _Text(data) if _is_text(data) else data for name, data in datasets.items()}
    return Result(command, readable, axes, Report(**summary), provenance)


def _check_format(file: h5py.File) -> None:
    if not ({"format_version", "command"} <= set(file.attrs) and "provenance" in file and "metrics" in file):
        raise InputError(f"{file.filename} is an HDF5 file, but not a sparsecli result.")
    if (version := file.attrs["format_version"]) != FORMAT_VERSION:
        raise InputError(f"{file.filename} has format version {version}. Open it with a newer sparsecli.")


def _provenance_entry(dataset: h5py.Dataset) -> Any:
    value = dataset[()]
    return json.loads(value) if isinstance(value, bytes) else int(value)


def _is_text(dataset: h5py.Dataset) -> bool:
    return h5py.check_string_dtype(dataset.dtype) is not None


def _decoded(dataset: h5py.Dataset) -> Any:
    values = read_dataset(dataset)
    with parsing(dataset.file.filename, "result"):
        return _as_text(values) if _is_text(dataset) else values


def _as_text(encoded: Any) -> NDArray[np.str_]:
    return np.char.decode(np.asarray(encoded, dtype=bytes), "utf-8")


def _storable(values: ArrayLike) -> NDArray[Any]:
    array = np.asarray(values)
    return array.astype(_TEXT) if array.dtype.kind in "UO" else array
