"""From the samples of a slice to all that its solver needs: scale, noise, virtual coils and maps."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.mri import coils
from sparsecli.mri.espirit import MIN_CALIBRATION_SIDE, espirit_maps
from sparsecli.mri.levels import noise_level, signal_level
from sparsecli.mri.sampling import Region, calibration_region, region_shape


@dataclass(frozen=True)
class Calibration:
    """A slice in virtual coils, divided by `scale` so that bright tissue is near 1."""

    kspace: Array
    """[virtual coil, row, column], zero where not measured."""
    mask: Array
    region: Region
    maps: Array
    """[virtual coil, set, row, column]."""
    unmixing: Array
    """[coil, virtual coil]. Its columns are orthonormal, unless the coils were whitened."""
    is_whitened: bool
    centre_lines: int
    """The shorter side of the centre that was calibrated on."""
    live_coils: int
    scale: float
    noise: float

    @property
    def has_centre(self) -> bool:
        """Whether the centre is large enough to tell the image's phase."""
        return min(region_shape(self.region)) >= MIN_CALIBRATION_SIDE


def calibrate(
    kspace: Array, mask: Array, maps: Array | None, *, centre: Array | None = None, noise: Array | None = None
) -> Calibration:
    """Calibrate k-space [coil, row, column] that is not zero throughout, and is trusted inside `mask`.

    Without `maps` [coil, set, row, column] they come from a calibration scan's `centre` [coil, row, column],
    or else from the scan's own. With the covariance `noise` [coil, coil] the coils are whitened.
    """
    peak = float(np.abs(kspace).max())
    kspace = kspace * (1 / peak)  # Squares of the raw values could leave the range of float32.
    live = coils.live_coils(kspace)
    kspace = kspace if live.all() else kspace[live]
    region = calibration_region(mask)
    centre = None if centre is None or not centre.any() else centre[live] * (1 / peak)
    centre_lines = min(region_shape(region) if centre is None else centre.shape[1:])
    if maps is None and len(kspace) > 1 and centre_lines < MIN_CALIBRATION_SIDE:
        raise InputError(
            f"Coil maps need a fully sampled centre of at least {MIN_CALIBRATION_SIDE} lines, and this "
            f"scan's has {centre_lines}. Give maps from a calibration scan with --maps."
        )
    level = signal_level(kspace) or float(np.linalg.norm(kspace) / np.sqrt(mask.size))
    kspace *= 1 / level
    centre = kspace[:, *region] if centre is None else centre * (1 / level)
    samples = centre.reshape(len(kspace), -1) if centre_lines >= MIN_CALIBRATION_SIDE else kspace[:, mask]

    noise = None if noise is None or not noise[np.ix_(live, live)].any() else noise[np.ix_(live, live)]
    if noise is None:
        deviation = noise_level(kspace, mask)
        principal = coils.compression(samples, deviation)
        inverse = principal.conj().T
    else:
        deviation = float(np.sqrt(noise.diagonal().real.mean())) / (peak * level)
        whitening, colouring = coils.whitening(noise)
        principal = coils.compression(whitening @ samples, deviation, colouring)
        principal, inverse = principal @ whitening, colouring @ principal.conj().T
    unmixing = np.zeros((len(live), len(principal)), np.complex64)
    unmixing[live] = inverse
    if maps is not None:
        maps = coils.orthonormalise(np.tensordot(principal, maps[live] / np.abs(maps).max(), 1))
    elif len(principal) == 1:
        maps = np.ones((1, 1, *mask.shape), np.complex64)
    else:
        maps = espirit_maps(np.tensordot(principal, centre, 1), mask.shape, deviation)
    return Calibration(
        np.tensordot(principal, kspace, 1),
        mask,
        region,
        maps,
        unmixing,
        is_whitened=noise is not None,
        centre_lines=centre_lines,
        live_coils=int(live.sum()),
        scale=peak * level,
        noise=deviation,
    )
