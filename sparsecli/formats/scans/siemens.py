"""Siemens raw data (twix, .dat), of software VB to XA, as ISMRMRD's acquisitions.

twixtools supplies the layouts and parses the protocol. Its `read_twix` keeps an object for every channel of
every readout, and goes on past damage, so the blocks are walked here.
"""

import contextlib
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy.spatial.transform import Rotation

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, import_extra
from sparsecli.formats.faults import damaged, parsing
from sparsecli.formats.scans import acquisitions as table
from sparsecli.formats.scans.description import ScanDescription
from sparsecli.formats.scans.siemens_protocol import describe, dwell_time

_KIND = "Siemens raw file"
_FLAGS = {
    table.NOISE: ("NOISEADJSCAN",),
    table.CALIBRATION: ("PATREFSCAN",),
    table.CALIBRATION_AND_IMAGING: ("PATREFANDIMASCAN",),
    table.REVERSED: ("REFLECT",),
    table.PHASE_CORRECTION: ("PHASCOR",),
    table.DUMMY: (
        "RTFEEDBACK",
        "HPFEEDBACK",
        "PHASESTABSCAN",
        "REFPHASESTABSCAN",
        "RETRO_DUMMYSCAN",
        "noname60",
    ),
}
_COUNTERS = dict(zip(("Lin", "Par"), table.STEPS, strict=True)) | {
    "Ave": "average",
    "Sli": "slice",
    "Eco": "contrast",
    "Phs": "phase",
    "Rep": "repetition",
    "Set": "set",
    "Seg": "segment",
}
# The bytes that may follow the start of the closing block, and of one that does not name its measurement.
_MAX_TAIL, _MAX_PADDING = 1 << 16, 1024
_LENGTH_BITS = 25
# Noise scans have a dwell time of their own, in microseconds. Under VB they have 130 Hz per pixel.
_NOISE_DWELL, _VB_NOISE_BANDWIDTH = 5.0, 130


@dataclass(frozen=True)
class _Measurement:
    protocol: dict[str, Any]
    offsets: Array
    heads: Array


