"""ISMRMRD files: their table of acquisitions, and what their header says of those."""

from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.formats.faults import parsing
from sparsecli.formats.machine import require_memory
from sparsecli.formats.scans.acquisitions import FREE_COUNTERS, HEAD, IDX, INDEX, Acquisitions
from sparsecli.formats.scans.description import ScanDescription, Space
from sparsecli.formats.scans.mrd_header import Header
from sparsecli.formats.scans.scan import ISMRMRD

_VECTORS = ("read_dir", "phase_dir", "slice_dir", "position")
_HEAD, _IDX, _FREE = (kind.names or () for kind in (HEAD, IDX, FREE_COUNTERS))
# Rows read at a time. More saves little time and costs memory.
_BLOCK_ROWS = 512


def describe(xml: Any, source: str) -> ScanDescription:
    """The first encoding of the header in the dataset 'xml'."""
    header = Header.read(xml, source)
    if not (encodings := header.encodings()):
        raise header.error("encoding", "is missing")
    encoding, system = encodings[0], "acquisitionSystemInformation"
    encoded, image = (Space(encoding.matrix(s), encoding.spacing(s)) for s in ("encodedSpace", "reconSpace"))
    steps = [f"encodingLimits/kspace_encoding_step_{step}" for step in (1, 2)]
    centres, last_line = (
        tuple(encoding.count(f"{step}/center") for step in steps),
        encoding.count(f"{steps[0]}/maximum"),
    )
    lasts = {name: encoding.count(f"encodingLimits/{name}/maximum") for name in ("slice", "contrast")}
    is_epi = encoding.text("trajectoryDescription/identifier").lower().endswith("epi")
    has_limits = centres[0] is not None
    return ScanDescription(
        ISMRMRD,
        encoded,
        image,
        centres,
        line_limits=(encoding.count(f"{steps[0]}/minimum") or 0, last_line)
        if has_limits and last_line
        else None,
        last_values={name: last for name, last in lasts.items() if last is not None},
        trajectory="epi" if is_epi else encoding.text("trajectory").lower() or "cartesian",
        coils=header.count(f"{system}/receiverChannels"),
        noise_bandwidth=header.number(f"{system}/relativeReceiverNoiseBandwidth") or 1.0,
        has_separate_calibration=encoding.text("parallelImaging/calibrationMode") in ("separate", "external"),
        is_mirrored="siemens" in header.text(f"{system}/systemVendor").lower(),
    )


class IsmrmrdAcquisitions(Acquisitions):
    """The dataset 'data' of an ISMRMRD file."""

    remedy = "Mend it, or convert the scan again."

    def __init__(self, dataset: Any, source: str) -> None:
        self._dataset, self.source = dataset, source
        if not isinstance(dataset, h5py.Dataset) or dataset.ndim != 1:
            raise self._not_ismrmrd("is not a list")
        self._require_fields(dataset.dtype, ["head", "traj", "data"])
        self._require_fields(dataset.dtype["head"], ["idx", *_HEAD])
        self._require_fields(dataset.dtype["head"]["idx"], [*_IDX])
        self._row_dtype = np.dtype([(name, dataset.dtype[name]) for name in ("traj", "data")])
        self._row_type = h5py.h5t.py_create(self._row_dtype)

    def index(self) -> Array:
        require_memory(4 * len(self._dataset) * INDEX.itemsize, f"The index of {self.source}")
        index = np.zeros(len(self._dataset), INDEX)
        stored = self._dataset.dtype["head"]["idx"]
        free = [name for name in _FREE if name in stored.names and stored[name].shape == INDEX[name].shape]
        index["row"] = np.arange(len(index))
        for start in range(0, len(index), _BLOCK_ROWS):
            block = index[start : start + _BLOCK_ROWS]
            with parsing(self.source, "ISMRMRD file"):
                heads = self._heads(start, start + len(block))
            for name in _HEAD:
                block[name] = heads[name]
            for name in (*_IDX, *free):
                block[name] = heads["idx"][name]
        return index

    def placement(self, row: int) -> Array:
        with parsing(self.source, "ISMRMRD file"):
            head = self._dataset[row]["head"]
        return np.array([head[name] if name in head.dtype.names else np.zeros(3) for name in _VECTORS])

    def samples(self, entries: Array) -> Iterator[tuple[Array, Array]]:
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
