"""The denoising of a stack, slab by slab, with patches that reach through neighbouring planes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress
from sparsecli.imaging.camera import Optics
from sparsecli.imaging.mosaic import MARGIN, SceneMap, assembled, reported
from sparsecli.imaging.picture_noise import PictureNoise
from sparsecli.imaging.scene import SceneProblem, restore_scene
from sparsecli.imaging.tiles import Tile, tiles

# A slab has up to so many planes, and fewer if they would hold more values than this.
MAX_PLANES, MIN_PLANES, SLAB_VALUES = 32, 4, 16_000_000
# The planes on each side of a slab that are read with it, and then dropped.
MARGIN_PLANES = 2
# The values in a tile of a slab, which learns a prior of its own.
TILE_VALUES = 1_000_000


@dataclass(frozen=True, eq=False)
class Volume:
    """Planes of one scene. `read` gives some of them as [plane, channel, row, column], without NaN."""

    shape: tuple[int, ...]
    read: Callable[[range], Array]
    noise: PictureNoise


@dataclass(frozen=True, eq=False)
class Slab:
    """Some denoised `planes` of the volume with this number, as [plane, channel, row, column]."""

    volume: int
    planes: range
    image: Array
    std: Array | None


def denoise_volumes(
    volumes: Sequence[Volume],
    *,
    prior: str = "mixture",
    uncertainty: bool = False,
    seed: int = 0,
    map_scenes: SceneMap = map,
    progress: Progress = no_progress,
) -> Iterator[Slab]:
    """Planes are read only as the workers need them."""
    slabs = [(number, *slab) for number, volume in enumerate(volumes) for slab in _slabs(volume)]

    def problems() -> Iterator[SceneProblem]:
        for number, _, read, parts in slabs:
            pixels, noise = volumes[number].read(read), volumes[number].noise
            for place, tile in enumerate(parts):
                frames = noise.scaled(pixels[tile.window()])
                seeds = (seed, read.start, place)
                yield SceneProblem(frames, frames, Optics(), noise.model, prior, uncertainty, False, seeds)

    scenes = reported(map_scenes(restore_scene, problems()), sum(len(slab[3]) for slab in slabs), progress)
    for number, kept, read, parts in slabs:
        volume, inner = volumes[number], slice(kept.start - read.start, kept.stop - read.start)
        whole = assembled(scenes, parts, (len(read), *volume.shape[1:]), 1, volume.noise)
        yield Slab(number, kept, whole.image[inner], None if whole.std is None else whole.std[inner])


def _slabs(volume: Volume) -> Iterator[tuple[range, range, list[Tile]]]:
    """The planes that each slab gives, those that it reads, and its tiles."""
    planes, channels, height, width = volume.shape
    thickness = min(max(SLAB_VALUES // (channels * height * width), MIN_PLANES), MAX_PLANES)
    count = -(-planes // thickness)
    for number in range(count):
        kept = range(number * planes // count, (number + 1) * planes // count)
        read = range(max(kept.start - MARGIN_PLANES, 0), min(kept.stop + MARGIN_PLANES, planes))
        side = int((TILE_VALUES / (channels * max(len(read), MIN_PLANES))) ** 0.5)
        yield kept, read, tiles((height, width), side, MARGIN[volume.noise.model.is_correlated])