class SiemensAcquisitions(table.Acquisitions):
    """One measurement of an open file: the last, which is the scan itself, or the `chosen` one, from 1."""

    remedy = "Export it from the scanner again."

    def __init__(self, path: Path, file: BinaryIO, chosen: str | None) -> None:
        self._twixtools = import_extra("twixtools", extra="siemens", purpose="Reading Siemens raw data")
        self.source, self._file, self._size = str(path), file, path.stat().st_size
        spans = self._spans()
        numbers = [str(number) for number in range(1, len(spans) + 1)]
        if chosen not in (None, *numbers):
            raise InputError(
                f"{path} has measurements 1 to {len(spans)}. --dataset takes one of these numbers."
            )
        last = numbers.index(chosen or numbers[-1])
        self.notes = (f"measurement {last + 1} of {len(spans)} (--dataset)",) if len(spans) > 1 else ()
        scan = self._measurement(*spans[last])
        self._protocol, self._offsets, self._heads = scan.protocol, scan.offsets, scan.heads
        if last and not self._flagged(scan.heads, "NOISEADJSCAN").any():
            self._borrow_noise(spans[:last])

    def description(self) -> ScanDescription:
        """What the protocol says, with the centre that the readouts' own headers give."""
        index = self.index()
        is_imaging = ~table.has(index, table.NOISE | table.NOT_IMAGING | table.CALIBRATION)
        is_imaging |= table.has(index, table.CALIBRATION_AND_IMAGING)
        if not is_imaging.any():
            raise InputError(f"{self.source} has no imaging data. Is it an adjustment or a noise scan?")
        first = self._heads[np.argmax(is_imaging)]
        centres = int(first["CenterLin"]), int(first["CenterPar"])
        return describe(self._protocol, index[is_imaging], centres, self.source)

    def index(self) -> Array:
        heads, index = self._heads, np.zeros(len(self._heads), table.INDEX)
        index["row"], index["scan_counter"] = np.arange(len(index)), heads["ScanCounter"]
        index["number_of_samples"], index["active_channels"] = heads["SamplesInScan"], heads["UsedChannels"]
        index["discard_pre"], index["discard_post"] = heads["CutOff"]["Pre"], heads["CutOff"]["Post"]
        index["center_sample"] = heads["CenterCol"]
        for theirs, ours in _COUNTERS.items():
            index[ours] = heads["Counter"][theirs]
        for place, letter in enumerate("abcde"):
            index["user"][:, place] = heads["Counter"][f"Id{letter}"]
        for flag, names in _FLAGS.items():
            index["flags"][self._flagged(heads, *names)] |= flag
        noise_dwell = 1e6 / _VB_NOISE_BANDWIDTH / heads["SamplesInScan"] if self._is_vb else _NOISE_DWELL
        index["sample_time_us"] = np.where(
            table.has(index, table.NOISE), noise_dwell, dwell_time(self._protocol)
        )
        return index

    def samples(self, entries: Array) -> Iterator[tuple[Array, Array]]:
        skipped = self._channel_bytes // 8
        for row, coils, count in entries[["row", "active_channels", "number_of_samples"]].tolist():
            self._file.seek(int(self._offsets[row]) + self._leading_bytes)
            block = np.empty((coils, skipped + count), "<c8")
            if self._file.readinto(block) < block.nbytes:  # type: ignore[attr-defined]
                raise damaged(self.source, _KIND, "it was cut while it was read")
            yield block[:, skipped:], np.zeros(0, np.float32)

    def placement(self, row: int) -> Array:
        stored = self._heads[row]["SliceData"]
        scalar, *vector = stored["Quaternion"].astype(float)
        if not np.isclose(np.linalg.norm([scalar, *vector]), 1, atol=1e-3):
            return np.zeros((4, 3))
        phase, read, normal = Rotation.from_quat([*vector, scalar]).as_matrix().T
        return np.array([read, phase, normal, stored["SlicePos"].tolist()])

    def _spans(self) -> list[tuple[int, int]]:
        """Where each measurement starts and ends. A file of VB has no table of them, and only one."""
        layouts, table_type = self._twixtools.mdh_def, self._twixtools.hdr_def.MultiRaidFileHeader
        start = self._file.read(table_type.itemsize)
        if len(start) < table_type.itemsize:
            raise damaged(self.source, _KIND, f"it has only {len(start):,} bytes")
        self._is_vb = not self._twixtools.helpers.idea_version_check(self._file)[0]
        self._head_type = np.dtype(layouts.VB17_header if self._is_vb else layouts.Scan_header)
        # Under VB each channel repeats the whole header. Later a short one of its own follows that.
        self._leading_bytes = 0 if self._is_vb else self._head_type.itemsize
        self._channel_bytes = np.dtype(
            layouts.VB17_header if self._is_vb else layouts.Channel_header
        ).itemsize
        if self._is_vb:
            return [(0, self._size)]
        listed = np.frombuffer(start, table_type)[0]
        entries = listed["entry"][: listed["hdr"]["count_"]][["off_", "len_"]].tolist()
        # The length stays 0 where the file was exported before the scanner closed it.
        spans = [(offset, offset + length if length else self._size) for offset, length in entries]
        if not spans:
            raise damaged(self.source, _KIND, "it lists no measurement")
        if (needed := max(max(span) for span in spans)) > self._size:
            raise damaged(self.source, _KIND, f"it should have {needed:,} bytes, and has {self._size:,}")
        return spans

    def _measurement(self, start: int, stop: int) -> _Measurement:
        self._file.seek(start)
        opening = self._file.read(16)
        protocol_bytes = int.from_bytes(opening[:4], "little")
        if not opening[8:].startswith(b"Config"):
            raise damaged(self.source, _KIND, f"no protocol starts at byte {start:,}")
        if start + protocol_bytes >= stop:
            raise damaged(self.source, _KIND, "it ends within its protocol")
        self._file.seek(start)
        with parsing(self.source, _KIND), contextlib.redirect_stdout(io.StringIO()):
            protocol = self._twixtools.twixprot.parse_twix_hdr(self._file)
        return _Measurement(protocol, *self._walk(start + protocol_bytes, stop))

    def _walk(self, position: int, stop: int) -> tuple[Array, Array]:
        """The offsets and the headers of the readouts, each of which says how long it is."""
        offsets, heads, scan_id = list[int](), bytearray(), None
        closing, physiology = self._bits("ACQEND"), self._bits("SYNCDATA")
        while position + self._head_type.itemsize <= stop:
            self._file.seek(position)
            stored = self._file.read(self._head_type.itemsize)
            head = np.frombuffer(stored, self._head_type)[0]
            flags, coils, samples = (
                int(head["EvalInfoMask"]),
                int(head["UsedChannels"]),
                int(head["SamplesInScan"]),
            )
            is_last = stop - position <= (_MAX_TAIL if head["MeasUID"] == scan_id else _MAX_PADDING)
            if flags & closing and is_last:
                return np.array(offsets, np.int64), np.frombuffer(heads, self._head_type)
            if flags & physiology:
                length = int(head["FlagsAndDMALength"]) % (1 << _LENGTH_BITS)
                is_whole = length >= len(stored)
            else:
                length = self._leading_bytes + coils * (self._channel_bytes + 8 * samples)
                scan_id = head["MeasUID"] if scan_id is None else scan_id
                is_whole = coils * samples > 0 and head["MeasUID"] == scan_id
                offsets.append(position)
                heads += stored
            if not is_whole or flags & closing:
                raise damaged(
                    self.source, _KIND, f"the block at byte {position:,} is not a readout of this scan"
                )
            position += length
        raise damaged(self.source, _KIND, f"it ends after {len(offsets):,} readouts, with no closing block")

    def _borrow_noise(self, spans: list[tuple[int, int]]) -> None:
        """From the latest adjustment that measured it with as many coils."""
        for span in reversed(spans):
            earlier = self._measurement(*span)
            is_noise = self._flagged(earlier.heads, "NOISEADJSCAN")
            is_noise &= np.isin(earlier.heads["UsedChannels"], self._heads["UsedChannels"][-1:])
            if is_noise.any():
                self._offsets = np.append(self._offsets, earlier.offsets[is_noise])
                self._heads = np.append(self._heads, earlier.heads[is_noise])
                return

    def _bits(self, *names: str) -> int:
        return sum(1 << self._twixtools.mdh_def.mask_dict[name] for name in names)

    def _flagged(self, heads: Array, *names: str) -> Array:
        return np.asarray(heads["EvalInfoMask"] & np.uint64(self._bits(*names)) != 0)
