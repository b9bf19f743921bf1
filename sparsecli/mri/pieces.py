"""A piece of a reconstruction, and a worker's part in it."""

import dataclasses
import functools
from dataclasses import dataclass, field

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.core.progress import Progress, no_progress
from sparsecli.mri.layout import Layout
from sparsecli.mri.scores import Agreement, ImageScore, agreement, foreground_coverage, score
from sparsecli.mri.slices import SliceImage, reconstruct_slice
from sparsecli.mri.solver import ReconstructionSettings


@dataclass(frozen=True)
class ScanPiece:
    """One slice, or one plane of a volume, read and checked."""

    name: str
    samples: Array
    """[coil, measured sample], as only these travel to the worker; with a trajectory [coil, shot, sample]."""
    mask: Array
    stored_mask: Array | None = None
    """The mask before readout oversampling was removed."""
    trajectory: Array | None = None
    is_complete: bool = False
    is_plane: bool = False
    layout: Layout = field(default_factory=Layout)
    centre: Array | None = None
    noise: Array | None = None
    maps: Array | None = None
    reference: Array | None = None
    """An image, or the k-space [coil, readout, phase] of a full scan."""
    reference_peak: float = 0.0
    """The whole volume's, if fastMRI's scores are wanted."""
    ignored_samples: int = 0
    """Those that are not zero although the scan's own mask calls them unmeasured."""

    def kspace(self) -> Array:
        """A Cartesian piece's samples on their grid [coil, readout, phase]."""
        kspace = np.zeros((len(self.samples), *self.mask.shape), self.samples.dtype)
        kspace.reshape(len(kspace), -1)[:, np.flatnonzero(self.mask)] = self.samples
        return kspace


@dataclass(frozen=True)
class SliceScores:
    """A slice against a reference that is not empty."""

    achieved: ImageScore
    zero_filled: ImageScore
    coverage_90: float | None


@dataclass(frozen=True)
class PieceResult:
    """A piece's image. A volume's planes are scored later, as slices."""

    result: SliceImage
    mask: Array
    reference: Array | None
    scores: SliceScores | None = None
    agreement: Agreement | None = None
    ignored_samples: int = 0
    is_whitened: bool = False


def solve_piece(
    piece: ScanPiece,
    *,
    settings: ReconstructionSettings,
    keep_maps: bool,
    threads: int = 1,
    progress: Progress = no_progress,
) -> PieceResult:
    """Reconstruct a piece, and only then look at its reference."""
    if piece.trajectory is not None:
        from sparsecli.mri.noncartesian import reconstruct_shots

        solve = functools.partial(reconstruct_shots, piece.samples, piece.trajectory, piece.mask.shape)
    else:
        solve = functools.partial(
            reconstruct_slice,
            piece.kspace(),
            piece.mask,
            is_complete=piece.is_complete,
            centre=piece.centre,
            layout=piece.layout,
        )
    try:
        result = solve(
            settings,
            noise=piece.noise,
            maps=piece.maps,
            keep_maps=keep_maps,
            threads=threads,
            progress=progress,
        )
    except InputError as error:
        raise InputError(f"{piece.name}: {error}") from error

    reference, peak = piece.reference, piece.reference_peak
    if reference is not None:
        reference = piece.layout.plain_image(reference) if reference.ndim == 3 else np.abs(reference)
    return PieceResult(
        result,
        piece.mask if piece.stored_mask is None else piece.stored_mask,
        reference,
        None if piece.is_plane else score_slice(result, reference),
        agreement(result.magnitude, reference, peak) if reference is not None and peak else None,
        piece.ignored_samples,
        is_whitened=piece.noise is not None,
    )


def score_slice(result: SliceImage, reference: Array | None) -> SliceScores | None:
    """None where there is nothing to score against."""
    if reference is None or not reference.any():
        return None
    covered = None if result.std is None else foreground_coverage(result.magnitude, result.std, reference)
    return SliceScores(score(result.magnitude, reference), score(result.zero_filled, reference), covered)


def thinned_piece(piece: ScanPiece, lines: Array) -> ScanPiece:
    """The slice as the faster scan would give it: with these lines alone, and no calibration scan."""
    kspace, mask = piece.kspace(), piece.mask & lines
    return dataclasses.replace(
        piece,
        samples=kspace[:, mask],
        mask=mask,
        is_complete=False,
        centre=None,
        reference=kspace,
        reference_peak=0.0,
    )
