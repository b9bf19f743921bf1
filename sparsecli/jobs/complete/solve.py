"""From a tensor to the datasets and the summary of its completion."""

import dataclasses
from pathlib import Path

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.core.progress import OrderedMap, Progress
from sparsecli.core.result import Datasets, Report
from sparsecli.formats.arrays.masks import read_mask
from sparsecli.formats.arrays.tensors import TensorFile, WantedCells
from sparsecli.imaging.picture_noise import PictureNoise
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
from sparsecli.tensor.bounds import within
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.completion import Completion, FillPlan, complete
from sparsecli.tensor.holdout import score
from sparsecli.tensor.units import predict_from_offsets
from sparsecli.tensor.validation import cells_like_the_gaps, whole_slices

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
    wanted: WantedCells | None,
    options: CompleteOptions,
    map_pieces: OrderedMap,
    progress: Progress,
) -> tuple[Datasets, Report]:
    """Options that name files are not read."""
    observed = observe(tensor, mask, options)
    cells, dense = observed.cells, is_dense(tensor)
    settings = choose_settings(tensor, cells, options)
    plain = options.wants_plain_factors
    plan = FillPlan(
        transform="none" if plain and options.transform == "auto" else options.transform,
        refinement="never" if plain and options.refine == "auto" else options.refine,
        adapts=not plain,
        lower=options.min,
        upper=options.max,
        column_mode=tensor.column_mode,
        checks=options.holdout is None,
    )

    def solve(known: Cells, index: Array | None) -> Completion:
        completion = complete(
            known, settings, plan, index=index, seed=options.seed, map_trials=map_pieces, progress=progress
        )
        if settings.model == "picture" and completion.refined and sum(known.shape[2:]) <= MAX_PATCH_CHANNELS:
            return _with_patches(completion, known.dense(), options.seed, map_pieces)
        return completion

    scores = None
    if options.holdout is not None:
        random, has_pattern = np.random.default_rng([options.seed, 1]), dense and not cells.is_sparse
        hidden = whole_slices(cells, options.holdout, random) if has_pattern else None
        hidden = hidden or cells_like_the_gaps(cells, options.holdout, random, is_dense=has_pattern)
        if not 0 < hidden.count <= cells.count - MIN_CELLS:
            raise InputError(
                f"{tensor.name} has too few observed cells, {cells.count}, for --holdout {options.holdout:g}."
            )
        rest = cells.without(hidden)
        check = solve(rest, index=None if dense else hidden.index)
        where = tuple(hidden.index) if dense else ...
        scores = score(rest, hidden, check.mean[where], check.std[where])

    index = observed.blanks if wanted is None else np.maximum(wanted.index, 0)
    completion = solve(cells, index=None if dense else index)
    scores, listed = scores or completion.scores, None
    if wanted is not None or not dense:
        where = tuple(index) if dense else ...
        listed = ListedCells(index, cells.at(index), completion.mean[where], completion.std[where])
        if wanted is not None and (wanted.index < 0).any():
            listed = _with_unseen_labels(listed, wanted, cells, completion.bounds)
    factors = completion.fit.model.factors(completion.fit.scale)
    return (
        datasets_of(tensor, cells.dense() if dense else None, completion, factors, listed, settings.model),
        summarise(tensor, observed, options, settings, completion, factors, scores, listed),
    )


def _with_unseen_labels(
    listed: ListedCells, wanted: WantedCells, cells: Cells, bounds: tuple[float, float]
) -> ListedCells:
    unseen = (wanted.index < 0).any(axis=0)
    known, mean, std = listed.known.copy(), listed.mean.copy(), listed.std.copy()
    guess, std[unseen] = predict_from_offsets(cells, wanted.index[:, unseen])
    known[unseen], mean[unseen] = np.nan, within(guess, bounds)
    return ListedCells(wanted.index, known, mean, std, wanted.labels)


def _with_patches(completion: Completion, picture: Array, seed: int, map_pieces: OrderedMap) -> Completion:
    """Blend the train's fill with that of `restore`."""
    planes = np.moveaxis(np.atleast_3d(picture), 2, 0)
    patched = restore(
        planes[None], PictureNoise.of(planes[None], level=0), seed=seed, map_scenes=map_pieces
    ).image
    change = np.moveaxis(patched, 0, 2).reshape(picture.shape) - completion.mean
    return dataclasses.replace(
        completion, mean=within(completion.mean + PATCH_SHARE * change, completion.bounds)
    )
