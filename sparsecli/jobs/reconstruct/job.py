"""Images stream from the file through the workers into the result."""

import contextlib
import dataclasses
import functools
from pathlib import Path

from sparsecli.core.errors import InputError
from sparsecli.core.progress import Progress
from sparsecli.core.result import Report
from sparsecli.formats import bart
from sparsecli.formats.array_files import open_arrays
from sparsecli.formats.image_export import write_montage, write_npy
from sparsecli.formats.kspace import open_scan
from sparsecli.formats.nifti import write_nifti
from sparsecli.formats.scan import ISMRMRD
from sparsecli.formats.scan_parts import Named, image_names
from sparsecli.jobs.context import Exporter, JobContext, OrderedMap, Writer
from sparsecli.jobs.reconstruct.output import Output
from sparsecli.jobs.reconstruct.summary import summarise
from sparsecli.jobs.scans.frames import pieces
from sparsecli.jobs.scans.inputs import Inputs
from sparsecli.jobs.scans.pieces import solve_piece
from sparsecli.mri.image_prior import choose_frame
from sparsecli.mri.solver import Settings
from sparsecli.options.reconstruct import ReconstructOptions

EXPORTERS: dict[str, Exporter] = {
    ".npy": lambda result, path: write_npy(result["reconstruction"], path),
    ".png": lambda result, path: write_montage(result["reconstruction"], path),
    ".nii": functools.partial(write_nifti, compressed=False),
    ".nii.gz": functools.partial(write_nifti, compressed=True),
    ".cfl": lambda result, path: bart.write_data(result["image"], result.axes["image"], path),
    ".hdr": lambda result, path: bart.write_header(result["image"].shape, result.axes["image"], path),
}


def run(source: Path, options: ReconstructOptions, context: JobContext) -> Report:
    """Reconstruct the scan in a file."""
    with contextlib.ExitStack() as files:
        scan = files.enter_context(
            open_scan(source, dataset=options.dataset, axes=options.axes, trajectory=options.trajectory)
        )

        def beside(path: Path | None, *names: str) -> Named | None:
            if path is None:
                return None
            file = files.enter_context(open_arrays(path))
            return Named.of(file, file.find(*names))

        # An ISMRMRD file holds no array to open a second time.
        is_own_reference = bool(
            scan.format == ISMRMRD
            and scan.is_cartesian
            and options.reference
            and source.samefile(options.reference)
        )
        inputs = Inputs.gather(
            scan,
            mask=beside(options.mask, "mask"),
            maps=beside(options.maps, "maps"),
            reference=None if is_own_reference else beside(options.reference, *image_names(scan), "kspace"),
            undersample=options.undersample,
            matrix=options.matrix,
        )
        return reconstruct_scan(
            dataclasses.replace(inputs, is_own_reference=is_own_reference),
            options,
            context.writer,
            map_pieces=context.map,
            threads=context.threads,
            progress=context.progress,
        )


def reconstruct_scan(
    inputs: Inputs,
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
    settings = Settings(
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

    output = Output(writer, inputs)
    for answer in map_pieces(solve, pieces(inputs)):
        output.add(answer)
        progress(len(output.records), total)
    if not any(record.signal for record in output.records):
        raise InputError(f"{inputs.scan.name} is zero throughout.")
    output.finish()
    return summarise(inputs, options, output)
