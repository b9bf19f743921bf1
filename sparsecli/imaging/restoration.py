"""From frames to a picture: what holds for all of it is learned first, and then each tile is restored."""

from dataclasses import dataclass, replace

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress
from sparsecli.imaging.camera import Optics
from sparsecli.imaging.fill import enlarged, smooth_fill
from sparsecli.imaging.mosaic import MARGIN, SceneMap, assembled, reported
from sparsecli.imaging.noise_model import NoiseModel
from sparsecli.imaging.picture_noise import PictureNoise
from sparsecli.imaging.registration import Alignment, align, moved
from sparsecli.imaging.scene import SceneProblem, restore_scene
from sparsecli.imaging.tiles import tiles
from sparsecli.imaging.white_noise import noise_level

# Each tile learns a prior of its own. Larger ones learn from more patches, and take more memory.
TILE = 512
# Beyond this many pixels, patches are taken at every second pixel, and the last refinement is skipped.
THOROUGH_PIXELS = 300_000


@dataclass(frozen=True, eq=False)
class Restoration:
    """`image` and `std` [channel, row, column] are in the frames' units."""

    image: Array
    std: Array | None
    noise: PictureNoise
    blur: Array | None
    is_sharp: bool
    """Whether a search for a blur found that there is none."""
    alignments: list[Alignment]
    atoms: Array | None
    tiles: int
    bounds: list[Array]
    """Each tile's course of the variational bound, if there is one."""


def restore(
    frames: Array,
    noise: PictureNoise,
    *,
    blur: Array | None = None,
    blind_size: int = 0,
    factor: int = 1,
    prior: str = "mixture",
    uncertainty: bool = False,
    variational: bool = False,
    seed: int = 0,
    map_scenes: SceneMap = map,
    progress: Progress = no_progress,
) -> Restoration:
    """Restore frames [frame, channel, row, column], with NaN where unmeasured.

    With `blind_size` it looks for a blur of up to that size.
    """
    frames, model = noise.scaled(frames), noise.model
    filled = smooth_fill(frames[0])
    grey, is_sharp, found_error = filled.mean(axis=0), False, 0.0
    if blind_size:
        # It needs scipy.optimize, which is slow to import.
        from sparsecli.imaging.blind import find_blur

        found = find_blur(grey, noise_level(grey), blind_size)
        blur, is_sharp, found_error = found.blur, found.is_sharp, found.error
        if not noise.is_given and model.level < found.error:
            model = NoiseModel.white(np.full(len(model.levels), found.error))
    alignments = [align(grey, smooth_fill(frame).mean(axis=0), model.levels.max()) for frame in frames[1:]]
    shifts = np.zeros((1, 2))
    for frame, alignment in zip(frames[1:], alignments, strict=True):
        if alignment.matches:
            frames[len(shifts)] = moved(frame, np.round(alignment.shift))
            shifts = np.vstack([shifts, alignment.shift])
    frames = frames[: len(shifts)]
    optics = Optics(blur, factor, shifts - np.round(shifts))

    start = enlarged(filled, factor)
    parts = tiles(grey.shape, TILE // factor, MARGIN[model.is_correlated] + 2 * optics.reach)
    # Unless a blur or further frames make the data redundant, the bound favours too little noise.
    learns_noise = (blur is not None or len(frames) > 1) and not (noise.is_given or found_error)
    is_part = start[0].size > THOROUGH_PIXELS
    problems = (
        SceneProblem(
            frames[tile.window()],
            start[tile.window(factor)],
            optics,
            model,
            prior,
            uncertainty,
            is_part,
            (seed, number),
            variational,
            learns_noise,
        )
        for number, tile in enumerate(parts)
    )
    scenes = reported(map_scenes(restore_scene, problems), len(parts), progress)
    whole = assembled(scenes, parts, start.shape, factor, noise)
    if whole.noise_factor != 1:
        noise = replace(noise, model=replace(noise.model, levels=whole.noise_factor * noise.model.levels))
    return Restoration(
        whole.image, whole.std, noise, blur, is_sharp, alignments, whole.atoms, len(parts), whole.bounds
    )
