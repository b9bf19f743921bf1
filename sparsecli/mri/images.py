"""From the solver's coil images to a slice's image, in the input's units."""

from dataclasses import dataclass, field

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.linear.admm import Solution
from sparsecli.mri.coils import combined, orthonormalise, unit_phase
from sparsecli.mri.fourier import root_sum_of_squares
from sparsecli.mri.frames import Frame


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
    joint_frames: int = 1
    """How many frames or planes were solved together."""
    has_pooled_maps: bool = False
    misfit: float = 0.0
    """What the model leaves of the samples, over what noise and the maps' error would."""
    bounds: Array = field(default_factory=lambda: np.zeros(0))
    """The variational bound at each outer iteration."""


def empty_slice(zeros: Array, maps_shape: tuple[int, ...] | None) -> SliceImage:
    """The result for k-space that is zero throughout."""
    maps = None if maps_shape is None else np.zeros((1, *maps_shape), np.complex64)
    return SliceImage(zeros, zeros.astype(np.complex64), zeros, maps)


def finish(frame: Frame, coil_images: Array, solution: Solution | None, *, keep_maps: bool) -> SliceImage:
    """The result from the virtual coils' images. Without a solution the magnitude is the plain one."""
    calibration, layout, zero_filled = frame.calibration, frame.layout, frame.zero_filled
    magnitude, residuals, maps = zero_filled, np.zeros((0, 2)), None
    if solution is not None:
        magnitude = _expected_magnitude(frame, coil_images)
        residuals = np.column_stack([solution.primal_residuals, solution.dual_residuals])
    if keep_maps:
        maps = np.tensordot(calibration.unmixing, calibration.maps, 1)
        maps = layout.turn(orthonormalise(maps) if calibration.is_whitened else maps).swapaxes(0, 1)
    phase = unit_phase(layout.apply(layout.turn(combined(calibration.maps, coil_images)[0])))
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
        has_pooled_maps=frame.has_pooled_maps,
    )


def _expected_magnitude(frame: Frame, coil_images: Array) -> Array:
    """The root sum of squares that the full scan's own coils would have had, its noise floor included.

    The samples that were left out, and the coils that compression dropped, would each have added σ². Half a
    coil's worth lies along the signal, where it adds no bias.
    """
    calibration, layout = frame.calibration, frame.layout
    missing = (1 if layout.acquired is None else layout.acquired.mean()) - frame.encoding.sampled
    images = layout.apply(coil_images.swapaxes(-2, -1) if layout.is_turned else coil_images)
    kept = float(len(images))
    if calibration.is_whitened:
        # The triangle of a QR factorisation gives the real coils' norm from as few images.
        images = np.tensordot(np.linalg.qr(calibration.unmixing).R, images, 1)
        kept = float(np.linalg.norm(calibration.unmixing) ** 2)
    variances = (kept - 0.5) * max(missing, 0) + calibration.live_coils - kept
    dilution = coil_images[0].size / np.prod(layout.padded or coil_images.shape[1:])
    floor = float(calibration.noise * np.sqrt(max(variances, 0) * dilution))
    magnitude: Array = layout.gain * calibration.scale * np.hypot(root_sum_of_squares(images), floor)
    return np.ascontiguousarray(magnitude)
