"""Everything that a reconstruction reads, checked against the scan, and what one look at it settles."""

import dataclasses
import functools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, counted
from sparsecli.formats.scans import parts as scan_parts
from sparsecli.formats.scans.checks import as_kspace, require_cartesian, with_checked_noise
from sparsecli.formats.scans.parts import NamedArray
from sparsecli.formats.scans.scan import Scan, ScanChoices, ScanFrame
from sparsecli.formats.scans.stacks import Stack
from sparsecli.mri.layout import Centring, find_centring
from sparsecli.mri.scores import central_square

_NO_CHOICES = ScanChoices()


@dataclass(frozen=True)
class ScanInputs:
    """A scan and the arrays given with it, still on disk."""

    scan: Scan
    centring: Centring
    telling_frame: int
    """The one that was looked at."""
    unread: dict[int, ScanFrame]
    """That frame, kept so that it is read only once."""
    mask: Stack | None = None
    maps: Stack | None = None
    reference: Stack | None = None
    undersample: float | None = None
    is_own_reference: bool = False
    """Whether to score against all of the scan's samples."""

    @classmethod
    def gather(
        cls,
        scan: Scan,
        choices: ScanChoices = _NO_CHOICES,
        *,
        mask: NamedArray | None = None,
        maps: NamedArray | None = None,
        reference: NamedArray | None = None,
    ) -> Self:
        """Look at one frame, mend what it shows to be wrong, and refuse what does not suit the scan."""
        _require_fitting_flags(scan, choices, has_mask=mask is not None)
        (index, stored), read_stored, centring = _telling_frame(scan), scan.read, Centring()
        frame = _finite(stored)
        scan = with_checked_noise(scan, frame, is_ignored=choices.noise_scan == "ignore")
        if not scan.is_cartesian:
            from sparsecli.formats.scans.shots import prepared_shots

            given = next((array.shape[-2:] for array in (maps, reference) if array is not None), None)
            plane = None if scan.encoded_grid else _plane_or_none(given, maps or reference)
            scan = prepared_shots(scan, frame, (choices.matrix,) * 2 if choices.matrix else plane, choices)
            index = scan.counts["slice"] // 2
        elif (transformed := as_kspace(scan, frame.kspace, choices.domain)) is not None:
            scan = transformed
        else:
            if choices.domain == "auto":
                require_cartesian(scan, frame.kspace)
            centring = find_centring(frame.kspace) if scan.stored_axes else centring
        unread = {index: stored} if scan.read is read_stored else {}
        inputs = cls(scan, centring, index, unread, undersample=choices.undersample)
        if maps is not None and len(inputs.grid) == 3:
            raise InputError(
                f"{scan.name} is a 3-D scan, whose maps come from its own centre. Leave out --maps."
            )
        return dataclasses.replace(
            inputs,
            mask=None if mask is None else scan_parts.mask_stack(mask, scan),
            maps=None if maps is None else scan_parts.maps_stack(maps, scan, [inputs.map_plane, inputs.grid]),
            reference=scan.reference
            if reference is None
            else scan_parts.reference_stack(reference, scan, inputs.lengths),
        )

    @property
    def grid(self) -> tuple[int, ...]:
        """The Cartesian matrix, or the one that a trajectory is gridded to."""
        return self.scan.matrix if self.scan.is_cartesian else self.image_matrix

    @property
    def image_matrix(self) -> tuple[int, ...]:
        """A frame's image: [readout, phase], then a volume's partitions."""
        return self.scan.image_matrix or self.scan.matrix

    @property
    def lengths(self) -> dict[str, int]:
        """The axes of the result. A volume's partitions are its slices."""
        readout, phase, *partitions = self.image_matrix
        slices = self.scan.counts["slice"] * math.prod(partitions)
        return {**self.scan.counts, "slice": slices, "readout": readout, "phase": phase}

    @property
    def map_plane(self) -> tuple[int, ...]:
        """The grid without its readout oversampling, where that is a whole number of samples."""
        if self.scan.padded_matrix is None:
            return self.grid
        length, remainder = divmod(self.grid[0] * self.image_matrix[0], self.scan.padded_matrix[0])
        return self.grid if remainder or length > self.grid[0] else (length, *self.grid[1:])

    @property
    def pieces_per_frame(self) -> int:
        """A Cartesian volume gives a plane at each position along the readout, and any other its slices."""
        return self.image_matrix[0] if self.scan.is_volume else math.prod(self.image_matrix[2:])

    @functools.cached_property
    def reference_peak(self) -> float:
        """The largest value in the reference images' central squares; 0 if there are none."""
        if self.reference is None or "coil" in self.reference.axes:
            return 0.0
        images = (read_finite(self.reference, index) for index in range(len(self.reference)))
        return max(float(np.abs(central_square(image)).max()) for image in images)

    def frame(self, index: int) -> ScanFrame:
        """A frame as it is stored."""
        return self.unread.pop(index, None) or self.scan.read(index)

    def frame_name(self, index: int) -> str:
        """What messages call a frame."""
        counts = self.scan.counts
        place = zip(counts, np.unravel_index(index, tuple(counts.values())), strict=True)
        return ", ".join([self.scan.name, *(f"{axis} {at}" for axis, at in place if counts[axis] > 1)])


