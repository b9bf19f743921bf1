"""Reconstruct one Cartesian slice, from its k-space to an image in the input's units."""

import dataclasses
from dataclasses import dataclass, field

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.core.progress import Progress, no_progress
from sparsecli.linear.admm import Solution
from sparsecli.mri.calibration import Calibration, calibrate
from sparsecli.mri.coils import orthonormalise, unit_phase
from sparsecli.mri.fourier import root_sum_of_squares, to_image
from sparsecli.mri.layout import Layout
from sparsecli.mri.solver import ReconstructionSettings, solve


@dataclass(frozen=True)
class SliceImage:
    """A reconstructed slice [readout, phase], and what was learned on the way."""

    magnitude: Array
    image: Array
    """The magnitude, with the phase that the first set of maps leaves."""
    zero_filled: Array
    maps: Array | None = None
    """[set, coil, readout, phase], on request."""
    residuals: Array = field(default_factory=lambda: np.zeros((0, 2)))
    """Primal and dual, for each iteration. A slice that is empty or fully sampled takes none."""
    converged: bool = True
    noise: float = 0.0
    signal: float = 0.0
    live_coils: int = 0
    virtual_coils: int = 0
    map_sets: int = 0
    calibration_lines: int = 0
    std: Array | None = None
    """The magnitude's standard deviation, on request."""
    held_out: float = 0.0
    """The share of the samples that `std` was calibrated on."""


def reconstruct_slice(
    kspace: Array,
    mask: Array,
    settings: ReconstructionSettings,
    *,
    is_complete: bool = False,
    maps: Array | None = None,
    centre: Array | None = None,
    noise: Array | None = None,
    layout: Layout | None = None,
    keep_maps: bool = False,
    threads: int = 1,
    progress: Progress = no_progress,
) -> SliceImage:
    """Reconstruct centred complex64 k-space [coil, readout, phase] that is zero outside `mask`.

    `is_complete` says that the samples outside `mask` are padding, which is to stay zero.
    `maps` [set, coil, readout, phase] replace those that the centre of k-space would give, and `centre` is
    that of a calibration scan. `noise` is a sample's covariance [coil, coil].
    """
    layout = layout or Layout()
    zero_filled = layout.plain_image(kspace)
    if not kspace.any():
        empty = empty_slice(zero_filled, kspace.shape if keep_maps else None)
        return dataclasses.replace(empty, std=zero_filled if settings.uncertainty else None)
    maps = usable_maps(maps)

    # The solver wants measured lines as rows: they are then contiguous, and the FFTs across them faster.
    turned = mask.any(axis=0).mean() <= mask.any(axis=1).mean()

    def turn(planes: Array) -> Array:
        return np.ascontiguousarray(planes.swapaxes(-2, -1)) if turned else planes

    maps, centre = (None if planes is None else turn(planes) for planes in (maps, centre))
    calibration = calibrate(turn(kspace), turn(mask), maps, centre=centre, noise=noise)
    if is_complete or mask.all():
        coil_images, solution = to_image(calibration.kspace), None
    else:
        coil_images, solution = solve(calibration, settings, threads=threads, progress=progress)
    uncertainty = None
    if settings.uncertainty:
        from sparsecli.mri.uncertainty import noise_uncertainty, pixel_uncertainty

        if solution is None:
            uncertainty = noise_uncertainty(calibration)
        else:
            uncertainty = pixel_uncertainty(calibration, settings, solution, coil_images, threads=threads)
    if turned:
        coil_images = coil_images.swapaxes(-2, -1)
        calibration = dataclasses.replace(calibration, maps=calibration.maps.swapaxes(-2, -1))
    missing = (1 if layout.acquired is None else layout.acquired.mean()) - mask.mean()
    result = finish(calibration, coil_images, solution, zero_filled, missing, layout, keep_maps=keep_maps)
    if uncertainty is None:
        return result
    std = calibration.scale * np.sqrt(layout.of_variance(turn(uncertainty.variance)))
    return dataclasses.replace(result, std=std.astype(np.float32), held_out=uncertainty.held_out)


def empty_slice(zeros: Array, maps_shape: tuple[int, ...] | None) -> SliceImage:
    """The result for k-space that is zero throughout."""
    maps = None if maps_shape is None else np.zeros((1, *maps_shape), np.complex64)
    return SliceImage(zeros, zeros.astype(np.complex64), zeros, maps)


def usable_maps(maps: Array | None) -> Array | None:
    """Given maps [set, coil, ...] as [coil, set, ...], without the sets that are zero."""
    if maps is None:
        return None
    if not maps.any():
        raise InputError("The coil maps are zero throughout, but k-space is not. Check --maps.")
    return np.swapaxes(maps[maps.any(axis=(1, 2, 3))], 0, 1)


def finish(
    calibration: Calibration,
    coil_images: Array,
    solution: Solution | None,
    zero_filled: Array,
    missing: float,
    layout: Layout,
    *,
    keep_maps: bool,
) -> SliceImage:
    """The result from the virtual coils' images. `missing` is the share of k-space that the solver filled."""
    magnitude, residuals, maps = zero_filled, np.zeros((0, 2)), None
    if solution is not None:
        magnitude = _expected_magnitude(coil_images, calibration, missing, layout)
        residuals = np.column_stack([solution.primal_residuals, solution.dual_residuals])
    if keep_maps:
        maps = np.tensordot(calibration.unmixing, calibration.maps, 1)
        maps = (maps if not calibration.is_whitened else orthonormalise(maps)).swapaxes(0, 1)
    phase = unit_phase(layout.apply((calibration.maps[:, 0].conj() * coil_images).sum(axis=0)))
    return SliceImage(
        magnitude,
        magnitude * phase,
        zero_filled,
        maps,
        residuals,
        converged=solution is None or solution.converged,
        noise=calibration.noise * calibration.scale,
        signal=calibration.scale,
        live_coils=calibration.live_coils,
        virtual_coils=calibration.maps.shape[0],
        map_sets=calibration.maps.shape[1],
        calibration_lines=calibration.centre_lines,
    )


def _expected_magnitude(
    coil_images: Array, calibration: Calibration, missing: float, layout: Layout
) -> Array:
    """The root sum of squares that the full scan's own coils would have had, its noise floor included.

    The samples that were left out, and the coils that compression dropped, would each have added σ². Half a
    coil's worth lies along the signal, where it adds no bias.
    """
    images, kept = layout.apply(coil_images), float(len(coil_images))
    if calibration.is_whitened:
        # The triangle of a QR factorisation gives the real coils' norm from as few images.
        images = np.tensordot(np.linalg.qr(calibration.unmixing).R, images, 1)
        kept = float(np.linalg.norm(calibration.unmixing) ** 2)
    variances = (kept - 0.5) * max(missing, 0) + calibration.live_coils - kept
    dilution = coil_images[0].size / np.prod(layout.padded or coil_images.shape[1:])
    floor = float(calibration.noise * np.sqrt(max(variances, 0) * dilution))
    magnitude: Array = calibration.scale * np.hypot(root_sum_of_squares(images), floor)
    return magnitude
