"""Radial and spiral frames. Their data term is ‖√w·(y − NUFFT·maps·u)‖²/2.

The weights w compensate the samples' density (Pipe and Menon, Magn. Reson. Med. 41, 1999).
"""

import dataclasses
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.linear.admm import Term
from sparsecli.linear.least_squares import NormalMisfit
from sparsecli.mri.calibration import Calibration, calibrate
from sparsecli.mri.coils import live_coils, smooth_phase
from sparsecli.mri.encoding import HOLD_ONE_IN, Sense
from sparsecli.mri.fourier import root_sum_of_squares, to_kspace
from sparsecli.mri.frames import Frame, ScanPiece
from sparsecli.mri.layout import Layout, resized_kspace
from sparsecli.mri.levels import outer_noise_level, outer_samples
from sparsecli.mri.nufft import NormalNufft, NormalSense, Nufft, WeightedNufft, density_weights
from sparsecli.mri.sampling import CALIBRATION_SIDE, Region, central_region
from sparsecli.mri.trajectories import solving_grid

# The centre serves for calibration as far out as the samples cover this share of its cells.
COVERED_SHARE = 0.8
# The centre is fitted on a grid this many cells wider, by this many steps. More steps amplify the noise.
CENTRE_MARGIN, CENTRE_STEPS = 16, 10
MIN_CENTRE_SIDE = 12


@dataclass(frozen=True)
class Shots:
    """Raw samples [coil, sample], at `points` [sample, axis] in cycles per pixel."""

    samples: Array
    points: Array
    shots: Array
    """The shot that each sample is part of."""
    nufft: Nufft
    weights: Array

    @classmethod
    def of(cls, pieces: Sequence[ScanPiece], grid: tuple[int, ...]) -> Self:
        """The shots of all these pieces."""
        samples = np.hstack([piece.samples.reshape(len(piece.samples), -1) for piece in pieces])
        points = np.vstack([np.reshape(piece.trajectory, (-1, len(grid))) for piece in pieces])  # type: ignore[arg-type]
        # In the order of the grid's rows, the samples find their cells in cache.
        order = np.argsort(points[:, 0], kind="stable")
        points, shots = points[order], order // pieces[0].samples.shape[-1]
        return cls(samples[:, order], points, shots, Nufft(points, grid), density_weights(points, grid))

    @functools.cached_property
    def gridded(self) -> Array:
        """The coils' plain images."""
        return self.nufft.adjoint(self.samples * self.weights)

    @functools.cached_property
    def gridded_kspace(self) -> Array:
        return to_kspace(self.gridded)

    @functools.cached_property
    def is_outer(self) -> Array:
        return outer_samples(self.points)

    @functools.cached_property
    def side(self) -> int:
        """That of the centre that they fill."""
        return min(_covered_side(self.points, self.nufft.shape, self.weights), *self.nufft.shape[-2:])

    @property
    def noise(self) -> float:
        """σ, from the outermost samples."""
        return outer_noise_level(self.samples[live_coils(self.samples)][:, self.is_outer])

    def fitted_centre(self) -> Array:
        """Each coil's central square or cube by least squares, as gridding alone is a few percent off."""
        cells, sides = self.points * self.nufft.shape, tuple(min(self.side, n) for n in self.nufft.shape)
        shape = tuple(side + CENTRE_MARGIN for side in sides)
        inside = (np.abs(cells) < np.array(shape) / 2 - 1).all(axis=1)
        if not inside.any():
            return np.zeros((len(self.samples), *sides), np.complex64)
        nufft, weights = Nufft(cells[inside] / shape, shape), self.weights[inside]
        normal, gridded = NormalNufft(nufft, weights), nufft.adjoint(self.samples[:, inside] * weights)
        images, step = gridded.copy(), 1 / normal.norm()
        for _ in range(CENTRE_STEPS):
            images += step * (gridded - normal(images))
        return resized_kspace(to_kspace(images, tuple(range(1, images.ndim))), sides)

    def encoding(self, calibration: Calibration, peak: float) -> "ShotEncoding":
        """As the solver sees them, if they were divided by `peak`."""
        norm, region = (
            NormalNufft(self.nufft, self.weights).norm(),
            central_region(self.nufft.shape[-2:], self.side),
        )
        transform = WeightedNufft(self.nufft, self.weights / norm)
        return ShotEncoding(
            transform,
            transform.roots * calibration.virtual(peak * self.samples),
            norm,
            # The inner samples have less noise, and need no prior anyway.
            float(np.sqrt(transform.weights[self.is_outer].mean())),
            calibration.virtual(peak * self.gridded_kspace[..., *region]),
            region,
            self.shots,
            np.abs(self.points * self.nufft.shape).max(axis=1) > self.side / 2,
        )


