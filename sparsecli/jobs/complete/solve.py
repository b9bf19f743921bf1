"""From a tensor to the datasets and the summary of its completion."""

import dataclasses
from pathlib import Path

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.core.progress import OrderedMap, Progress
from sparsecli.core.result import Datasets, Report
from sparsecli.formats.arrays.masks import read_mask
from sparsecli.formats.arrays.tensors import TensorFile
from sparsecli.imaging.restoration import restore
from sparsecli.jobs.complete.export import ListedCells, datasets_of
from sparsecli.jobs.complete.read import (
    MIN_CELLS,
    choose_settings,
    is_dense,
    observe,
    read_tensor,
    read_wanted_cells,
)
from sparsecli.jobs.complete.report import summarise
from sparsecli.jobs.context import JobContext
from sparsecli.options.complete import CompleteOptions
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.completion import Completion, complete
from sparsecli.tensor.holdout import score

# More hidden cells than this would tell nothing new.
MAX_HELD_OUT = 2_000_000
# A train sees a picture's rows and columns, and patches its edges and texture. They get this share.
PATCH_SHARE, MAX_PATCH_CHANNELS = 0.85, 4


def run(source: Path, options: CompleteOptions, context: JobContext) -> Report:
    """Complete the tensor in a file."""
    tensor = read_tensor(source, options)
    mask = None if options.mask is None else read_mask(options.mask)
    wanted = None if options.predict is None else read_wanted_cells(options.predict, tensor, options)
    datasets, report = complete_tensor(tensor, mask, wanted, options, context.map, context.progress)
    context.writer.put_all(datasets)
    return report


def complete_tensor(
    tensor: TensorFile,
    mask: Array | None,
    wanted: Array | None,
    options: CompleteOptions,
    map_pieces: OrderedMap,
    progress: Progress,
) -> tuple[Datasets, Report]:
    """`wanted` [mode, cell] lists the cells to predict. Options that name files are not read."""
    observed = observe(tensor, mask, options)
    cells, dense = observed.cells, is_dense(tensor)
    settings = choose_settings(tensor, cells, options)
    plain = options.wants_plain_factors

    def solve(known: Cells, index: Array | None) -> Completion:
        completion = complete(
            known,
            settings,
            index=index,
            transform="none" if plain and options.transform == "auto" else options.transform,
            refinement="never" if plain and options.refine == "auto" else options.refine,
            seed=options.seed,
            map_trials=map_pieces,
            progress=progress,
        )
        if settings.model == "picture" and completion.refined and sum(known.shape[2:]) <= MAX_PATCH_CHANNELS:
            return _with_patches(completion, known.dense(), options.seed, map_pieces)
        return completion

    scores = None
    if options.holdout is not None:
        count = min(round(options.holdout * cells.count), MAX_HELD_OUT)
        hidden = cells.sample(count, np.random.default_rng([options.seed, count]))
        if not 0 < hidden.count <= cells.count - MIN_CELLS:
            raise InputError(
                f"{tensor.name} has too few observed cells, {cells.count}, for --holdout {options.holdout:g}."
            )
        rest = cells.without(hidden)
        check = solve(rest, index=None if dense else hidden.index)
        where = tuple(hidden.index) if dense else ...
        scores = score(rest, hidden, check.mean[where], check.std[where])

    if wanted is None and not dense:
        wanted = observed.blanks
    completion = solve(cells, index=None if dense else wanted)
    listed = None
    if wanted is not None:
        where = tuple(wanted) if dense else ...
        listed = ListedCells(wanted, cells.at(wanted), completion.mean[where], completion.std[where])
    factors = completion.fit.model.factors(completion.fit.scale)
    return (
        datasets_of(tensor, cells.dense() if dense else None, completion, factors, listed, settings.model),
        summarise(tensor, observed, options, settings, completion, factors, scores, listed),
    )


def _with_patches(completion: Completion, picture: Array, seed: int, map_pieces: OrderedMap) -> Completion:
    """Blend the train's fill with that of `restore`."""
    planes = np.moveaxis(np.atleast_3d(picture), 2, 0)
    patched = restore(planes[None], noise=0.0, seed=seed, map_scenes=map_pieces).image
    change = np.moveaxis(patched, 0, 2).reshape(picture.shape) - completion.mean
    return dataclasses.replace(completion, mean=completion.mean + PATCH_SHARE * change)
