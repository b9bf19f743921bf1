"""Images stream from the file through the workers into the result."""

import functools
from pathlib import Path

from sparsecli.core.errors import InputError
from sparsecli.core.progress import OrderedMap, Progress
from sparsecli.core.result import Report
from sparsecli.formats.scans.frames import pieces
from sparsecli.formats.scans.inputs import ScanInputs
from sparsecli.jobs.context import JobContext, Writer
from sparsecli.jobs.reconstruct.export import ReconstructionOutput
from sparsecli.jobs.reconstruct.read import open_inputs
from sparsecli.jobs.reconstruct.report import summarise
from sparsecli.mri.image_prior import choose_frame
from sparsecli.mri.pieces import solve_piece
from sparsecli.mri.solver import ReconstructionSettings
from sparsecli.options.reconstruct import ReconstructOptions


def run(source: Path, options: ReconstructOptions, context: JobContext) -> Report:
    """Reconstruct the scan in a file."""
    with open_inputs(source, options) as inputs:
        return reconstruct_scan(
            inputs,
            options,
            context.writer,
            map_pieces=context.map,
            threads=context.threads,
            progress=context.progress,
        )


def reconstruct_scan(
    inputs: ScanInputs,
    options: ReconstructOptions,
    writer: Writer,
    *,
    map_pieces: OrderedMap,
    threads: int,
    progress: Progress,
) -> Report:
    """Write every image's datasets, and sum them up. Of the options, those that name files are not read."""
    choose_frame(options.wavelet)  # A wrong name is refused before any work.
    if options.save_maps and inputs.scan.is_volume:
        raise InputError(f"{inputs.scan.name} is a 3-D scan, whose maps are not kept. Leave out --save-maps.")
    if options.uncertainty and not inputs.scan.is_cartesian:
        raise InputError(
            f"{inputs.scan.name} has a trajectory, and error bars need a Cartesian scan. "
            "Leave out --uncertainty."
        )
    settings = ReconstructionSettings(
        options.prior,
        options.wavelet,
        options.weight_scale,
        options.iterations,
        options.uncertainty,
        options.seed,
    )
    solve = functools.partial(solve_piece, settings=settings, keep_maps=options.save_maps)
    if (total := len(inputs.scan) * inputs.pieces_per_frame) == 1:
        solve = functools.partial(solve, threads=threads, progress=progress)

    output = ReconstructionOutput(writer, inputs)
    for answer in map_pieces(solve, pieces(inputs)):
        output.add(answer)
        progress(len(output.records), total)
    if not any(record.signal for record in output.records):
        raise InputError(f"{inputs.scan.name} is zero throughout.")
    output.finish()
    return summarise(inputs, options, output)
