"""Reconstruct one slice, from its k-space to an image in the input's units."""

import dataclasses
from dataclasses import dataclass, field

import numpy as np

from sparsecli.core.errors import InputError
from sparsecli.core.progress import Progress, no_progress
from sparsecli.linear.operators import Array
from sparsecli.mri.calibration import Calibration, calibrate, require_centred
from sparsecli.mri.coils import unit_phase
from sparsecli.mri.fourier import coil_combined, root_sum_of_squares, to_image
from sparsecli.mri.sampling import region_shape
from sparsecli.mri.solver import Settings, solve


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


def reconstruct_slice(
    kspace: Array,
    mask: Array,
    settings: Settings,
    *,
    is_complete: bool = False,
    maps: Array | None = None,
    keep_maps: bool = False,
    threads: int = 1,
    progress: Progress = no_progress,
) -> SliceImage:
    """Reconstruct centred complex64 k-space [coil, readout, phase] that is zero outside `mask`.

    `is_complete` says that the samples outside `mask` are padding, which is to stay zero.
    `maps` [set, coil, readout, phase] replace those that the centre of k-space would give.
    """
    zero_filled = coil_combined(kspace)
    if not kspace.any():
        no_maps = np.zeros_like(kspace)[None] if keep_maps else None
        return SliceImage(zero_filled, zero_filled.astype(np.complex64), zero_filled, no_maps)
    require_centred(kspace)
    if maps is not None:
        maps = maps[maps.any(axis=(1, 2, 3))]
        if len(maps) == 0:
            raise InputError("The coil maps are zero throughout, but k-space is not. Check --maps.")

    # The solver wants measured lines as rows: they are then contiguous, and the FFTs across them faster.
    turned = mask.any(axis=0).mean() <= mask.any(axis=1).mean()

    def turn(planes: Array) -> Array:
        return np.ascontiguousarray(planes.swapaxes(-2, -1)) if turned else planes

    calibration = calibrate(turn(kspace), turn(mask), None if maps is None else turn(maps.swapaxes(0, 1)))
    result = _describe(calibration, zero_filled)
    if is_complete or mask.all():
        coil_images = to_image(calibration.kspace)
    else:
        coil_images, solution = solve(calibration, settings, threads=threads, progress=progress)
        result = dataclasses.replace(
            result,
            magnitude=turn(_expected_magnitude(coil_images, calibration)),
            residuals=np.column_stack([solution.primal_residuals, solution.dual_residuals]),
            converged=solution.converged,
        )
    phase = unit_phase((calibration.maps[:, 0].conj() * coil_images).sum(axis=0))
    if keep_maps:
        in_real_coils = np.tensordot(calibration.mixing.conj().T, calibration.maps, 1)
        result = dataclasses.replace(result, maps=turn(in_real_coils.swapaxes(0, 1)))
    return dataclasses.replace(result, image=result.magnitude * turn(phase))


def _describe(calibration: Calibration, zero_filled: Array) -> SliceImage:
    return SliceImage(
        magnitude=zero_filled,
        image=zero_filled,
        zero_filled=zero_filled,
        noise=calibration.noise * calibration.scale,
        signal=calibration.scale,
        live_coils=calibration.live_coils,
        virtual_coils=calibration.maps.shape[0],
        map_sets=calibration.maps.shape[1],
        calibration_lines=min(region_shape(calibration.region)),
    )


def _expected_magnitude(coil_images: Array, calibration: Calibration) -> Array:
    """The root sum of squares that the full scan would have had, its noise floor included.

    The samples that were left out, and the coils that compression dropped, would each have added σ². Half a
    coil's worth lies along the signal, where it adds no bias.
    """
    missing = (
        (len(coil_images) - 0.5) * (1 - calibration.mask.mean()) + calibration.live_coils - len(coil_images)
    )
    floor = float(calibration.noise * np.sqrt(missing))
    magnitude: Array = calibration.scale * np.hypot(root_sum_of_squares(coil_images), floor)
    return magnitude
