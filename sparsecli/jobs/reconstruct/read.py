"""The files of a reconstruction: the scan, and any mask, maps and reference."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path

from sparsecli.formats.arrays.files import open_arrays
from sparsecli.formats.scans.inputs import ScanInputs
from sparsecli.formats.scans.opening import open_scan
from sparsecli.formats.scans.parts import NamedArray, image_names
from sparsecli.formats.scans.scan import ScanChoices
from sparsecli.options.reconstruct import ReconstructOptions


@contextlib.contextmanager
def open_inputs(source: Path, options: ReconstructOptions) -> Iterator[ScanInputs]:
    """The scan, and the arrays that the options name, for as long as the context lasts."""
    with contextlib.ExitStack() as files:
        scan = files.enter_context(
            open_scan(
                source,
                dataset=options.dataset,
                axes=options.axes,
                trajectory=options.trajectory,
                spoke_angle=options.spoke_angle,
                loops=options.loops,
            )
        )

        def beside(path: Path | None, *names: str) -> NamedArray | None:
            if path is None:
                return None
            file = files.enter_context(open_arrays(path))
            return NamedArray.of(file, file.find(*names))

        # A file of readouts holds no array to open a second time.
        is_own_reference = bool(
            not scan.stored_axes
            and scan.is_cartesian
            and options.reference
            and options.reference.exists()
            and source.samefile(options.reference)
        )
        inputs = ScanInputs.gather(
            scan,
            scan_choices(options),
            mask=beside(options.mask, "mask"),
            maps=beside(options.maps, "maps"),
            reference=None if is_own_reference else beside(options.reference, *image_names(scan), "kspace"),
        )
        yield dataclasses.replace(inputs, is_own_reference=is_own_reference)


def scan_choices(options: ReconstructOptions) -> ScanChoices:
    """The options that say how a scan is to be read."""
    return ScanChoices(
        **{field.name: getattr(options, field.name) for field in dataclasses.fields(ScanChoices)}
    )
