"""The datasets of a restored stack, written a page at a time."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.pixels import pixel_type_of
from sparsecli.core.progress import OrderedMap, Progress, no_progress
from sparsecli.core.result import Datasets, Report
from sparsecli.imaging.picture_noise import PictureNoise
from sparsecli.imaging.stacks import Volume, denoise_volumes
from sparsecli.jobs.context import Writer
from sparsecli.jobs.restore.read.picture import PictureInputs, stored_type
from sparsecli.jobs.restore.read.stack import Index, StackInputs
from sparsecli.jobs.restore.report.scores import Scores
from sparsecli.jobs.restore.report.stack import summarise_stack
from sparsecli.jobs.restore.solve.picture import in_range, restore_picture
from sparsecli.options.restore import RestoreOptions

# A channel's noise is learned from pages that are spread over the stack, and hold about so many values.
SAMPLE_VALUES = 4_000_000


@dataclass(frozen=True, eq=False)
class RestoredPage:
    """`image`, `input` and any `std` and `reference`, as [row, column] or [row, column, colour]."""

    index: Index
    arrays: dict[str, Array]
    report: Report | None = None


def restore_stack(
    inputs: StackInputs, options: RestoreOptions, writer: Writer, map_pieces: OrderedMap, progress: Progress
) -> Report:
    """Denoise neighbouring planes together. Any other task takes the pages one by one."""
    stack = inputs.stack
    if inputs.mask is not None or inputs.blur is not None or options.upscale > 1 or inputs.has_gaps():
        noises, pages = [], _one_by_one(inputs, options, map_pieces, progress)
    else:
        noises = _noises(inputs, options)
        pages = _together(inputs, options, noises, map_pieces, progress)
    given_axes = tuple(
        f"input_{n}" if options.upscale > 1 and n in ("row", "column") else n for n in stack.axes
    )
    scores, reports = Scores(pixel_type_of(stack.dtype)), []
    for page in pages:
        for name, values in page.arrays.items():
            axes = given_axes if name == "input" else stack.axes
            writer.place(name, page.index, values.astype(stored_type(stack.dtype)), stack.counts, axes)
        if "reference" in page.arrays:
            planes = {
                name: np.moveaxis(np.atleast_3d(part), 2, 0).astype(float)
                for name, part in page.arrays.items()
            }
            scores.add(planes["input"], planes["image"], planes["reference"], planes.get("std"))
        reports += [] if page.report is None else [page.report]
    if stack.channel_names:
        writer.put("channel", stack.channel_names, ("channel",))
    return summarise_stack(inputs, options, noises, reports, scores)


def _noises(inputs: StackInputs, options: RestoreOptions) -> list[PictureNoise]:
    """One for each channel."""
    channels: dict[int, list[Index]] = {}
    for index in np.ndindex(inputs.stack.counts):
        channels.setdefault(inputs.channel_of(index), []).append(index)
    count = max(SAMPLE_VALUES // math.prod(inputs.stack.page_shape), 1)
    steps = [-(-len(pages) // count) for pages in channels.values()]
    samples: Iterator[Array] = (
        inputs.planes(pages[step // 2 :: step]).astype(stored_type(inputs.stack.dtype))
        for pages, step in zip(channels.values(), steps, strict=True)
    )
    return [
        PictureNoise.of(sample, level=options.noise, white=options.noise_model == "white")
        for sample in samples
    ]


def _together(
    inputs: StackInputs,
    options: RestoreOptions,
    noises: list[PictureNoise],
    map_pieces: OrderedMap,
    progress: Progress,
) -> Iterator[RestoredPage]:
    stack, runs = inputs.stack, inputs.volumes()
    height, width, *colours = stack.page_shape

    def read(run: list[Index], planes: range) -> Array:
        return inputs.planes(run[planes.start : planes.stop])

    volumes = [
        Volume(
            (len(run), math.prod(colours), height, width),
            functools.partial(read, run),
            noises[inputs.channel_of(run[0])],
        )
        for run in runs
    ]
    for slab in denoise_volumes(
        volumes,
        prior=options.prior,
        uncertainty=options.uncertainty,
        seed=options.seed,
        map_scenes=map_pieces,
        progress=progress,
    ):
        for place, plane in enumerate(slab.planes):
            index = runs[slab.volume][plane]
            planes = {"image": in_range(slab.image[place], stack.dtype)}
            if slab.std is not None:
                planes["std"] = slab.std[place]
            if inputs.reference is not None:
                planes["reference"] = np.asarray(inputs.picture(index).truth(slab.image.shape[1:]))
            arrays = {
                name: np.moveaxis(part, 0, 2).reshape(stack.page_shape) for name, part in planes.items()
            }
            yield RestoredPage(index, arrays | {"input": stack.page(index)})


def _one_by_one(
    inputs: StackInputs, options: RestoreOptions, map_pieces: OrderedMap, progress: Progress
) -> Iterator[RestoredPage]:
    indices = list(np.ndindex(inputs.stack.counts))
    results = map_pieces(functools.partial(_restore_page, options), map(inputs.picture, indices))
    for done, (index, (datasets, report)) in enumerate(zip(indices, results, strict=True), 1):
        names = [name for name in ("image", "input", "std", "reference") if name in datasets]
        yield RestoredPage(index, {name: datasets[name][0] for name in names}, report)
        progress(done, len(indices))


def _restore_page(options: RestoreOptions, page: PictureInputs) -> tuple[Datasets, Report]:
    return restore_picture(page, options, map, no_progress)
