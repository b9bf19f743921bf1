"""One slice at one time or contrast, or one plane of a volume: as it was read, and as the solver takes it."""

from dataclasses import dataclass, field

from sparsecli.core.arrays import Array
from sparsecli.mri.calibration import Calibration
from sparsecli.mri.encoding import Encoding
from sparsecli.mri.layout import Layout
from sparsecli.mri.sampling import on_grid


@dataclass(frozen=True)
class ScanPiece:
    """One slice, or one plane of a volume, read and checked."""

    name: str
    samples: Array
    """[coil, measured sample], as only these travel to the worker; with a trajectory [coil, shot, sample]."""
    mask: Array
    stored_mask: Array | None = None
    """The mask before readout oversampling was removed."""
    trajectory: Array | None = None
    is_complete: bool = False
    is_plane: bool = False
    layout: Layout = field(default_factory=Layout)
    centre: Array | None = None
    noise: Array | None = None
    maps: Array | None = None
    reference: Array | None = None
    """An image, or the k-space [coil, readout, phase] of a full scan."""
    reference_peak: float = 0.0
    """The whole volume's, if fastMRI's scores are wanted."""
    ignored_samples: int = 0
    """Those that are not zero although the scan's own mask calls them unmeasured."""

    def kspace(self) -> Array:
        """A Cartesian piece's samples on their grid [coil, readout, phase]."""
        return on_grid(self.samples, self.mask)


@dataclass(frozen=True)
class Frame:
    """A piece that is not empty, calibrated. Frames that are solved together share their scale and noise."""

    encoding: Encoding
    calibration: Calibration
    layout: Layout
    zero_filled: Array
    has_pooled_maps: bool = False
