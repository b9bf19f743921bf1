"""What a header says of a scan's readouts and images, whether it was ISMRMRD's or a Siemens protocol."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Space:
    """A grid along the readout, the phase and the slice."""

    matrix: tuple[int, ...]
    spacing: tuple[float, ...] = (0.0, 0.0, 0.0)
    """In millimetres; 0 where the header does not say."""

    def refined(self, axis: int, length: int) -> "Space":
        """The same field of view, with this many cells along one axis."""
        matrix, spacing = list(self.matrix), list(self.spacing)
        matrix[axis], spacing[axis] = length, spacing[axis] * matrix[axis] / length
        return Space(tuple(matrix), tuple(spacing))


@dataclass(frozen=True)
class ScanDescription:
    """A header's claims. `mending.py` holds them against the acquisitions."""

    format: str
    encoded: Space
    image: Space
    centres: tuple[int | None, ...] = (None, None)
    """The line and the partition that cross the centre of k-space, as the acquisitions count them."""
    line_limits: tuple[int, int] | None = None
    """The first and last line that the full scan would have."""
    last_values: dict[str, int] = field(default_factory=dict)
    """Of the counters `slice` and `contrast`."""
    trajectory: str = "cartesian"
    coils: int | None = None
    noise_bandwidth: float = 1.0
    has_separate_calibration: bool = False
    is_mirrored: bool = False
    """Whether its directions hold for a forward FFT of k-space, as Siemens' do. Ours is an inverse one."""
    is_from_counters: bool = False
    """Whether the matrix had to be taken from the counters, as the sequence did not describe itself."""
