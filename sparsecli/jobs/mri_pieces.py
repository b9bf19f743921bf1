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
    samples: Array
    """[coil, measured sample]: only these travel to the worker."""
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
        """Read one slice. Workers wait for this, so it passes over the coils as seldom as it can."""
        source = self.scan.kspace
        name = f"{source.name}, slice {index}" if len(self) > 1 else source.name
        kspace = _single_precision(source.read(index))
        finite = _finite_positions(kspace)
        filled = np.asarray(kspace.any(axis=0) & finite)
        declared, chosen = (_read_mask(stack, index, filled) for stack in (self.scan.mask, self.mask))
        for given in declared, chosen:
            finite = finite if given is None else finite | ~given
        _require_finite(finite, name, "Set unmeasured samples to zero, or leave them out with --mask.")
        ignored = 0 if declared is None else int((filled & ~declared).sum())

        mask = measured_samples(filled, declared)
        reference = _read_finite(self.reference, index)
        if self.undersample is not None:
            if not is_unbroken(mask):
                raise InputError(
                    f"{name} is already undersampled: it has {mask.mean():.0%} of its samples. "
                    "--undersample needs a full scan; leave it out."
                )
            chosen = thinned_lines(mask.shape[1], self.undersample)
            reference = np.where(mask, kspace, 0) if reference is None else reference
        if chosen is not None:
            if mask.any() and not (mask & chosen).any():
                raise InputError(
                    f"{name}: the mask keeps none of its samples. In a mask, true means measured."
                )
            mask = mask & chosen
        is_complete = all(
            given is None or given.all() for given in (declared, chosen)
        ) and is_padded_full_scan(mask)
        samples = kspace.reshape(len(kspace), -1).take(np.flatnonzero(mask), axis=1)
        return Piece(name, samples, mask, is_complete, _read_finite(self.maps, index), reference, ignored)


def solve_piece(
    piece: Piece, *, settings: Settings, keep_maps: bool, threads: int = 1, progress: Progress = no_progress
) -> Answer:
    """Reconstruct a slice, and only then look at its reference."""
    kspace = np.zeros((len(piece.samples), *piece.mask.shape), piece.samples.dtype)
    kspace.reshape(len(kspace), -1)[:, np.flatnonzero(piece.mask)] = piece.samples
    try:
        result = reconstruct_slice(
            kspace,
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


def _read_mask(stack: Stack | None, index: int, filled: Array) -> Array | None:
    if stack is None:
        return None
    mask = read_mask(stack, index, filled.shape)
    # On a square plane a mask's shape cannot tell the phase direction, but the data can.
    return mask.T if np.array_equal(mask.T, filled) else mask


def _read_finite(stack: Stack | None, index: int) -> Array | None:
    if stack is None:
        return None
    values = _single_precision(stack.read(index))
    _require_finite(_finite_positions(values), stack.name, "Replace them.")
    return values


def _single_precision(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return values.astype(np.complex64, copy=False)


def _finite_positions(planes: Array) -> Array:
    return np.asarray(np.isfinite(planes).reshape(-1, *planes.shape[-2:]).all(axis=0))


def _require_finite(finite: Array, name: str, remedy: str) -> None:
    if len(positions := np.argwhere(~finite)):
        raise InputError(
            f"{name} is not finite (NaN, infinite or past 3e38) at {counted(len(positions), 'position')}, "
            f"first at readout {positions[0, 0]}, phase {positions[0, 1]}. {remedy}"
        )
