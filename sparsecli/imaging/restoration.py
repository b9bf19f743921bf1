"""From frames to a picture: what holds for all of it is learned first, and then each tile is restored."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress
from sparsecli.imaging.camera import Optics
from sparsecli.imaging.fill import enlarged, smooth_fill
from sparsecli.imaging.noise import noise_level
from sparsecli.imaging.registration import Alignment, align, moved
from sparsecli.imaging.scene import Scene, SceneProblem, restore_scene
from sparsecli.imaging.tiles import tiles

SceneMap = Callable[[Callable[[SceneProblem], Scene], Iterable[SceneProblem]], Iterator[Scene]]

# Each tile learns a prior of its own. Larger ones learn from more patches, and take more memory.
TILE, MARGIN = 512, 12
# Beyond this many pixels, patches are taken at every second pixel, in one size.
THOROUGH_PIXELS = 300_000
# The priors' constants are for pictures whose values span 1, leaving out this percentage at each end.
OUTLYING = 0.1
# No channel counts as less noisy than this share of the noisiest.
MIN_NOISE_RATIO = 0.2


@dataclass(frozen=True, eq=False)
class Restoration:
    """`image` and `std` [channel, row, column] and `noise` [channel] are in the frames' units."""

    image: Array
    std: Array | None
    noise: Array
    blur: Array | None
    alignments: list[Alignment]
    atoms: Array | None
    tiles: int


def restore(
    frames: Array,
    *,
    blur: Array | None = None,
    blind_size: int = 0,
    factor: int = 1,
    noise: float | None = None,
    prior: str = "mixture",
    uncertainty: bool = False,
    seed: int = 0,
    map_scenes: SceneMap = map,
    progress: Progress = no_progress,
) -> Restoration:
    """Restore frames [frame, channel, row, column], with NaN where unmeasured.

    With `blind_size` it looks for a blur of up to that size. Without `noise` it estimates that.
    """
    low, contrast = _range(frames[0])
    frames = ((frames - low) / contrast).astype(np.float32)
    levels = np.array([noise_level(plane) if noise is None else noise / contrast for plane in frames[0]])
    filled = smooth_fill(frames[0])
    grey = filled.mean(axis=0)
    if blind_size:
        # It needs scipy.optimize, which is slow to import.
        from sparsecli.imaging.blind import MIN_GRADIENT_NOISE, find_blur

        blur = find_blur(grey, noise_level(grey), blind_size)
    alignments = [align(grey, smooth_fill(frame).mean(axis=0), levels.max()) for frame in frames[1:]]
    shifts = np.zeros((1, 2))
    for frame, alignment in zip(frames[1:], alignments, strict=True):
        if alignment.matches:
            frames[len(shifts)] = moved(frame, np.round(alignment.shift))
            shifts = np.vstack([shifts, alignment.shift])
    frames = frames[: len(shifts)]
    optics = Optics(blur, factor, shifts - np.round(shifts))

    # Scaled to one noise level, the channels can share a prior.
    ratios = np.maximum(levels / levels.max(), MIN_NOISE_RATIO) if levels.any() else np.ones_like(levels)
    gains = (ratios / ratios.mean()).astype(np.float32)[:, None, None]
    shared_noise = float(levels.max() * ratios.mean())
    if blind_size and blur is not None and noise is None:
        # A found blur's error acts like the noise that it was found under. Less rings, above all in a JPEG.
        shared_noise = max(shared_noise, MIN_GRADIENT_NOISE)
    start = enlarged(filled, factor)
    parts = tiles(grey.shape, TILE // factor, MARGIN + 2 * optics.reach)
    problems = (
        SceneProblem(
            frames[:, :, *tile.window()] / gains,
            start[:, *tile.window(factor)] / gains,
            optics,
            shared_noise,
            prior,
            uncertainty,
            start[0].size > THOROUGH_PIXELS,
            (seed, number),
        )
        for number, tile in enumerate(parts)
    )
    image, variance, atoms = np.zeros_like(start), np.zeros_like(start), None
    progress(0, len(parts))
    for number, (tile, scene) in enumerate(zip(parts, map_scenes(restore_scene, problems), strict=True)):
        weights = tile.weights(factor)
        image[:, *tile.window(factor)] += weights * scene.mean
        if scene.variance is not None:
            variance[:, *tile.window(factor)] += weights * scene.variance
        if number <= len(parts) // 2 and scene.atoms is not None:
            atoms = scene.atoms
        progress(number + 1, len(parts))
    scales = contrast * gains.astype(float)
    std = scales * np.sqrt(variance) if uncertainty else None
    return Restoration(low + scales * image, std, contrast * levels, blur, alignments, atoms, len(parts))


def _range(picture: Array) -> tuple[float, float]:
    """A value near the darkest, and the distance to one near the brightest."""
    low, high = np.nanpercentile(picture, [OUTLYING, 100 - OUTLYING])
    return float(low), float(high - low or np.nanmax(picture) - np.nanmin(picture) or 1)
