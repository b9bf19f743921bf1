"""The shape of a trajectory [shot, sample, axis] in cycles per pixel: spokes, stacks and the body."""

import numpy as np
from scipy import fft

from sparsecli.core.arrays import Array

# Gradient errors carry a measured trajectory this far past the edge of k-space.
OVERSHOOT = 1.1
# Projections count as empty where they hold less than this share of their peak power, above the noise.
EMPTY_SHARE = 0.01
# A body may be this much wider than the image, as it is along the diagonal, before the grid must grow.
DIAGONAL_ALLOWANCE = 1.2
# The energy's mean radius over the samples'. It is near 0.1 for a body, and 1 for noise or misplaced samples.
MAX_ENERGY_RADIUS = 0.8


def spokes_at(angle: float, count: int, samples: int) -> Array:
    """Spokes through the centre, the first along the image's first axis and each `angle` degrees on."""
    angles = np.deg2rad(angle) * np.arange(count)
    radii = (np.arange(samples) - samples // 2) / samples
    return np.asarray(radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=-1)[:, None])


def peaks_at_centre(kspace: Array, trajectory: Array) -> bool:
    """Whether the energy of [coil, shot, sample] lies nearer the centre than the samples do."""
    power = np.square(np.abs(kspace / np.abs(kspace).max())).sum(axis=0)
    radii = np.linalg.norm(trajectory[..., :2], axis=-1)
    return bool(np.average(radii, weights=power) < MAX_ENERGY_RADIUS * radii.mean())


def spoke_directions(trajectory: Array) -> Array | None:
    """The unit vector of each shot, if all are straight and evenly sampled."""
    steps, step = np.diff(trajectory, axis=1), sample_step(trajectory)
    if steps.shape[1] < 16 or not step or np.abs(steps - steps[:, :1]).max() > 0.05 * step:
        return None
    spans = trajectory[:, -1] - trajectory[:, 0]
    lengths = np.linalg.norm(spans, axis=1, keepdims=True)
    return np.asarray(spans / lengths) if lengths.all() else None


def partition_levels(trajectory: Array) -> tuple[Array, float] | None:
    """If each shot stays in one of evenly spaced planes: its steps from the centre, and the step."""
    if trajectory.shape[-1] < 3 or not (reach := np.abs(trajectory[..., 2]).max(initial=0)):
        return None
    depths = trajectory[:, 0, 2]
    gaps = np.diff(np.unique(depths))
    if np.ptp(trajectory[..., 2], axis=1).max() > 1e-4 * reach or not (gaps > 1e-4 * reach).any():
        return None
    step = float(gaps[gaps > 1e-4 * reach].min())
    levels = np.rint(2 * depths / step) / 2
    return (levels, step) if np.allclose(levels, depths / step, atol=0.02) else None


def stack_order(trajectory: Array) -> Array | None:
    """The shots as [partition, shot], if the partitions follow without a gap and all have the same shots."""
    if (found := partition_levels(trajectory)) is None:
        return None
    levels, counts = np.unique(found[0], return_counts=True)
    if (np.diff(levels) != 1).any() or (counts != counts[0]).any():
        return None
    order = np.argsort(found[0], kind="stable").reshape(len(levels), -1)
    first = trajectory[order[0], :, :2]
    is_alike = all(
        np.allclose(trajectory[shots, :, :2], first, atol=1e-5 * np.abs(first).max()) for shots in order
    )
    return order if is_alike else None


def body_width(kspace: Array, trajectory: Array) -> float | None:
    """In pixels, from the projections that straight, evenly sampled spokes give; None for other shots."""
    if spoke_directions(trajectory) is None:
        return None
    step = sample_step(trajectory)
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
    if width is None or width <= DIAGONAL_ALLOWANCE * min(shape[:2]):
        return shape
    side = 2 * fft.next_fast_len(int(np.ceil(min(width, 2 * max(shape)) / 2)))
    return tuple(max(length, side + length % 2) for length in shape[:2]) + shape[2:]


def supported_side(kspace: Array, trajectory: Array) -> int:
    """The field of view that the readouts' spacing supports; half of it if they were oversampled."""
    side = 2 * int(np.ceil(0.5 / max(sample_step(trajectory), 1e-6) - 0.1))
    width = body_width(kspace, trajectory)
    return side // 2 if width is not None and width <= DIAGONAL_ALLOWANCE * side / 2 else side


def sample_step(trajectory: Array) -> float:
    """The distance between successive samples, once the gradients have ramped up."""
    distances = np.linalg.norm(np.diff(trajectory, axis=1), axis=-1)
    return float(np.quantile(distances, 0.9)) if distances.size else 0.0
