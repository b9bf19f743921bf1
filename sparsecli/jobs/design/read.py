"""The slices that a design learns from, and those that it is tried on."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.formats.scans.frames import frame_pieces
from sparsecli.formats.scans.inputs import ScanInputs
from sparsecli.formats.scans.scan import Scan
from sparsecli.formats.scans.survey import assumptions, contents
from sparsecli.mri import sampling
from sparsecli.mri.design import MAX_LINES
from sparsecli.mri.frames import ScanPiece
from sparsecli.mri.layout import Centring

# Slices that are read, over all scans. More change a design little, and each is held in memory.
MAX_SLICES = 16
# One slice in so many is kept out of training, to compare the masks on.
TEST_ONE_IN = 4

ScanOpener = Callable[[], AbstractContextManager[Scan]]


@dataclass(frozen=True)
class TrainingSlices:
    """Full slices with one number of lines."""

    slices: list[ScanPiece]
    scans: Array
    """The number of each slice's scan."""
    test_slices: list[ScanPiece]
    """Empty if there are too few to spare any."""
    allowed: Array
    """The centred lines that every slice has. The rest are padding."""
    centring: Centring
    """The first scan's."""
    available: int
    """The slices that the scans hold."""
    read: list[str]
    assumed: list[str]


def gather(scans: Sequence[ScanOpener]) -> TrainingSlices:
    """Check one slice or more of every scan, and keep slices from all over them."""
    chosen: list[ScanPiece] = []
    owners: list[int] = []
    read, assumed, centring, lines, available = [], [], Centring(), 0, 0
    sampled = sampling.evenly_spaced(len(scans), MAX_SLICES)
    for number, opener in enumerate(scans):
        with opener() as scan:
            _require_lines(scan, lines)
            inputs = ScanInputs.gather(scan)
            if number == 0:
                read, assumed, centring = contents(inputs), assumptions(inputs), inputs.centring
            lines, available = scan.matrix[1], available + len(scan)
            slices = _full_slices(inputs, MAX_SLICES // len(sampled))
            if number in sampled:
                chosen += slices
                owners += [number] * len(slices)
    is_test = [len(chosen) >= TEST_ONE_IN and at % TEST_ONE_IN == 1 for at in range(len(chosen))]
    return TrainingSlices(
        [piece for piece, spared in zip(chosen, is_test, strict=True) if not spared],
        np.array(owners)[np.logical_not(is_test)],
        [piece for piece, spared in zip(chosen, is_test, strict=True) if spared],
        np.logical_and.reduce([piece.mask.any(axis=0) for piece in chosen]),
        centring,
        available,
        read,
        assumed,
    )


def _require_lines(scan: Scan, lines: int) -> None:
    """Refuse a scan that has no phase-encode lines to choose from, or not as many as those before it."""
    if not scan.is_cartesian or scan.is_volume:
        kind = "is a 3-D scan" if scan.is_cartesian else "has a trajectory"
        raise InputError(f"{scan.name} {kind}. A design chooses the lines of a Cartesian 2-D scan.")
    if scan.matrix[1] > MAX_LINES:
        raise InputError(f"{scan.name} has {scan.matrix[1]:,} lines. The limit of a design is {MAX_LINES:,}.")
    if lines and scan.matrix[1] != lines:
        raise InputError(
            f"{scan.name} has {scan.matrix[1]} phase-encode lines, and the first scan has {lines}. "
            "Train on scans with one number of lines."
        )


def _full_slices(inputs: ScanInputs, count: int) -> list[ScanPiece]:
    """Evenly spaced slices that are not empty, and at least one."""
    telling = next(iter(inputs.unread))
    spaced = (next(frame_pieces(inputs, int(at))) for at in sampling.evenly_spaced(len(inputs.scan), count))
    slices = [piece for piece in spaced if piece.samples.any()] or [next(frame_pieces(inputs, telling))]
    for piece in slices:
        # An asymmetric echo shortens every line alike, and leaves none out.
        has_every_line = sampling.is_unbroken(piece.mask) and piece.mask.any(axis=0).all()
        if not ((piece.is_complete or has_every_line) and piece.samples.any()):
            raise InputError(
                f"{piece.name} is undersampled: it has {piece.mask.mean():.0%} of its samples. "
                "A design is learned from fully sampled scans."
            )
    return slices
