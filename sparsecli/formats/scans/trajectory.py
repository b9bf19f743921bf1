"""Non-Cartesian k-space in one array, and the positions of its samples in another."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.formats.arrays import bart
from sparsecli.formats.faults import parsing
from sparsecli.formats.machine import require_memory
from sparsecli.formats.scans.kspace import array_scan, named_axes, require_complex
from sparsecli.formats.scans.parts import NamedArray
from sparsecli.formats.scans.scan import MAX_COILS, MAX_IMAGES, Scan, ScanFrame
from sparsecli.formats.scans.stacks import Stack
from sparsecli.mri.trajectories import spokes_at

# The readout runs along a shot, a spoke or a spiral arm, and the shots take the place of phase encoding.
_FRAME_AXES = ("slice", "coil", "phase", "partition", "readout")
_POSITION_AXES = ("slice", "component", *_FRAME_AXES[2:])
# A shot moves by less than this share of its reach in most steps, and passes within this share of the centre.
_MAX_STEP, _MAX_MISS = 0.15, 0.2


def trajectory_scan(kspace: NamedArray, trajectory: NamedArray, axes: str | None, format_name: str) -> Scan:
    """K-space whose axes are those of its positions, with perhaps coils, partitions and more images."""
    require_complex(kspace)
    given = None if axes is None else named_axes(kspace, axes)
    if (
        given is None
        and kspace.bart_dimensions
        and "set" not in (names := bart.axis_names(kspace.bart_dimensions) or ())
    ):
        given = names or None
    positions = Positions(trajectory)
    stored_axes, position_axes = _matched_axes(kspace, positions, given)
    stack = Stack(kspace.array, stored_axes, _FRAME_AXES, kspace.name)
    images, coils, shots, partitions, samples = stack.shape
    if coils > MAX_COILS or images > MAX_IMAGES:
        raise InputError(
            f"{kspace.name} has the shape {kspace.shape}, read as [{', '.join(stored_axes)}]. The limits are "
            f"{MAX_COILS} coils and {MAX_IMAGES:,} images. Give the order of the axes with --axes."
        )
    lengths = {axis: n for axis, n in zip(stored_axes, kspace.shape, strict=True) if axis != "coil"}
    places = Stack(
        positions.spread(position_axes, lengths), ("component", *lengths), _POSITION_AXES, trajectory.name
    )

    def read(index: int) -> ScanFrame:
        values, points = stack.read(index), np.moveaxis(places.read(index), 0, -1)
        if partitions > 1:
            if points.shape[-1] == 2:
                depths = np.arange(partitions)[:, None, None] - partitions // 2
                points = np.concatenate([points, np.broadcast_to(depths, (*points.shape[:-1], 1))], axis=-1)
            is_measured = values.any(axis=(0, 3))
            return ScanFrame(values[:, is_measured], trajectory=points[is_measured])
        return ScanFrame(values[:, :, 0], trajectory=points[:, 0])

    hint = "If its slices are frames, name them repetition in --axes, and they are solved together."
    is_guess = given is None and "slice" in position_axes and stack.counts["slice"] > 1
    matrix = shots * partitions, samples
    return Scan(
        kspace.name,
        format_name,
        stack.counts,
        coils,
        matrix,
        read,
        stored_axes,
        False,
        assumed=(hint,) if is_guess else (),
    )


def radial_scan(kspace: NamedArray, angle: float, axes: str | None, format_name: str) -> Scan:
    """K-space whose lines along `phase` are spokes, each `angle` degrees past the last."""
    lines = array_scan(kspace, axes, format_name)
    positions = NamedArray(spokes_at(angle, *lines.matrix[1::-1]), "The spokes")
    return trajectory_scan(kspace, positions, ",".join(lines.stored_axes), format_name)


class Positions:
    """A trajectory's numbers as [component, ...], from complex ones or components first or last."""

    def __init__(self, trajectory: NamedArray) -> None:
        self.name, self.stored_shape, kind = trajectory.name, trajectory.shape, trajectory.array.dtype.kind
        if (first := _component_axis(trajectory)) is None and not (kind == "c" and trajectory.shape):
            raise InputError(
                f"{self.name} holds {trajectory.array.dtype} of shape {trajectory.shape}. "
                "A trajectory is real [shot, sample, 2 or 3], or complex [shot, sample]."
            )
        require_memory(32 * math.prod(trajectory.shape), self.name)
        with parsing(self.name, "array"):
            values = np.asarray(trajectory.array[(slice(None),) * len(trajectory.shape)])
        values = np.stack([values.real, values.imag]) if first is None else np.moveaxis(values.real, first, 0)
        self.values = (values if len(values) == 3 and values[2].any() else values[:2]).astype(np.float64)
        self.shape = self.values.shape[1:]
        with np.errstate(invalid="ignore", over="ignore"):
            radii = np.hypot(*self.values[:2])
            self.readout = int(np.argmax([radii.std(axis=axis).mean() for axis in range(radii.ndim)]))
        """The axis along which a shot leaves the centre."""

    def by_line(self) -> Array:
        """As [shot, sample, component], for a file that numbers its own shots."""
        shots = np.moveaxis(self.values, (0, 1 + self.readout), (-1, -2))
        return shots.reshape(-1, *shots.shape[-2:])

    def spread(self, axes: tuple[str, ...], lengths: dict[str, int]) -> Array:
        """A view with these axes, which repeats along those that are not among its own `axes`."""
        own = self.values.squeeze(tuple(1 + at for at, axis in enumerate(axes) if not axis))
        named = [axis for axis in axes if axis]
        own = own.transpose(0, *(1 + named.index(axis) for axis in lengths if axis in named))
        own = np.expand_dims(own, tuple(1 + at for at, axis in enumerate(lengths) if axis not in named))
        return np.broadcast_to(own, (len(own), *lengths.values()))

    def are_shots(self) -> bool:
        """Whether they move smoothly, from or through the centre, as no image, map or k-space does."""
        plane = np.moveaxis(self.values[:2], 1 + self.readout, -1)
        if plane.shape[-1] < 8 or not np.isfinite(plane).all():
            return False
        radii, steps = np.hypot(*plane), np.hypot(*np.diff(plane))
        is_smooth = np.median(steps) > 0 and steps.max() < min(_MAX_STEP * radii.max(), 5 * np.median(steps))
        return bool(is_smooth and np.median(radii.min(axis=-1)) < _MAX_MISS * np.median(radii.max(axis=-1)))


