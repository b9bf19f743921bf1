"""What a trajectory [shot, sample, 2] says about its own unit, and about the size of the image."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError

# Gradient errors carry a measured trajectory this far past the edge of k-space.
OVERSHOOT = 1.1
# Projections count as empty where they hold less than this share of their peak power, above the noise.
EMPTY_SHARE = 0.01
# A body may be this much wider than the image, as it is along the diagonal, before the grid must grow.
DIAGONAL_ALLOWANCE = 1.2


@dataclass(frozen=True)
class Sizing:
    """How a scan's positions become cycles per pixel of its image."""

    shape: tuple[int, ...]
    period: tuple[float, ...]
    """The width of k-space along each axis, in the trajectory's unit."""
    unit: str
    is_guessed: bool


def find_sizing(kspace: Array, trajectory: Array, shape: tuple[int, ...] | None) -> Sizing:
    """Tell the unit from how far the trajectory reaches, and the image's `shape` if nothing else gives it."""
    reach = float(np.abs(trajectory).max())
    if not 0 < reach < np.inf:
        raise InputError("The trajectory is zero throughout, or not finite.")
    for unit, period in ("cycles per pixel", 1.0), ("half-cycles per pixel", 2.0), ("radians", 2 * np.pi):
        if reach <= OVERSHOOT * period / 2:
            side = _supported_side(kspace, trajectory / period)
            return Sizing(shape or (side, side), (period, period), unit, is_guessed=shape is None)
    shape = shape or (2 * int(np.ceil(reach - 0.01)),) * 2
    if (np.abs(trajectory).max(axis=(0, 1)) > OVERSHOOT * np.array(shape) / 2).any():
        raise InputError(
            f"The trajectory reaches {reach:.4g}, outside the k-space of a {shape[0]} × {shape[1]} image. "
            "Scale it to cycles per pixel, from -0.5 to 0.5."
        )
    return Sizing(shape, shape, "cycles per field of view", is_guessed=False)


def body_width(kspace: Array, trajectory: Array) -> float | None:
    """In pixels, from the projections that straight, evenly sampled spokes give; None for other shots."""
    steps = np.diff(trajectory, axis=1)
    step = _step(trajectory)
    if steps.shape[1] < 16 or not step or np.abs(steps - steps[:, :1]).max() > 0.05 * step:
        return None
    # A spoke that starts at the centre gives no projection: its transform has long tails.
    if np.linalg.norm(trajectory[:, [0, -1]], axis=-1).min() < 0.25 * np.abs(trajectory).max():
        return None
    tapered = kspace / (np.abs(kspace).max() or 1) * np.hanning(kspace.shape[-1]).astype(np.float32)
    power = np.square(np.abs(fft.ifft(tapered))).mean(axis=(0, 1))
    power -= power.min()
    return float(2 * np.abs(fft.fftfreq(len(power), step))[power >= EMPTY_SHARE * power.max()].max())


def solving_grid(kspace: Array, trajectory: Array, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The image's shape, or a larger one that holds the whole body: what is left out would streak."""
    width = body_width(kspace, trajectory)
    if width is None or width <= DIAGONAL_ALLOWANCE * min(shape):
        return shape
    side = 2 * fft.next_fast_len(int(np.ceil(min(width, 2 * max(shape)) / 2)))
    return tuple(max(length, side + length % 2) for length in shape)


def _supported_side(kspace: Array, trajectory: Array) -> int:
    """The field of view that the readouts' spacing supports; half of it if they were oversampled."""
    side = 2 * int(np.ceil(0.5 / max(_step(trajectory), 1e-6) - 0.1))
    width = body_width(kspace, trajectory)
    return side // 2 if width is not None and width <= DIAGONAL_ALLOWANCE * side / 2 else side


def _step(trajectory: Array) -> float:
    """The distance between successive samples, once the gradients have ramped up."""
    distances = np.linalg.norm(np.diff(trajectory, axis=1), axis=-1)
    return float(np.quantile(distances, 0.9)) if distances.size else 0.0
