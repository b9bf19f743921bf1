"""A raw file's acquisitions, in ISMRMRD's terms: an index of their headers, and their samples on demand."""

import abc
from collections.abc import Iterator

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError


def _flags(*numbers: int) -> np.uint64:
    return np.uint64(sum(1 << (number - 1) for number in numbers))


NOISE, CALIBRATION, CALIBRATION_AND_IMAGING, REVERSED = _flags(19), _flags(20), _flags(21), _flags(22)
PHASE_CORRECTION, DUMMY = _flags(24), _flags(27)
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
HEAD = np.dtype(
    [("flags", "u8"), ("scan_counter", "u4"), ("sample_time_us", "f4"), *((name, "u2") for name in _COUNTS)]
)
IDX = np.dtype([(name, "u2") for name in (*COUNTERS.values(), *STEPS, "average")])
FREE_COUNTERS = np.dtype([("segment", "u2"), ("user", "u2", 8)])
"""A sequence may give these any meaning."""
INDEX = np.dtype([("row", "i4"), *HEAD.descr, *IDX.descr, *FREE_COUNTERS.descr])


class Acquisitions(abc.ABC):
    """The readouts of one scan, from which an image is sorted in the same way whatever wrote them."""

    source: str
    remedy: str
    """What to do about a readout that cannot be right."""

    @abc.abstractmethod
    def index(self) -> Array:
        """An `INDEX` entry for each acquisition, in the order of arrival."""

    @abc.abstractmethod
    def samples(self, entries: Array) -> Iterator[tuple[Array, Array]]:
        """For each entry of the index, its samples [coil, sample] and any trajectory's numbers."""

    @abc.abstractmethod
    def placement(self, row: int) -> Array:
        """The rows read_dir, phase_dir, slice_dir and position of one acquisition; zeros if unknown."""

    def error(self, row: int, problem: str) -> InputError:
        """The error for an acquisition that cannot be right."""
        return InputError(f"Acquisition {row} of {self.source} {problem}. {self.remedy}")

    def require(self, entries: Array, is_right: Array, field: str, problem: str) -> None:
        """Refuse the first entry that is not right, with the value of its `field`."""
        if not is_right.all():
            entry = entries[np.argmin(is_right)]
            raise self.error(entry["row"], f"has {field} {entry[field]}, {problem}")


def has(entries: Array, flags: np.uint64) -> Array:
    """Which entries have any of the flags."""
    found: Array = entries["flags"] & flags != 0
    return found


def kept_samples(entries: Array) -> Array:
    """How many samples each readout has, once those to discard are gone."""
    kept: Array = (
        entries["number_of_samples"].astype(np.int32) - entries["discard_pre"] - entries["discard_post"]
    )
    return kept


def numbered(*columns: Array) -> Array:
    """A number from 0 for each distinct combination of the columns' values, in their sorted order."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        numbers = np.unique(numbers * (int(column.max(initial=0)) + 1) + column, return_inverse=True)[1]
    return numbers
