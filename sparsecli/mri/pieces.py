"""A group of pieces, and a worker's part in it."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress
from sparsecli.mri.frames import ScanPiece
from sparsecli.mri.groups import reconstruct_group
from sparsecli.mri.images import SliceImage, empty_slice
from sparsecli.mri.scores import Agreement, ImageScore, agreement, foreground_coverage, score
from sparsecli.mri.solver import ReconstructionSettings


@dataclass(frozen=True)
class PieceGroup:
    """The unit of work: one slice's frames in a window of time, or a slab of a volume's planes."""

    pieces: list[ScanPiece]
    kept: dict[int, int]
    """For each piece whose image is wanted, its number in the whole scan. The rest only inform them.

    A volume off the grid is one piece, with the number of its first slice.
    """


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


def solve_group(
    group: PieceGroup,
    *,
    settings: ReconstructionSettings,
    keep_maps: bool,
    threads: int = 1,
    progress: Progress = no_progress,
) -> dict[int, PieceResult]:
    """Reconstruct the pieces, and only then look at their references. The keys are their numbers."""
    if group.pieces[0].mask.ndim == 3:
        return dict(enumerate(_volume_slices(group.pieces[0], settings, threads, progress), group.kept[0]))
    images = reconstruct_group(
        group.pieces, list(group.kept), settings, keep_maps=keep_maps, threads=threads, progress=progress
    )
    return {number: _scored(group.pieces[place], images[place]) for place, number in group.kept.items()}


def _volume_slices(
    piece: ScanPiece, settings: ReconstructionSettings, threads: int, progress: Progress
) -> Iterator[PieceResult]:
    from sparsecli.mri.volumes import reconstruct_volume

    images = [empty_slice(np.zeros(piece.mask.shape[:2], np.float32), None)] * piece.mask.shape[2]
    if piece.samples.any():
        images = reconstruct_volume(piece, settings, threads=threads, progress=progress)
    for index, image in enumerate(images):
        reference = None if piece.reference is None else piece.reference[..., index]
        yield _scored(dataclasses.replace(piece, mask=piece.mask[..., index], reference=reference), image)


def _scored(piece: ScanPiece, result: SliceImage) -> PieceResult:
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
