"""From a header's encoded and reconstructed spaces to the grid that is solved on, and where it lies."""

import math

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.formats.scans.description import ScanDescription
from sparsecli.formats.scans.scan import Geometry
from sparsecli.mri.layout import crop_offset

# Two ratios of pixel sizes count as one if they differ by less, which leaves room for rounded matrices.
_SAME_RATIO = 0.05


def zooms(description: ScanDescription) -> tuple[float, ...]:
    """The image's pixel over the encoded one, along each axis."""
    encoded, image = description.encoded, description.image
    sides = zip(encoded.matrix, image.matrix, encoded.spacing, image.spacing, strict=True)
    return tuple(
        wanted / given if wanted and given else min(1.0, length / wanted_length)
        for length, wanted_length, given, wanted in sides
    )


def hides_oversampling(description: ScanDescription) -> bool:
    """Whether the image is coarser along the readout alone: oversampled, with its field not widened."""
    readout, phase, _ = zooms(description)
    return readout > 1 + _SAME_RATIO and not math.isclose(readout, phase, rel_tol=_SAME_RATIO)


def cartesian_grid(description: ScanDescription) -> tuple[tuple[int, ...], tuple[float, ...]]:
    """The matrix whose transform comes nearest to the image's pixels, and the pixels that it really has."""
    encoded = description.encoded
    padded = [max(1, round(n / zoom)) for n, zoom in zip(encoded.matrix, zooms(description), strict=True)]
    sides = zip(encoded.matrix, encoded.spacing, padded, description.image.spacing, strict=True)
    spacing = [length * given / cells or wanted for length, given, cells, wanted in sides]
    if hides_oversampling(description):
        padded[0], spacing[0] = encoded.matrix[0], description.image.spacing[0]
    return tuple(padded), tuple(spacing)


def trajectory_zoom(description: ScanDescription) -> float:
    """The image's pixel over a trajectory's. Its encoded y often counts spokes, so it can only confirm x."""
    is_stated = description.encoded.spacing[0] and description.image.spacing[0]
    return zooms(description)[0] if is_stated and not hides_oversampling(description) else 1.0


def slab_geometry(placements: Array, spacing: tuple[float, ...], *, mirrored_axes: int) -> Geometry | None:
    """From each slab's [read_dir, phase_dir, slice_dir, position], whose first axes may be mirrored."""
    if not all(spacing):
        return None
    directions = placements[:, :3].copy()
    directions[:, :mirrored_axes] *= -1
    if not np.isfinite(placements).all() or not np.allclose(
        directions @ directions[0].T, np.eye(3), atol=1e-3
    ):
        return Geometry(spacing)
    return Geometry(spacing, directions[0] + 0.0, placements[:, 3])


def slice_geometry(slabs: Geometry, padded: tuple[int, ...], image: tuple[int, ...]) -> Geometry:
    """The position of each slice's pixel n // 2, in images that were cropped from a `padded` grid."""
    if slabs.directions is None or slabs.positions is None:
        return slabs
    steps = slabs.directions * np.array(slabs.voxel_size)[:, None]
    offsets = [crop_offset(whole, kept) for whole, kept in zip(padded, image, strict=True)]
    partitions = image[2] if len(image) == 3 else 1
    depths = np.arange(partitions) - partitions // 2
    positions = (slabs.positions + offsets @ steps[: len(image)])[:, None] + depths[:, None] * steps[2]
    return Geometry(slabs.voxel_size, slabs.directions, positions.reshape(-1, 3))
