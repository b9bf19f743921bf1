"""The table of an ISMRMRD file's acquisitions: an index of their headers, and their samples on demand."""

from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.formats.faults import parsing
from sparsecli.formats.machine import require_memory


def _flags(*numbers: int) -> np.uint64:
    return np.uint64(sum(1 << (number - 1) for number in numbers))


NOISE, CALIBRATION, CALIBRATION_AND_IMAGING, REVERSED = _flags(19), _flags(20), _flags(21), _flags(22)
PHASE_CORRECTION = _flags(24)
# Navigators, phase correction, feedback, dummy scans, coil correction and phase stabilisation.
NOT_IMAGING = _flags(23, 24, 26, 27, 28, 29, 30, 31)

COUNTERS = {
    "repetition": "repetition",
    "contrast": "contrast",
    "cardiac_phase": "phase",
    "acquisition_set": "set",
    "slice": "slice",
}
"""The counter behind each axis of the result."""
STEPS = ("kspace_encode_step_1", "kspace_encode_step_2")
_COUNTS = (
    "number_of_samples",
    "active_channels",
    "discard_pre",
    "discard_post",
    "center_sample",
    "encoding_space_ref",
    "trajectory_dimensions",
)
_HEAD = [("flags", "u8"), ("scan_counter", "u4"), ("sample_time_us", "f4"), *((n, "u2") for n in _COUNTS)]
_IDX = [(name, "u2") for name in (*COUNTERS.values(), *STEPS, "average")]
# Rows read at a time. More saves little time and costs memory.
_BLOCK_ROWS = 512


class Acquisitions:
    """The dataset 'data' of an ISMRMRD file."""

    def __init__(self, dataset: Any, source: str) -> None:
        self._dataset, self.source = dataset, source
        if not isinstance(dataset, h5py.Dataset) or dataset.ndim != 1:
            raise self._not_ismrmrd("is not a list")
        self._require_fields(dataset.dtype, ["head", "traj", "data"])
        self._require_fields(dataset.dtype["head"], ["idx", *(name for name, _ in _HEAD)])
        self._require_fields(dataset.dtype["head"]["idx"], [name for name, _ in _IDX])
        self._row_dtype = np.dtype([(name, dataset.dtype[name]) for name in ("traj", "data")])
        self._row_type = h5py.h5t.py_create(self._row_dtype)

    def index(self) -> Array:
        """The fields that place each acquisition, and its `row`: 50 bytes in place of its samples."""
        dtype = np.dtype([("row", "i4"), *_HEAD, *_IDX])
        require_memory(4 * len(self._dataset) * dtype.itemsize, f"The index of {self.source}")
        index = np.empty(len(self._dataset), dtype)
        index["row"] = np.arange(len(index))
        for start in range(0, len(index), _BLOCK_ROWS):
            block = index[start : start + _BLOCK_ROWS]
            with parsing(self.source, "ISMRMRD file"):
                heads = self._heads(start, start + len(block))
            for name, _ in _HEAD:
                block[name] = heads[name]
            for name, _ in _IDX:
                block[name] = heads["idx"][name]
        return index

    def head(self, row: int) -> Any:
        """The whole header of one acquisition."""
        with parsing(self.source, "ISMRMRD file"):
            return self._dataset[row]["head"]

    def samples(self, entries: Array) -> Iterator[tuple[Array, Array]]:
        """For each entry of the index, its samples [coil, sample] and its trajectory [sample, dimension]."""
        names = ["row", "active_channels", "number_of_samples", "trajectory_dimensions"]
        for start in range(0, len(entries), _BLOCK_ROWS):
            block = entries[start : start + _BLOCK_ROWS]
            stored = self._rows(block["row"])
            for (row, coils, count, dimensions), values, points in zip(
                block[names].tolist(), stored["data"], stored["traj"], strict=True
            ):
                if values.size != 2 * coils * count:
                    raise self.error(
                        row,
                        f"has number_of_samples {count} and active_channels {coils}, "
                        f"but holds {values.size // 2:,} samples",
                    )
                if dimensions and points.size != dimensions * count:
                    raise self.error(
                        row, f"has trajectory_dimensions {dimensions}, but {points.size:,} numbers in 'traj'"
                    )
                yield values.astype(np.float32, copy=False).view(np.complex64).reshape(coils, count), points

    def error(self, row: int, problem: str) -> InputError:
        """The error for an acquisition that cannot be right."""
        return InputError(
            f"Acquisition {row} of {self.source} {problem}. Mend it, or convert the scan again."
        )

    def require(self, entries: Array, is_right: Array, field: str, problem: str) -> None:
        """Refuse the first entry that is not right, with the value of its `field`."""
        if not is_right.all():
            entry = entries[np.argmin(is_right)]
            raise self.error(entry["row"], f"has {field} {entry[field]}, {problem}")

    def _heads(self, start: int, stop: int) -> Array:
        dataset, (dtype, offset) = self._dataset, self._dataset.dtype.fields["head"][:2]
        if dataset.chunks == (1,) and offset == 0 and not dataset.id.get_create_plist().get_nfilters():
            # As the format's own library writes them, a row is a chunk, whose bytes start with its header.
            chunks = (dataset.id.read_direct_chunk((row,))[1] for row in range(start, stop))
            return np.frombuffer(b"".join(chunk[: dtype.itemsize] for chunk in chunks), dtype)
        # Whole rows: asked for the header alone, HDF5 still reads the samples, and never frees them.
        heads: Array = dataset[start:stop]["head"]
        return heads

    def _rows(self, rows: Array) -> Array:
        """Rows in any order, in one call. h5py's own indexing wants them sorted, and is slower."""
        space, stored = self._dataset.id.get_space(), np.empty(len(rows), self._row_dtype)
        space.select_elements(rows[:, None].astype(np.uint64))
        with parsing(self.source, "ISMRMRD file"):
            self._dataset.id.read(h5py.h5s.create_simple(stored.shape), space, stored, self._row_type)
        return stored

    def _require_fields(self, dtype: np.dtype[Any], names: list[str]) -> None:
        for name in names:
            if name not in (dtype.names or ()):
                raise self._not_ismrmrd(f"has no field '{name}'")

    def _not_ismrmrd(self, problem: str) -> InputError:
        return InputError(f"{self.source} is laid out as ISMRMRD, but its 'data' {problem}.")


def has(entries: Array, flags: np.uint64) -> Array:
    """Which entries have any of the flags."""
    found: Array = entries["flags"] & flags != 0
    return found
