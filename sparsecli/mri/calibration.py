"""From the samples of a slice to all that its solver needs: scale, noise, virtual coils and maps."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.errors import InputError
from sparsecli.linear.operators import Array
from sparsecli.mri import coils
from sparsecli.mri.espirit import MIN_CALIBRATION_SIDE, espirit_maps
from sparsecli.mri.levels import noise_level, signal_level
from sparsecli.mri.sampling import Region, calibration_region, central_region, region_shape

# K-space is taken to be unshifted if its corners hold this many times the energy of its centre.
CORNER_DOMINANCE = 10


@dataclass(frozen=True)
class Calibration:
    """A slice in virtual coils, divided by `scale` so that bright tissue is near 1."""

    kspace: Array
    """[virtual coil, row, column], zero where not measured."""
    mask: Array
    region: Region
    maps: Array
    """[virtual coil, set, row, column]."""
    mixing: Array
    """[virtual coil, coil], with orthonormal rows."""
    live_coils: int
    scale: float
    noise: float

    @property
    def has_centre(self) -> bool:
        """Whether the centre is large enough to tell the image's phase."""
        return min(region_shape(self.region)) >= MIN_CALIBRATION_SIDE


def calibrate(kspace: Array, mask: Array, maps: Array | None) -> Calibration:
    """Calibrate k-space [coil, row, column] that is zero outside `mask`, and not zero throughout.

    Without `maps` [coil, set, row, column] they come from the centre of k-space.
    """
    peak = float(np.abs(kspace).max())
    kspace = kspace * (1 / peak)  # Squares of the raw values could leave the range of float32.
    live = coils.live_coils(kspace)
    kspace = kspace if live.all() else kspace[live]
    region = calibration_region(mask)
    has_centre = min(region_shape(region)) >= MIN_CALIBRATION_SIDE
    if maps is None and len(kspace) > 1 and not has_centre:
        raise InputError(
            f"Coil maps need a fully sampled centre of at least {MIN_CALIBRATION_SIDE} lines, and this "
            f"scan's has {min(region_shape(region))}. Give maps from a calibration scan with --maps."
        )
    level = signal_level(kspace) or float(np.linalg.norm(kspace) / np.sqrt(mask.size))
    kspace *= 1 / level
    noise = noise_level(kspace, mask)

    principal = coils.compression(
        kspace[:, *region].reshape(len(kspace), -1) if has_centre else kspace[:, mask], noise
    )
    kspace = np.tensordot(principal, kspace, 1)
    mixing = np.zeros((len(principal), len(live)), np.complex64)
    mixing[:, live] = principal
    if maps is not None:
        maps = coils.orthonormalise(np.tensordot(mixing, maps / np.abs(maps).max(), 1))
    elif len(kspace) == 1:
        maps = np.ones((1, 1, *mask.shape), np.complex64)
    else:
        maps = espirit_maps(kspace[:, *region], mask.shape, noise)
    return Calibration(kspace, mask, region, maps, mixing, int(live.sum()), peak * level, noise)


def require_centred(kspace: Array) -> None:
    """Refuse k-space [coil, row, column] whose zero frequency is in the corner."""
    shape = kspace.shape[1:]
    middle = [np.arange(side.start, side.stop) for side in central_region(shape, max(2, min(shape) // 8))]
    corner = [indices - length // 2 for indices, length in zip(middle, shape, strict=True)]
    at_centre, at_corner = (
        np.linalg.norm(kspace[:, rows[:, None], columns].astype(np.complex128))
        for rows, columns in (middle, corner)
    )
    if at_corner**2 > CORNER_DOMINANCE * at_centre**2 > 0:
        raise InputError(
            "The energy of k-space lies in its corners, not its centre. Apply fftshift to its last two axes."
        )
