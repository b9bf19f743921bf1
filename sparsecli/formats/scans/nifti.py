"""Magnitude images as NIfTI-1: [readout, phase, slice], then the result's other axes."""

import contextlib
import gzip
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, import_extra

_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
# Slices may lie this share of a voxel from an even spacing.
_POSITION_TOLERANCE = 0.05
_MAX_LENGTH = 32_767


def write_nifti(result: Mapping[str, Any], path: Path, *, compressed: bool) -> list[str]:
    """Write `reconstruction` a slice at a time, placed as the result says. Returns any warnings."""
    nibabel = import_extra("nibabel", extra="formats", purpose="Writing NIfTI")
    images = result["reconstruction"]
    *series, slices, readout, phase = images.shape
    if max(images.shape) > _MAX_LENGTH:
        raise InputError(f"NIfTI holds up to {_MAX_LENGTH:,} images along an axis. Export .npy instead.")
    header, order, warnings = nibabel.Nifti1Header(), np.arange(slices), []
    header.set_data_dtype(np.float32)
    header.set_data_shape((readout, phase, slices, *series))
    header.set_dim_info(freq=0, phase=1, slice=2)
    if "voxel_size" not in result:
        warnings.append("The scan does not give its voxel size, so the NIfTI file says 1, with no unit.")
    else:
        header.set_xyzt_units("mm")
        header.set_zooms((*result["voxel_size"][()], *[1] * len(series)))
    if "direction" in result:
        directions, positions = result["direction"][()], result["position"][()]
        # Interleaved slices are numbered in the order of their excitation.
        order = np.argsort(positions @ directions[2], kind="stable")
        affine = _affine(directions * result["voxel_size"][()][:, None], positions[order], (readout, phase))
        if affine is None:
            order = np.arange(slices)
            warnings.append("The slices are not evenly spaced, so the NIfTI file has no orientation.")
        else:
            header.set_qform(affine, code="scanner")
            header.set_sform(affine, code="scanner")

    with contextlib.ExitStack() as stack:
        file: Any = stack.enter_context(path.open("wb"))
        if compressed:
            # No name and no time, so that the same result gives the same bytes.
            file = stack.enter_context(gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0))
        header.write_to(file)
        for place in np.ndindex(*series[::-1]):
            for index in order:
                file.write(images[(*place[::-1], index)].tobytes(order="F"))
    return warnings


def _affine(steps: Array, positions: Array, plane: tuple[int, int]) -> Array | None:
    """From voxel indices to RAS millimetres; None if the slices' centres are not evenly spaced."""
    if len(positions) > 1:
        thickness = np.linalg.norm(steps[2])
        steps[2] = (positions[-1] - positions[0]) / (len(positions) - 1)
        is_even = np.allclose(np.diff(positions, axis=0), steps[2], atol=_POSITION_TOLERANCE * thickness)
        if not is_even or abs(np.linalg.det(steps)) < 1e-9:
            return None
    affine = np.eye(4)
    affine[:3, :3] = steps.T
    affine[:3, 3] = positions[0] - plane[0] // 2 * steps[0] - plane[1] // 2 * steps[1]
    return _LPS_TO_RAS @ affine
