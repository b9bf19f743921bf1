"""From the samples of a slice, or of its pooled frames, to its scale, noise, virtual coils and maps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.mri import coils
from sparsecli.mri.espirit import MIN_CALIBRATION_SIDE, espirit_maps
from sparsecli.mri.levels import noise_level, signal_level
from sparsecli.mri.sampling import calibration_region, region_shape


@dataclass(frozen=True)
class Calibration:
    """The solver sees virtual coils, divided by `scale` so that bright tissue is near 1."""

    mixing: Array
    """[virtual coil, coil]."""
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

    def virtual(self, values: Array) -> Array:
        """Samples or images [coil, ...] as the solver sees them."""
        return np.tensordot(self.mixing, values * (1 / self.scale), 1)


def calibrate(
    kspace: Array,
    mask: Array,
    maps: Array | None,
    *,
    centres: Sequence[Array] = (),
    noise: Array | float | None = None,
) -> Calibration:
    """Calibrate k-space [coil, row, column] that is not zero throughout, and is trusted inside `mask`.

    Without `maps` [set, coil, row, column] they come from `centres`, each a full block [coil, row, column],
    or else from the scan's own. `noise` is σ, or a covariance [coil, coil] with which the coils are whitened.
    """
    if maps is not None and not maps.any():
        raise InputError("The coil maps are zero throughout, but k-space is not. Check --maps.")
    peak = float(np.abs(kspace).max())
    kspace = kspace * (1 / peak)  # Squares of the raw values could leave the range of float32.
    live = coils.live_coils(kspace)
    kspace = kspace if live.all() else kspace[live]
    region = calibration_region(mask)
    centres = [centre[live] * (1 / peak) for centre in centres if centre.any()]
    centre_lines = max(min(centre.shape[1:]) for centre in centres) if centres else min(region_shape(region))
    if maps is None and len(kspace) > 1 and centre_lines < MIN_CALIBRATION_SIDE:
        raise InputError(
            f"Coil maps need a fully sampled centre of at least {MIN_CALIBRATION_SIDE} lines, and this "
            f"scan's has {centre_lines}. Give maps from a calibration scan with --maps."
        )
    level = signal_level(kspace) or float(np.linalg.norm(kspace) / np.sqrt(mask.size))
    kspace *= 1 / level
    centres = [centre * (1 / level) for centre in centres] or [kspace[:, *region]]
    blocks = centres if centre_lines >= MIN_CALIBRATION_SIDE else [kspace[:, mask]]
    samples = np.hstack([block.reshape(len(kspace), -1) for block in blocks])

    if isinstance(noise, np.ndarray):
        noise = noise[np.ix_(live, live)] if noise[np.ix_(live, live)].any() else None
    if not isinstance(noise, np.ndarray):
        deviation = noise_level(kspace, mask) if noise is None else noise / (peak * level)
        principal = coils.compression(samples, deviation)
        inverse = principal.conj().T
    else:
        deviation = float(np.sqrt(noise.diagonal().real.mean())) / (peak * level)
        whitening, colouring = coils.whitening(noise)
        principal = coils.compression(whitening @ samples, deviation, colouring)
        principal, inverse = principal @ whitening, colouring @ principal.conj().T
    mixing, unmixing = (np.zeros((len(live), len(principal)), np.complex64) for _ in range(2))
    mixing[live], unmixing[live] = principal.T, inverse
    if maps is not None:
        maps = np.swapaxes(maps[maps.any(axis=(1, 2, 3))], 0, 1)
        maps = coils.orthonormalise(np.tensordot(principal, maps[live] / np.abs(maps).max(), 1))
    elif len(principal) == 1:
        maps = np.ones((1, 1, *mask.shape), np.complex64)
    else:
        maps = espirit_maps([np.tensordot(principal, centre, 1) for centre in centres], mask.shape, deviation)
    return Calibration(
        mixing.T,
        maps,
        unmixing,
        is_whitened=isinstance(noise, np.ndarray),
        centre_lines=centre_lines,
        live_coils=int(live.sum()),
        scale=peak * level,
        noise=deviation,
    )
