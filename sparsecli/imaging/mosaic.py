"""Restored tiles, put together again."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress
from sparsecli.imaging.picture_noise import PictureNoise
from sparsecli.imaging.scene import Scene, SceneProblem
from sparsecli.imaging.tiles import Tile

SceneMap = Callable[[Callable[[SceneProblem], Scene], Iterable[SceneProblem]], Iterator[Scene]]

# The pixels that tiles share. Correlated noise is also removed at coarser scales, which reach further.
MARGIN = {False: 12, True: 24}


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