def read_finite(stack: Stack, index: int) -> Array:
    """One slice of maps or of a reference, as complex64."""
    values = single_precision(stack.read(index))
    require_finite(np.asarray(np.isfinite(values)), stack.name, "Replace them.", stack.axes[1:])
    return values


def single_precision(values: Array) -> Array:
    """As complex64, in which what is too large becomes infinite."""
    with np.errstate(over="ignore"):
        return values.astype(np.complex64, copy=False)


def require_finite(finite: Array, name: str, remedy: str, axes: tuple[str, ...]) -> None:
    """Refuse an array that is not finite wherever `finite` is false."""
    if not finite.all():
        first = np.unravel_index(np.argmin(finite), finite.shape)
        place = ", ".join(f"{axis} {at}" for axis, at in zip(axes, first, strict=False))
        raise InputError(
            f"{name} is not finite (NaN, infinite or past 3e38) at "
            f"{counted(int((~finite).sum()), 'position')}, first at {place}. {remedy}"
        )


def _telling_frame(scan: Scan) -> tuple[int, ScanFrame]:
    """The middle slice, which is likeliest to show the body, or the next that is not empty."""
    for offset in range(len(scan)):
        index = (scan.counts["slice"] // 2 + offset) % len(scan)
        if (frame := scan.read(index)).kspace.any():
            return index, frame
    raise InputError(f"{scan.name} is zero throughout.")


def _plane_or_none(shape: tuple[int, ...] | None, array: NamedArray | None) -> tuple[int, ...] | None:
    if array is not None and array.bart_dimensions:
        shape = array.shape[:2]
    return shape if shape is not None and len(shape) == 2 else None


def _finite(frame: ScanFrame) -> ScanFrame:
    kspace = single_precision(frame.kspace)
    return dataclasses.replace(frame, kspace=np.where(np.isfinite(kspace), kspace, 0))


def _require_fitting_flags(scan: Scan, choices: ScanChoices, *, has_mask: bool) -> None:
    if not scan.is_cartesian and (has_mask or choices.undersample is not None or choices.domain == "image"):
        raise InputError(
            f"{scan.name} has a trajectory. --mask, --undersample and --domain need a Cartesian scan."
        )
    given = {
        "--matrix": choices.matrix,
        "--spokes-per-frame": choices.spokes_per_frame,
        "--trajectory-unit": choices.trajectory_unit != "auto",
    }
    if scan.is_cartesian and (flag := next(filter(given.__getitem__, given), None)):
        raise InputError(f"{scan.name} is Cartesian, and {flag} is for radial and spiral scans.")