def could_place(trajectory: NamedArray, kspace: NamedArray) -> bool:
    """Whether an array of any name is a trajectory for this k-space."""
    shape, first = list(trajectory.shape), _component_axis(trajectory)
    if first is not None:
        del shape[first]
    fits = 2 <= len(shape) <= len(kspace.shape) and any(True for _ in _embeddings(tuple(shape), kspace.shape))
    return (
        fits
        and (first is not None or trajectory.array.dtype.kind == "c")
        and Positions(trajectory).are_shots()
    )


def _component_axis(trajectory: NamedArray) -> int | None:
    shape = trajectory.shape
    if trajectory.bart_dimensions and shape[0] == 3 and len(shape) > 1:
        return 0
    if trajectory.array.dtype.kind not in "fi" or len(shape) < 2:
        return None
    return next((axis for axis in (len(shape) - 1, 0) if shape[axis] in (2, 3)), None)


def _embeddings(inner: tuple[int, ...], outer: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """The ways to find the lengths `inner` among `outer`, in their order and then in any."""
    ordered = list(itertools.combinations(range(len(outer)), len(inner)))[::-1]
    for places in itertools.chain(ordered, itertools.permutations(range(min(len(outer), 7)), len(inner))):
        if tuple(outer[place] for place in places) == inner:
            yield places


def _matched_axes(
    kspace: NamedArray, positions: Positions, given: tuple[str, ...] | None
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of k-space's axes, and of the trajectory's. Their lengths match them up."""
    kept = [axis for axis, length in enumerate(positions.shape) if length > 1]
    readout, found = kept.index(positions.readout) if positions.readout in kept else 0, []
    for places in _embeddings(tuple(positions.shape[axis] for axis in kept), kspace.shape):
        names = given or _plain_axes(kspace, places, readout)
        own = dict(zip(kept, (names[place] for place in places), strict=True))
        along = {
            name
            for name, n in zip(names, kspace.shape, strict=True)
            if name in ("phase", "readout") and n > 1
        }
        if "coil" not in own.values() and along <= set(own.values()):
            found.append((names, tuple(own.get(axis, "") for axis in range(len(positions.shape)))))
        if found and found[-1][1][positions.readout] == "readout":
            return found[-1]
    if found:
        return found[0]
    raise InputError(
        f"{positions.name} has the shape {positions.stored_shape}, which does not fit k-space of shape "
        f"{kspace.shape}. They should be [shot, sample, 2] and [slice, coil, shot, sample], or follow --axes."
    )


def _plain_axes(kspace: NamedArray, places: tuple[int, ...], readout: int) -> tuple[str, ...]:
    """Shots lie beside the readout. The other axes are [slice, coil], or in MATLAB [coil, slice]."""
    beside = sorted(
        (p for p in places if p != places[readout]),
        key=lambda p: (abs(p - places[readout]), -kspace.shape[p]),
    )
    names = dict(zip([places[readout], *beside], ("readout", "phase", "slice"), strict=False))
    others = [axis for axis in range(len(kspace.shape)) if axis not in places]
    is_trailing, free = bool(others) and others[0] > places[readout], ["slice", "coil"][len(beside) > 1 :]
    is_clear = len(others) in (0, len(free)) or (
        len(others) == 1 and (is_trailing or not beside or kspace.shape[others[0]] == 1)
    )
    if len(beside) > 2 or not is_clear:
        raise InputError(
            f"{kspace.name} has the shape {kspace.shape}, which could hold slices or coils. With phase for "
            "the shots, give --axes coil,phase,readout or --axes slice,phase,readout, or its own order."
        )
    names |= zip(others if is_trailing else others[::-1], free[::-1], strict=False)
    return tuple(names[axis] for axis in range(len(kspace.shape)))