@dataclass(frozen=True)
class ShotEncoding:
    """The `Encoding` of samples off the grid. Its transform has the weights w/norm."""

    transform: WeightedNufft
    data: Array
    norm: float
    noise_gain: float
    centre: Array
    """Gridded k-space in `region`."""
    region: Region
    shots: Array
    is_spare: Array
    """The samples that may be held out."""
    lines = spectrum = None

    @property
    def sampled(self) -> float:
        return min(1.0, self.norm * float(self.transform.weights.sum()) / np.prod(self.transform.nufft.shape))

    @property
    def total_weight(self) -> float:
        return float(self.transform.weights.sum())

    def smooth_phase(self, maps: Array) -> Array:
        return smooth_phase(self.centre, self.region, maps)

    def plain_estimate(self, maps: Array) -> Array:
        return self.norm * Sense(self.transform, maps).adjoint(self.data)

    def misfits(self, maps: Array, plain_estimate: Array) -> list[Term]:
        normal = NormalNufft(self.transform.nufft, self.transform.weights)
        return [NormalMisfit(NormalSense(normal, maps), plain_estimate / self.norm)]

    def folds(self, seed: int) -> list[Self]:
        kept = ~self.is_spare | ((self.shots + seed) % HOLD_ONE_IN > 0)
        transform = WeightedNufft(self.transform.nufft, self.transform.weights * kept)
        is_useful = not kept.all() and kept[self.is_spare].any()
        return [dataclasses.replace(self, transform=transform, data=self.data * kept)] if is_useful else []


def shot_frames(pieces: Sequence[ScanPiece]) -> list[Frame]:
    """Calibrate frames that are not empty, from all of their shots together."""
    first, shape = pieces[0], pieces[0].mask.shape
    assert first.trajectory is not None
    grid = shape if first.maps is not None else solving_grid(first.samples, first.trajectory, shape)
    # Squares of the raw values could leave the range of float32.
    peak = max(float(np.abs(piece.samples).max()) for piece in pieces)
    pieces = [dataclasses.replace(piece, samples=piece.samples * (1 / peak)) for piece in pieces]
    pool = Shots.of(pieces, grid)
    noise = peak * pool.noise if first.noise is None else first.noise
    mask = np.zeros(grid, bool)
    mask[central_region(grid, pool.side)] = True
    centres = [peak * pool.fitted_centre()]
    calibration = calibrate(peak * pool.gridded_kspace, mask, first.maps, centres=centres, noise=noise)

    frames, layout = [], Layout(shape=shape, gain=float(np.sqrt(np.prod(shape) / np.prod(grid))))
    for piece in pieces:
        shots = pool if len(pieces) == 1 else Shots.of([piece], grid)
        if piece is not pieces[0] and piece.maps is not None:
            calibration = calibrate(
                peak * pool.gridded_kspace, mask, piece.maps, centres=centres, noise=noise
            )
        zero_filled = layout.gain * peak * root_sum_of_squares(layout.apply(shots.gridded))
        frames.append(
            Frame(shots.encoding(calibration, peak), calibration, layout, zero_filled, len(pieces) > 1)
        )
    return frames


def visited_cells(trajectory: Array, shape: tuple[int, ...]) -> Array:
    """The mask of the grid's cells that hold a sample."""
    cells = (np.rint(trajectory.reshape(-1, len(shape)) * shape).astype(int) + np.array(shape) // 2) % shape
    mask = np.zeros(shape, bool)
    mask[*cells.T] = True
    return mask


def gridded_centre(trajectory: Array, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The sides of the centre that the coil maps come from."""
    points = trajectory.reshape(-1, len(shape))
    side = _covered_side(points, shape, density_weights(points, shape))
    return tuple(min(side, length) for length in shape)


def _covered_side(points: Array, shape: tuple[int, ...], weights: Array) -> int:
    """The side of the central square or cube that gridding fills without streaks."""
    distance = np.abs(points * shape).max(axis=1)

    def is_covered(side: int) -> bool:
        cells = side**2 * math.prod(min(side, depth) for depth in shape[:-2])
        # A spoke along an axis has samples on the border, which rounding must not let in.
        return bool(weights[distance < side / 2 - 1e-3].sum() >= COVERED_SHARE * cells)

    return next(filter(is_covered, range(CALIBRATION_SIDE, MIN_CENTRE_SIDE, -2)), MIN_CENTRE_SIDE)
