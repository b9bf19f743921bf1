"""Reconstruct one radial or spiral slice: min ‖√w·(y − NUFFT·maps·u)‖²/2 + penalty(u), by the same ADMM.

The weights w compensate the samples' density (Pipe and Menon, Magn. Reson. Med. 41, 1999).
"""

import dataclasses

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress
from sparsecli.kernels.coils import add_combined, seen_by
from sparsecli.linear.least_squares import LinearisedStep, NormalMisfit
from sparsecli.mri import solver
from sparsecli.mri.calibration import calibrate
from sparsecli.mri.coils import live_coils, smooth_phase
from sparsecli.mri.fourier import root_sum_of_squares, to_image, to_kspace
from sparsecli.mri.image_prior import choose_frame, image_prior, penalty_of
from sparsecli.mri.layout import Layout, resized_image, resized_kspace
from sparsecli.mri.levels import OUTER_SHARE
from sparsecli.mri.nufft import NormalNufft, NormalSense, Nufft, density_weights
from sparsecli.mri.sampling import CALIBRATION_SIDE, central_region
from sparsecli.mri.slices import SliceImage, empty_slice, finish, usable_maps
from sparsecli.mri.trajectories import solving_grid

# The centre serves for calibration as far out as the samples cover this share of its cells.
COVERED_SHARE = 0.8
# The centre is fitted on a grid this many cells wider, by this many steps. More steps amplify the noise.
CENTRE_MARGIN, CENTRE_STEPS = 16, 10
MIN_CENTRE_SIDE = 12


def reconstruct_shots(
    kspace: Array,
    trajectory: Array,
    shape: tuple[int, ...],
    settings: solver.ReconstructionSettings,
    *,
    noise: Array | None = None,
    maps: Array | None = None,
    keep_maps: bool = False,
    threads: int = 1,
    progress: Progress = no_progress,
) -> SliceImage:
    """An image of `shape` from complex64 k-space [coil, shot, sample].

    `trajectory` [shot, sample, 2] is in cycles per pixel, and `noise` is a sample's covariance [coil, coil].
    """
    if not kspace.any():
        return empty_slice(np.zeros(shape, np.float32), (len(kspace), *shape) if keep_maps else None)
    grid = shape if maps is not None else solving_grid(kspace, trajectory, shape)
    peak = float(np.abs(kspace).max())
    # In the order of the grid's rows, the samples find their cells in cache.
    order = np.argsort(trajectory[..., 0], axis=None, kind="stable")
    samples, points = kspace.reshape(len(kspace), -1)[:, order] * (1 / peak), trajectory.reshape(-1, 2)[order]
    weights, radii = density_weights(points, grid), np.linalg.norm(points, axis=1)
    nufft = Nufft(points, grid)
    gridded = nufft.adjoint(samples * weights)
    is_outer = radii >= np.quantile(radii, 1 - OUTER_SHARE) - 1e-6  # Spokes tie, but for rounding.
    if noise is None:
        noise = peak**2 * _noise_variance(samples[live_coils(samples)][:, is_outer]) * np.eye(len(samples))

    centre = np.zeros(grid, bool)
    side = min(_covered_side(points * grid, weights), *grid)
    centre[central_region(grid, side)] = True
    fitted = peak * _fitted_centre(samples, points * grid, weights, side)
    calibration = calibrate(peak * to_kspace(gridded), centre, usable_maps(maps), centre=fitted, noise=noise)
    solved_maps = calibration.maps * smooth_phase(calibration.kspace, calibration.maps, calibration.region)
    norm = NormalNufft(nufft, weights).norm()
    normal = NormalNufft(nufft, weights / norm)
    back_projections = to_image(calibration.kspace) / norm

    projection = np.zeros(solved_maps.shape[1:], np.complex64)
    add_combined(solved_maps, back_projections, projection)
    misfit = NormalMisfit(NormalSense(normal, solved_maps), projection)
    # Weighted, the outer samples have this noise. The inner ones have less, and need no prior anyway.
    level = float(np.hypot(calibration.noise, solver.MODEL_ERROR) * np.sqrt(weights[is_outer].mean() / norm))
    frame = choose_frame(settings.wavelet)
    prior = image_prior(frame, settings.prior, noise=level, weight_scale=settings.weight_scale, is_real=True)
    schedule = solver.schedule(solver.SCATTERED_PENALTY, level, settings)
    solution = solver.minimise(
        [penalty_of(prior), misfit], LinearisedStep(), norm * projection, schedule, threads, progress
    )

    coil_images = back_projections
    for image, modelled in zip(coil_images, seen_by(solved_maps, solution.estimate), strict=True):
        image += modelled - normal(modelled)
    sampled = min(1.0, float(weights.sum()) / centre.size)
    layout = Layout(shape=shape)
    zero_filled = peak * root_sum_of_squares(layout.apply(gridded))
    result = finish(calibration, coil_images, solution, zero_filled, 1 - sampled, layout, keep_maps=keep_maps)
    kept_maps = None if result.maps is None else resized_image(result.maps, shape)
    # The transform is to be orthonormal on the image's grid, however large the one solved on.
    gain = float(np.sqrt(np.prod(shape) / np.prod(grid)))
    images = {name: gain * getattr(result, name) for name in ("magnitude", "image", "zero_filled")}
    return dataclasses.replace(result, maps=kept_maps, **images)


def visited_cells(trajectory: Array, shape: tuple[int, ...]) -> Array:
    """The mask of the grid's cells that hold a sample."""
    cells = (np.rint(trajectory.reshape(-1, 2) * shape).astype(int) + np.array(shape) // 2) % shape
    mask = np.zeros(shape, bool)
    mask[cells[:, 0], cells[:, 1]] = True
    return mask


def gridded_centre(trajectory: Array, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The sides of the centre that the coil maps come from."""
    points = trajectory.reshape(-1, 2)
    side = _covered_side(points * shape, density_weights(points, shape))
    return tuple(min(side, length) for length in shape)


def _noise_variance(outer: Array) -> float:
    """σ² from the outermost samples [coil, sample]: their power in a quiet mixture of the coils."""
    exact = outer.astype(np.complex128)
    return max(float(np.linalg.eigvalsh(exact @ exact.conj().T)[len(outer) // 4]) / outer.shape[1], 1e-14)


def _fitted_centre(samples: Array, cells: Array, weights: Array, side: int) -> Array:
    """Each coil's central square by least squares, as gridding alone is a few percent off."""
    shape = (side + CENTRE_MARGIN,) * 2
    inside = np.abs(cells).max(axis=1) < shape[0] / 2 - 1
    points, weights = cells[inside] / shape[0], weights[inside]
    if not inside.any():
        return np.zeros((len(samples), side, side), np.complex64)
    nufft = Nufft(points, shape)
    normal, gridded = NormalNufft(nufft, weights), nufft.adjoint(samples[:, inside] * weights)
    images, step = gridded.copy(), 1 / normal.norm()
    for _ in range(CENTRE_STEPS):
        images += step * (gridded - normal(images))
    return resized_kspace(to_kspace(images), (side, side))


def _covered_side(cells: Array, weights: Array) -> int:
    """The side of the central square that gridding fills without streaks."""
    distance = np.abs(cells).max(axis=1)
    sides = range(CALIBRATION_SIDE, MIN_CENTRE_SIDE, -2)
    return next(
        (n for n in sides if weights[distance < n / 2].sum() >= COVERED_SHARE * n**2), MIN_CENTRE_SIDE
    )
