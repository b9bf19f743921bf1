"""Frames that are sampled on the grid, and their calibration: alone, or from their pooled samples."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.linear.admm import Term
from sparsecli.linear.least_squares import Misfit
from sparsecli.mri import sampling
from sparsecli.mri.calibration import Calibration, calibrate
from sparsecli.mri.coils import live_coils, smooth_phase
from sparsecli.mri.encoding import HOLD_ONE_IN, SampledFourier, Sense
from sparsecli.mri.espirit import MIN_CALIBRATION_SIDE
from sparsecli.mri.frames import Frame, ScanPiece
from sparsecli.mri.layout import Layout
from sparsecli.mri.levels import noise_level
from sparsecli.mri.strips import StripMisfit

# Coils in one term of the objective, which is what a thread takes at a time.
COILS_PER_TERM = 4
# A frame with this many centre lines gets maps of its own, which follow any motion.
OWN_CENTRE_LINES = 16


@dataclass(frozen=True)
class GridEncoding:
    """The `Encoding` of the samples [coil, sample] that a mask [row, column] marks."""

    samples: Array
    mask: Array
    noise_gain = 1.0

    @functools.cached_property
    def transform(self) -> SampledFourier:
        return SampledFourier(self.mask)

    @functools.cached_property
    def data(self) -> Array:
        return self.transform.samples(sampling.on_grid(self.samples, self.mask))

    @property
    def sampled(self) -> float:
        return float(self.mask.mean())

    @property
    def total_weight(self) -> float:
        return float(self.mask.sum())

    @property
    def lines(self) -> Array | None:
        return np.asarray(self.mask.any(axis=1)) if sampling.has_lines(self.mask) else None

    @property
    def spectrum(self) -> Array:
        return np.asarray(fft.ifftshift(self.mask))

    def smooth_phase(self, maps: Array) -> Array | None:
        region = sampling.calibration_region(self.mask)
        if min(sampling.region_shape(region)) < MIN_CALIBRATION_SIDE:
            return None
        numbers = np.cumsum(self.mask).reshape(self.mask.shape) - 1
        return smooth_phase(self.samples[:, numbers[region]], region, maps)

    def plain_estimate(self, maps: Array) -> Array:
        return Sense(self.transform, maps).adjoint(self.data)

    def misfits(self, maps: Array, plain_estimate: Array) -> list[Term]:
        if self.transform.has_whole_rows:
            return [StripMisfit(self.transform.measured, maps, self.data)]
        blocks = [slice(first, first + COILS_PER_TERM) for first in range(0, len(maps), COILS_PER_TERM)]
        return [Misfit(Sense(self.transform, maps[block]), self.data[block]) for block in blocks]

    def folds(self, seed: int) -> list[Self]:
        """The centre stays, as the maps and the phase came from it."""
        outer, region = self.mask.copy(), sampling.calibration_region(self.mask)
        if self.lines is None:
            outer[region] = False
            folds = [outer & (np.random.default_rng(seed).random(outer.shape) < 1 / HOLD_ONE_IN)]
        else:
            outer[region[0]] = False
            lines, rows = np.flatnonzero(outer.any(axis=1)), np.arange(len(outer))[:, None]
            ranked = lines[np.argsort(np.abs(lines - len(outer) // 2 + 0.25))]
            # A few lines are a noisy sample, so they get a second fold.
            folds = [outer & np.isin(rows, ranked[first::HOLD_ONE_IN]) for first in range(1, HOLD_ONE_IN, 2)]
        masks = [self.mask & ~held for held in folds if 0 < held.sum() < self.mask.sum()]
        return [type(self)(self.samples[:, kept[self.mask]], kept) for kept in masks]


def grid_frames(pieces: Sequence[ScanPiece]) -> list[Frame]:
    """Calibrate pieces that are not empty. Frames that are short of centre lines share their maps."""
    # The solver wants measured lines as rows: they are then contiguous, and the FFTs across them faster.
    columns, rows = (np.mean([piece.mask.any(axis=axis) for piece in pieces]) for axis in (0, 1))
    layout = dataclasses.replace(pieces[0].layout, is_turned=bool(columns <= rows))
    turned = [_turned(piece, layout) for piece in pieces]
    is_pooled = len(pieces) > 1 and any(map(wants_pooled_maps, pieces))
    if is_pooled:
        calibrations = [_calibrate_pooled(turned)] * len(pieces)
    else:
        calibrations = _on_one_scale([_calibrate(piece) for piece in turned])
    return [
        Frame(
            GridEncoding(calibration.virtual(own.samples), own.mask),
            calibration,
            layout,
            layout.plain_image(piece.kspace()),
            is_pooled,
        )
        for piece, own, calibration in zip(pieces, turned, calibrations, strict=True)
    ]


def wants_pooled_maps(piece: ScanPiece) -> bool:
    """Whether a frame's maps would be better for the other frames' samples."""
    has_maps = piece.is_plane or piece.maps is not None or piece.centre is not None or len(piece.samples) == 1
    return not has_maps and _centre_lines(piece) < OWN_CENTRE_LINES


def _centre_lines(piece: ScanPiece) -> int:
    return min(sampling.region_shape(sampling.calibration_region(piece.mask)))


def _turned(piece: ScanPiece, layout: Layout) -> ScanPiece:
    mask = layout.turn(piece.mask)
    numbers = layout.turn(np.cumsum(piece.mask).reshape(piece.mask.shape) - 1)
    maps, centre = (None if planes is None else layout.turn(planes) for planes in (piece.maps, piece.centre))
    samples = piece.samples.take(numbers[mask], axis=1)
    return dataclasses.replace(piece, samples=samples, mask=mask, maps=maps, centre=centre)


def _calibrate(piece: ScanPiece) -> Calibration:
    centres = [] if piece.centre is None else [piece.centre]
    try:
        return calibrate(piece.kspace(), piece.mask, piece.maps, centres=centres, noise=piece.noise)
    except InputError as error:
        raise InputError(f"{piece.name}: {error}") from error


def _on_one_scale(calibrations: list[Calibration]) -> list[Calibration]:
    scale = max(one.scale for one in calibrations)
    noise = float(np.median([one.noise * one.scale for one in calibrations])) / scale
    return [dataclasses.replace(one, scale=scale, noise=noise) for one in calibrations]


def _calibrate_pooled(pieces: Sequence[ScanPiece]) -> Calibration:
    kspace, mask = sampling.pooled_kspace((piece.samples, piece.mask) for piece in pieces)
    peak = float(np.abs(kspace).max())
    live = live_coils(kspace / peak)
    noise: Array | float | None = pieces[0].noise
    if noise is None:
        noise = peak * float(np.median([noise_level(p.kspace()[live] / peak, p.mask) for p in pieces]))
    centres = [
        piece.kspace()[:, *sampling.calibration_region(piece.mask)]
        for piece in pieces
        if _centre_lines(piece) >= MIN_CALIBRATION_SIDE
    ]
    try:
        return calibrate(kspace, mask, None, centres=centres, noise=noise)
    except InputError as error:
        raise InputError(f"{pieces[0].name}, with the other frames: {error}") from error
