"""The pieces of a reconstruction: each slice with its mask, maps and reference, and a worker's part."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.errors import InputError, counted
from sparsecli.core.progress import Progress, no_progress
from sparsecli.formats.kspace import Scan, read_mask
from sparsecli.formats.stacks import Stack
from sparsecli.linear.operators import Array
from sparsecli.mri.fourier import coil_combined
from sparsecli.mri.sampling import is_padded_full_scan, is_unbroken, measured_samples, thinned_lines
from sparsecli.mri.scores import Score, score
from sparsecli.mri.slices import SliceImage, reconstruct_slice
from sparsecli.mri.solver import Settings


@dataclass(frozen=True)
class Piece:
    """One slice, read and checked."""

    name: str
    kspace: Array
    mask: Array
    is_complete: bool
    maps: Array | None
    reference: Array | None
    """An image, or the k-space [coil, readout, phase] of a full scan."""
    ignored_samples: int
    """Those that are not zero although the scan's own mask calls them unmeasured."""


@dataclass(frozen=True)
class Answer:
    """A piece's image, and its score if it has a reference that is not empty."""

    result: SliceImage
    mask: Array
    reference: Array | None
    score: Score | None
    zero_filled_score: Score | None
    ignored_samples: int


@dataclass(frozen=True)
class Inputs:
    """Everything that a reconstruction reads, still on disk."""

    scan: Scan
    mask: Stack | None = None
    maps: Stack | None = None
    reference: Stack | None = None
    undersample: float | None = None

    def __len__(self) -> int:
        return len(self.scan.kspace)

    def piece(self, index: int) -> Piece:
        """Read one slice."""
        source, plane = self.scan.kspace, self.scan.kspace.shape[2:]
        name = f"{source.name}, slice {index}" if len(self) > 1 else source.name
        kspace, ignored = source.read(index), 0
        declared = (
            None if self.scan.mask is None else _fitted(read_mask(self.scan.mask, index, plane), kspace)
        )
        if declared is not None:
            ignored = int(((np.abs(kspace) > 0).any(axis=0) & ~declared).sum())
            kspace = np.where(declared, kspace, 0)
        chosen = None if self.mask is None else _fitted(read_mask(self.mask, index, plane), kspace)
        if chosen is not None:
            kspace = np.where(chosen | np.isfinite(kspace), kspace, 0)
        kspace = _finite(kspace, name, "Set unmeasured samples to zero, or leave them out with --mask.")

        mask = measured_samples(kspace, declared)
        if self.undersample is not None:
            if not is_unbroken(mask):
                raise InputError(
                    f"{name} is already undersampled: it has {mask.mean():.0%} of its samples. "
                    "--undersample needs a full scan; leave it out."
                )
            chosen = thinned_lines(plane[1], self.undersample)
        reference = None
        if self.reference is not None:
            reference = _finite(self.reference.read(index), self.reference.name)
        elif self.undersample is not None:
            reference = kspace
        if chosen is not None:
            if mask.any() and not (mask & chosen).any():
                raise InputError(
                    f"{name}: the mask keeps none of its samples. In a mask, true means measured."
                )
            mask = mask & chosen
        maps = None if self.maps is None else _finite(self.maps.read(index), self.maps.name)
        nothing_left_out = all(given is None or given.all() for given in (declared, chosen))
        return Piece(
            name, kspace, mask, nothing_left_out and is_padded_full_scan(mask), maps, reference, ignored
        )


def solve_piece(
    piece: Piece, *, settings: Settings, keep_maps: bool, threads: int = 1, progress: Progress = no_progress
) -> Answer:
    """Reconstruct a slice, and only then look at its reference."""
    try:
        result = reconstruct_slice(
            piece.kspace,
            piece.mask,
            settings,
            is_complete=piece.is_complete,
            maps=piece.maps,
            keep_maps=keep_maps,
            threads=threads,
            progress=progress,
        )
    except InputError as error:
        raise InputError(f"{piece.name}: {error}") from error
    reference, achieved, baseline = piece.reference, None, None
    if reference is not None:
        reference = coil_combined(reference) if reference.ndim == 3 else np.abs(reference)
        if reference.any():
            achieved, baseline = score(result.magnitude, reference), score(result.zero_filled, reference)
    return Answer(result, piece.mask, reference, achieved, baseline, piece.ignored_samples)


def _fitted(mask: Array, kspace: Array) -> Array:
    """A square mask, transposed if that is how the data lies: its shape cannot tell the phase direction."""
    is_square = mask.shape[0] == mask.shape[1]
    if is_square and np.array_equal(mask.T, (np.abs(kspace) > 0).any(axis=0)):
        return mask.T
    return mask


def _finite(values: Array, name: str, remedy: str = "Replace them.") -> Array:
    with np.errstate(over="ignore"):
        values = values.astype(np.complex64, copy=False)
    if not (finite := np.isfinite(values)).all():
        first = tuple(int(index) for index in np.argwhere(~finite)[0])
        raise InputError(
            f"{name} has {counted(int((~finite).sum()), 'value that is', 'values that are')} not finite "
            f"(NaN, infinite or past 3e38), the first at {first}. {remedy}"
        )
    return values
