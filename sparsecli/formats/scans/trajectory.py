"""Non-Cartesian k-space in one array, and the positions of its samples in another."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.formats.arrays import bart
from sparsecli.formats.scans.kspace import named_axes, require_complex
from sparsecli.formats.scans.parts import NamedArray
from sparsecli.formats.scans.scan import MAX_COILS, MAX_IMAGES, Scan, ScanFrame
from sparsecli.formats.scans.stacks import SERIES_AXES, Stack

# The readout runs along a shot, a spoke or a spiral arm, and the shots take the place of phase encoding.
_FRAME_AXES = ("slice", "coil", "phase", "readout")


def trajectory_scan(kspace: NamedArray, trajectory: NamedArray, axes: str | None, format_name: str) -> Scan:
    """K-space [slice, coil, shot, sample], measured at positions [shot, sample, 2] or one such per slice."""
    require_complex(kspace)
    positions = _position_stack(trajectory)
    _, _, shots, samples = positions.shape
    stored_axes = _plain_axes(kspace, positions) if axes is None else named_axes(kspace, axes)
    if "partition" in stored_axes:
        raise InputError(
            f"{kspace.name}: only 2-D trajectories can be reconstructed, so it has no partition."
        )
    stack = Stack(kspace.array, stored_axes, _FRAME_AXES, kspace.name)
    images, coils, *matrix = stack.shape
    is_turned = matrix != [shots, samples]
    if sorted(matrix) != sorted([shots, samples]) or len(positions) not in (1, images):
        raise InputError(
            f"{trajectory.name} has the shape {trajectory.shape}, which does not fit k-space of shape "
            f"{kspace.shape}. They should be [shot, sample, 2] and [slice, coil, shot, sample]."
        )
    if coils > MAX_COILS or images > MAX_IMAGES:
        raise InputError(
            f"{kspace.name} has the shape {kspace.shape}, read as [{', '.join(stored_axes)}]. The limits are "
            f"{MAX_COILS} coils and {MAX_IMAGES:,} images. Give the order of the axes with --axes."
        )

    def read(index: int) -> ScanFrame:
        points = _in_plane(positions.read(index), trajectory.name)
        return ScanFrame(stack.read(index), trajectory=points.swapaxes(0, 1) if is_turned else points)

    return Scan(kspace.name, format_name, stack.counts, coils, tuple(matrix), read, stored_axes, False)


def _position_stack(trajectory: NamedArray) -> Stack:
    shape, kind = trajectory.shape, trajectory.array.dtype.kind
    shots = ("slice", "phase", "readout")
    axes: tuple[str, ...] = ()
    if trajectory.bart_dimensions and shape[0] == 3 and len(shape) in (2, 3, 4):
        axes = ("component", *shots[::-1])[: len(shape)]
    elif kind == "c" and 1 <= len(shape) <= 3:
        axes = shots[-len(shape) :]
    elif kind in "fi" and 2 <= len(shape) <= 4 and shape[-1] in (2, 3):
        axes = (*shots[1 - len(shape) :], "component")
    elif kind in "fi" and 2 <= len(shape) <= 3 and shape[0] in (2, 3):
        axes = ("component", *shots[1 - len(shape) :])
    if not axes:
        raise InputError(
            f"{trajectory.name} holds {trajectory.array.dtype} of shape {shape}. "
            "A trajectory is real [shot, sample, 2], or complex [shot, sample]."
        )
    return Stack(trajectory.array, axes, ("slice", "component", "phase", "readout"), trajectory.name)


def _plain_axes(kspace: NamedArray, positions: Stack) -> tuple[str, ...]:
    if kspace.bart_dimensions and (names := bart.axis_names(kspace.bart_dimensions)) and "set" not in names:
        return names
    along = tuple(axis for axis in ("phase", "readout") if axis in positions.stored_axes)
    others = len(kspace.shape) - len(along)
    if others in (0, 2) or (others == 1 and kspace.shape[0] == 1):
        return (*("slice", "coil")[2 - others :], *along)
    if others == 1 and not set(positions.stored_axes) & set(SERIES_AXES) and len(along) == 1:
        return "coil", *along
    raise InputError(
        f"{kspace.name} has the shape {kspace.shape}, which could hold slices or coils. With phase for the "
        "shots, give --axes coil,phase,readout or --axes slice,phase,readout, or the order that it has."
    )


def _in_plane(components: Array, name: str) -> Array:
    """Positions [shot, sample, 2] from their components [component, shot, sample]."""
    components = (
        np.concatenate([components.real, components.imag]) if len(components) == 1 else components.real
    )
    if len(components) == 3 and components[2].any():
        raise InputError(f"{name} leaves the plane. Only 2-D trajectories can be reconstructed.")
    return np.stack(list(components[:2]), axis=-1).astype(np.float64)
