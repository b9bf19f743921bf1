"""From frames to a picture: what holds for all of it is learned first, and then each tile is restored."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress
from sparsecli.imaging.camera import Optics
from sparsecli.imaging.fill import enlarged, smooth_fill
from sparsecli.imaging.noise_learning import learn_noise, white_noise
from sparsecli.imaging.noise_model import NoiseModel
from sparsecli.imaging.registration import Alignment, align, moved
from sparsecli.imaging.scene import Scene, SceneProblem, restore_scene
from sparsecli.imaging.tiles import Tile, tiles
from sparsecli.imaging.white_noise import noise_level

SceneMap = Callable[[Callable[[SceneProblem], Scene], Iterable[SceneProblem]], Iterator[Scene]]

# Each tile learns a prior of its own. Larger ones learn from more patches, and take more memory.
TILE = 512
# The pixels that tiles share. Correlated noise is also removed at coarser scales, which reach further.
MARGIN = {False: 12, True: 24}
# Beyond this many pixels, patches are taken at every second pixel, in one size.
THOROUGH_PIXELS = 300_000
# The priors' constants are for pictures whose values span 1, leaving out this percentage at each end.
OUTLYING = 0.1


@dataclass(frozen=True, eq=False)
class PictureNoise:
    """The model is for (picture − low)/contrast."""

    model: NoiseModel
    low: float
    contrast: float
    is_given: bool = False

    @classmethod
    def of(
        cls, pictures: Array, *, level: float | None = None, white: bool = False, is_blurred: bool = False
    ) -> "PictureNoise":
        """For pictures [picture, channel, row, column]: white noise of this `level`, or else theirs."""
        low, high = np.nanpercentile(pictures, [OUTLYING, 100 - OUTLYING])
        low, contrast = float(low), float(high - low or np.nanmax(pictures) - np.nanmin(pictures) or 1)
        given = cls(NoiseModel.white(np.full(pictures.shape[1], (level or 0) / contrast)), low, contrast)
        if level is not None:
            return replace(given, is_given=True)
        scaled = given.scaled(pictures)
        return replace(
            given, model=white_noise(scaled) if white else learn_noise(scaled, is_blurred=is_blurred)
        )

    @property
    def levels(self) -> Array:
        """Each channel's root mean square, in the picture's units."""
        return self.contrast * self.model.levels

    def scaled(self, pictures: Array) -> Array:
        """At unit contrast, in single precision."""
        scaled = np.subtract(pictures, self.low, dtype=np.result_type(pictures, np.float32))
        scaled /= self.contrast
        return scaled.astype(np.float32, copy=False)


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


@dataclass(frozen=True, eq=False)
class Mosaic:
    """Tiles put together, in the picture's units. The atoms are the middle tile's."""

    image: Array
    std: Array | None
    atoms: Array | None
    bounds: list[Array]
    noise_factor: float


def reported(scenes: Iterator[Scene], total: int, progress: Progress) -> Iterator[Scene]:
    """The scenes, with a report of progress as each arrives."""
    progress(0, total)
    for done, scene in enumerate(scenes, 1):
        progress(done, total)
        yield scene


def assembled(
    scenes: Iterator[Scene], parts: list[Tile], shape: tuple[int, ...], factor: int, noise: PictureNoise
) -> Mosaic:
    """From the next scenes, one for each tile."""
    bounds, noise_factors = [], []
    image, variance, atoms = np.zeros(shape), None, None
    for number, (tile, scene) in enumerate(zip(parts, scenes, strict=False)):
        weights = tile.weights(factor)
        image[tile.window(factor)] += weights * scene.mean
        if scene.variance is not None:
            variance = np.zeros(shape, np.float32) if variance is None else variance
            variance[tile.window(factor)] += weights * scene.variance
        if number <= len(parts) // 2 and scene.atoms is not None:
            atoms = scene.atoms
        if scene.bounds is not None:
            bounds.append(scene.bounds)
            noise_factors.append(scene.noise_factor)
    image *= noise.contrast
    image += noise.low
    std = None if variance is None else noise.contrast * np.sqrt(variance)
    return Mosaic(image, std, atoms, bounds, float(np.median(noise_factors or 1)))
