"""What a fastMRI file adds to its k-space: the crop, the padding, the voxel size and the target images."""

import dataclasses

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.formats.arrays.files import ArrayFile
from sparsecli.formats.scans.mrd_header import Header
from sparsecli.formats.scans.parts import NamedArray, image_names, reference_stack
from sparsecli.formats.scans.scan import FASTMRI, MIN_SIDE, Geometry, Scan

_LINE_LIMITS = "encodingLimits/kspace_encoding_step_1"


def with_header(scan: Scan, file: ArrayFile) -> Scan:
    """The scan as its 'ismrmrd_header' describes it. A header with no encoding describes nothing."""
    encodings = Header.read(file.arrays["ismrmrd_header"], str(file.path)).encodings()
    if not encodings or scan.is_volume:
        return scan
    encoding = encodings[0]
    for axis, declared, found in zip("xy", encoding.matrix("encodedSpace"), scan.matrix, strict=False):
        if abs(declared - found) > 1:
            raise encoding.error(
                f"encodedSpace/matrixSize/{axis}", f"is {declared}, but 'kspace' has {found}"
            )

    crop = encoding.matrix("reconSpace")[:2]
    if scan.matrix[1] < crop[1]:
        crop = scan.matrix[1], scan.matrix[1]
    name = next((name for name in image_names(scan)[:2] if name in file.arrays), None)
    target = None if name is None else NamedArray.of(file, name)
    if target is not None and len(target.shape) == 3:
        crop = target.shape[1:]  # As fastMRI's own loader does.
    if not all(MIN_SIDE <= side <= whole for side, whole in zip(crop, scan.matrix, strict=True)):
        field = "reconSpace/matrixSize" if name is None else f"reconSpace/matrixSize, or '{name}',"
        raise encoding.error(field, f"gives images of {crop}, but 'kspace' has {scan.matrix}")

    lengths = {**scan.counts, "readout": crop[0], "phase": crop[1]}
    spacing = encoding.spacing("reconSpace")
    acquired = _acquired_lines(encoding, scan.matrix[1])
    return dataclasses.replace(
        scan,
        format=FASTMRI,
        padded_matrix=scan.matrix,
        image_matrix=crop,
        acquired_lines=acquired,
        geometry=Geometry(spacing) if all(spacing) else None,
        reference=None if target is None else reference_stack(target, scan, lengths),
        notes=() if acquired is None else (f"{(~acquired).sum()} of the lines are padding",),
    )


def _acquired_lines(encoding: Header, lines: int) -> Array | None:
    centre, last = encoding.count(f"{_LINE_LIMITS}/center"), encoding.count(f"{_LINE_LIMITS}/maximum")
    if centre is None or not last:
        return None
    left = encoding.matrix("encodedSpace")[1] // 2 - centre
    # Real headers count one line more than the matrix has.
    if left < -1 or left + last > lines or centre > last:
        raise encoding.error(_LINE_LIMITS, f"has center {centre} and maximum {last}, outside {lines} lines")
    acquired: Array = (np.arange(lines) >= left) & (np.arange(lines) <= left + last)
    return None if acquired.all() else acquired
