"""`sparsecli reconstruct`: slices stream from the file through the workers into the result."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from sparsecli.core.errors import InputError
from sparsecli.core.progress import Progress
from sparsecli.core.result import Report
from sparsecli.formats import kspace as formats
from sparsecli.formats.image_export import write_montage, write_npy
from sparsecli.formats.kspace import IMAGE_AXES, MAP_AXES
from sparsecli.formats.stacks import Stack, open_array
from sparsecli.jobs.context import Exporter, JobContext, OrderedMap
from sparsecli.jobs.mri_pieces import Answer, Inputs, solve_piece
from sparsecli.jobs.mri_summary import SliceRecord, summarise
from sparsecli.mri.espirit import MAX_SETS
from sparsecli.mri.image_prior import choose_frame
from sparsecli.mri.solver import Settings
from sparsecli.options.reconstruct import ReconstructOptions

EXPORTERS: dict[str, Exporter] = {
    ".npy": lambda result, path: write_npy(result["reconstruction"], path),
    ".png": lambda result, path: write_montage(result["reconstruction"], path),
}


class Writer(Protocol):
    """Where the datasets go: a result file, or memory."""

    def append(self, name: str, block: ArrayLike, axes: tuple[str, ...]) -> None:
        """Extend a dataset along its first axis."""


def run(source: Path, options: ReconstructOptions, context: JobContext) -> Report:
    """Reconstruct the scan in a file."""
    with contextlib.ExitStack() as files:
        scan = files.enter_context(formats.open_scan(source, dataset=options.dataset, axes=options.axes))

        def beside(path: Path | None, as_stack: Callable[[Any, Stack], Stack], *names: str) -> Stack | None:
            return (
                None if path is None else as_stack(files.enter_context(open_array(path, *names)), scan.kspace)
            )

        inputs = Inputs(
            scan,
            mask=beside(options.mask, formats.mask_stack, "mask"),
            maps=beside(options.maps, formats.maps_stack, "maps"),
            reference=beside(options.reference, formats.reference_stack, *formats.IMAGE_NAMES, "kspace"),
            undersample=options.undersample,
        )
        return reconstruct_volume(
            inputs,
            options,
            context.writer,
            map_pieces=context.map,
            threads=context.threads,
            progress=context.progress,
        )


def reconstruct_volume(
    inputs: Inputs,
    options: ReconstructOptions,
    writer: Writer,
    *,
    map_pieces: OrderedMap,
    threads: int,
    progress: Progress,
) -> Report:
    """Write every slice's datasets, and sum them up. Of the options, those that name files are not read."""
    choose_frame(options.wavelet)  # A wrong name is refused before any work.
    settings = Settings(options.prior, options.wavelet, options.weight_scale, options.iterations)
    solve = functools.partial(solve_piece, settings=settings, keep_maps=options.save_maps)
    if len(inputs) == 1:
        solve = functools.partial(solve, threads=threads, progress=progress)
    sets = MAX_SETS if inputs.maps is None else inputs.maps.shape[1]

    records: list[SliceRecord] = []
    for answer in map_pieces(solve, map(inputs.piece, range(len(inputs)))):
        _write_images(writer, answer, sets)
        records.append(SliceRecord.of(answer))
        progress(len(records), len(inputs))
    if not any(record.signal for record in records):
        raise InputError(f"{inputs.scan.kspace.name} is zero throughout.")
    _write_records(writer, records)
    return summarise(inputs, options, records)


def _write_images(writer: Writer, answer: Answer, sets: int) -> None:
    result = answer.result
    writer.append("reconstruction", result.magnitude[None], IMAGE_AXES)
    writer.append("image", result.image[None], IMAGE_AXES)
    writer.append("zero_filled", result.zero_filled[None], IMAGE_AXES)
    writer.append("mask", answer.mask[None], IMAGE_AXES)
    if answer.reference is not None:
        writer.append("reference", answer.reference[None], IMAGE_AXES)
    if result.maps is not None:
        padding = [(0, sets - len(result.maps)), (0, 0), (0, 0), (0, 0)]
        writer.append("maps", np.pad(result.maps, padding)[None], MAP_AXES)


def _write_records(writer: Writer, records: list[SliceRecord]) -> None:
    scores = ("psnr", "hfen") if any(record.is_scored for record in records) else ()
    for name in ("noise", "iterations", "converged", *scores):
        writer.append(name, [getattr(record, name) for record in records], ("slice",))
    if longest := max(record.iterations for record in records):
        residuals = np.full((2, len(records), longest), np.nan, np.float32)
        for index, record in enumerate(records):
            residuals[:, index, : record.iterations] = record.residuals.T
        writer.append("primal_residual", residuals[0], ("slice", "iteration"))
        writer.append("dual_residual", residuals[1], ("slice", "iteration"))
