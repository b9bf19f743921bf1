"""Trajectories in three dimensions, whose slices share every sample and are solved as one.

Coil maps and the smooth phase are those of each slice, from the centre of k-space. The prior is a single
image's, on the slices of all three orientations.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress
from sparsecli.linear.admm import Term, admm
from sparsecli.linear.least_squares import LinearisedStep, NormalMisfit
from sparsecli.mri.calibration import Calibration, calibrate
from sparsecli.mri.coils import smooth_phase
from sparsecli.mri.espirit import espirit_maps
from sparsecli.mri.fourier import root_sum_of_squares, to_image, to_kspace
from sparsecli.mri.frames import Frame, ScanPiece
from sparsecli.mri.image_prior import penalty_of
from sparsecli.mri.images import SliceImage, finish
from sparsecli.mri.layout import Layout, resized_image, resized_kspace
from sparsecli.mri.noncartesian import Shots
from sparsecli.mri.nufft import NormalNufft
from sparsecli.mri.sampling import central_region
from sparsecli.mri.solver import (
    SCATTERED_PENALTY,
    ReconstructionSettings,
    chosen_prior,
    misfit_level,
    put_back_samples,
    schedule,
)
from sparsecli.mri.trajectories import solving_grid

# Each of these turns a volume [slice, set, row, column] into the slices of one orientation, and back.
_ORIENTATIONS = ((0, 1, 2, 3), (2, 1, 0, 3), (3, 1, 2, 0))


class VolumePenalty:
    """The mean of a term on the slices of each orientation. Their frames together stay tight."""

    def __init__(self, terms: list[Term]) -> None:
        self._terms = terms

    def advance(self, estimate: Array, penalty: float, *, reweight: bool) -> Array:
        total = np.zeros_like(estimate)
        for term, order in zip(self._terms, _ORIENTATIONS, strict=True):
            slices = np.ascontiguousarray(estimate.transpose(order))
            total += term.advance(slices, penalty, reweight=reweight).transpose(order)
        total *= 1 / len(self._terms)
        return total


def reconstruct_volume(
    piece: ScanPiece, settings: ReconstructionSettings, *, threads: int, progress: Progress
) -> list[SliceImage]:
    """The slices of a piece that is not empty, whose trajectory runs along [readout, phase, slice]."""
    assert piece.trajectory is not None
    *plane, depth = solving_grid(piece.samples, piece.trajectory, piece.mask.shape)
    peak, grid = float(np.abs(piece.samples).max()), (depth, *plane)
    turned = dataclasses.replace(
        piece, samples=piece.samples * (1 / peak), trajectory=np.roll(piece.trajectory, 1, -1)
    )
    shots = Shots.of([turned], grid)
    calibration, maps, phase = _calibrated(shots, peak, piece.noise)
    encoding, weighted = shots.encoding(calibration, peak), maps * phase
    transform, normal = encoding.transform, NormalNufft(shots.nufft, encoding.transform.weights)
    noise = misfit_level(calibration) * encoding.noise_gain
    prior = chosen_prior(settings, noise, is_real=True)

    with contextlib.ExitStack() as stack:
        each: Callable[..., Iterable[Array]] = (
            stack.enter_context(ThreadPoolExecutor(threads)).map if threads > 1 else map
        )

        def combined(seen: Callable[[int], Array]) -> Array:
            total = np.zeros(grid, np.complex64)
            for image in each(lambda coil: weighted[coil].conj() * seen(coil), range(len(maps))):
                total += image
            return total[:, None]

        back_projection = combined(lambda coil: transform.adjoint(encoding.data[coil]))
        misfit = NormalMisfit(
            lambda images: combined(lambda coil: normal(weighted[coil] * images[:, 0])), back_projection
        )
        solution = admm(
            [VolumePenalty([penalty_of(prior) for _ in _ORIENTATIONS]), misfit],
            LinearisedStep(),
            start=encoding.norm * back_projection,
            schedule=schedule(SCATTERED_PENALTY, noise, settings, 1),
            progress=progress,
        )
    coil_images = np.multiply(weighted, solution.estimate[:, 0], out=weighted)
    left = put_back_samples(coil_images, encoding, calibration)

    layout = Layout(shape=piece.mask.shape[:2], gain=float(np.sqrt(piece.mask.size / np.prod(grid))))
    zero_filled = resized_image(layout.gain * peak * root_sum_of_squares(shots.gridded), piece.mask.shape[:2])
    slices = []
    for index in range(depth):
        own = dataclasses.replace(calibration, maps=maps[:, index, None].copy())
        frame = Frame(encoding, own, layout, zero_filled[index])
        image = finish(frame, coil_images[:, index].copy(), solution, keep_maps=False)
        slices.append(dataclasses.replace(image, misfit=left))
    return slices


def _calibrated(shots: Shots, peak: float, covariance: Array | None) -> tuple[Calibration, Array, Array]:
    """What all slices share, their maps [virtual coil, slice, row, column], and their smooth phase."""
    depth, *plane = shots.nufft.shape
    centre = shots.fitted_centre()
    window = np.cos(np.pi * (np.arange(centre.shape[1]) - centre.shape[1] // 2) / centre.shape[1]) ** 2
    slices, smooth = (
        peak * to_image(resized_kspace(values, (depth, *centre.shape[2:])), axes=(1,)).swapaxes(0, 1)
        for values in (centre, centre * window.astype(np.float32)[:, None, None])
    )
    brightest = int(np.linalg.norm(slices.reshape(depth, -1), axis=1).argmax())
    mask, region = np.zeros(plane, bool), central_region(tuple(plane), shots.side)
    mask[region] = True
    noise = peak * shots.noise if covariance is None else covariance
    calibration = calibrate(
        peak * to_kspace(shots.gridded[:, brightest]), mask, None, centres=list(slices), noise=noise
    )
    maps = np.ones((len(calibration.mixing), depth, *plane), np.complex64)
    phase = np.empty(maps.shape[1:], np.complex64)
    centre_noise = calibration.noise * np.sqrt(centre.shape[1] / depth)
    for index in range(depth):
        if len(maps) > 1:
            maps[:, index] = espirit_maps([calibration.virtual(slices[index])], tuple(plane), centre_noise)[
                :, 0
            ]
        phase[index] = smooth_phase(calibration.virtual(smooth[index]), region, maps[:, index, None].copy())[
            0
        ]
    return calibration, maps, phase
