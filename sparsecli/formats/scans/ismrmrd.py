"""ISMRMRD files: sorting the acquisitions into images, and what the header asks those to look like."""

import functools
import math
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, counted
from sparsecli.formats.scans import acquisitions as table
from sparsecli.formats.scans.acquisitions import COUNTERS, STEPS, Acquisitions, has
from sparsecli.formats.scans.ismrmrd_frames import FrameReader, cartesian_places, kept_samples
from sparsecli.formats.scans.mrd_header import Header
from sparsecli.formats.scans.scan import ISMRMRD, Geometry, Scan, require_room

# A border is even if its two sides differ by no more lines than acceleration may have skipped.
_EVEN_BORDER_SLACK = 4


def ismrmrd_scan(xml: Any, data: Any, name: str) -> Scan:
    """The scan in the datasets 'xml' and 'data'. Only the acquisitions' headers are kept."""
    acquisitions, header = Acquisitions(data, name), Header.read(xml, name)
    if not (encodings := header.encodings()):
        raise header.error("encoding", "is missing")
    encoding, index = encodings[0], acquisitions.index()
    # In this order nothing depends on the order of arrival, not even the rounding of a sum.
    keys = [*COUNTERS.values(), *STEPS[::-1], "average", "flags", "scan_counter"]
    index = index[np.lexsort([index[key] for key in reversed(keys)])]
    is_noise = has(index, table.NOISE)
    is_used = ~is_noise & ~has(index, table.NOT_IMAGING)
    is_separate = is_used & _is_separate_calibration(index, encoding)
    is_imaging = is_used & ~is_separate & (index["encoding_space_ref"] == 0)
    imaging = index[is_imaging]
    if len(imaging) == 0:
        raise InputError(f"{name} has no imaging data among its {counted(len(index), 'acquisition')}.")
    _refuse_epi(encoding, index, imaging)
    coils = _check_against_header(acquisitions, header, imaging, index[is_noise | is_separate | is_imaging])

    labels = {axis: np.unique(imaging[counter]) for axis, counter in COUNTERS.items()}
    counts = {axis: len(values) for axis, values in labels.items() if len(values) > 1 or axis == "slice"}
    is_cartesian = encoding.text("trajectory").lower() in ("cartesian", "")
    dimensions = 3 if len(np.unique(imaging[STEPS[1]])) > 1 else 2
    if encoding.matrix("encodedSpace")[2] == 1:
        problem = "but encodedSpace/matrixSize/z is 1"
        acquisitions.require(imaging, imaging[STEPS[1]] == 0, STEPS[1], problem)
    encoded, image = encoding.matrix("encodedSpace")[:dimensions], encoding.matrix("reconSpace")[:dimensions]
    padded = _padded_matrix(encoding)[:dimensions] if is_cartesian else None
    for matrix in (encoded, padded, image) if padded else (image,):
        require_room(f"matrixSize in the header of {name}", math.prod(counts.values()), coils, matrix)
    acquired = None
    if is_cartesian:
        lines = cartesian_places(acquisitions, encoding, imaging, encoded)[:, 1]
        acquired = _acquired_lines(encoding, lines, encoded[1]) if dimensions == 2 else None
    else:
        _require_plane_trajectory(acquisitions, encoding, imaging, dimensions)

    bandwidth = header.number("acquisitionSystemInformation/relativeReceiverNoiseBandwidth") or 1.0
    reader = FrameReader(
        acquisitions, encoding, encoded, labels, imaging, index[is_separate], index[is_noise], bandwidth
    )
    samples = int(kept_samples(imaging).max())
    unused = len(index) - (is_noise | is_separate | is_imaging).sum()
    return Scan(
        name,
        ISMRMRD,
        counts,
        coils,
        matrix=encoded if is_cartesian else (reader.max_readouts, samples),
        read=reader.cartesian if is_cartesian else functools.partial(reader.non_cartesian, image=image),
        is_cartesian=is_cartesian,
        padded_matrix=padded,
        image_matrix=image,
        acquired_lines=acquired,
        geometry=_geometry(acquisitions, encoding, imaging, image),
        notes=(_census(imaging, is_noise.sum(), is_separate.sum(), unused),),
    )


def _is_separate_calibration(index: Array, encoding: Header) -> Array:
    """Calibration lines from a scan of their own, whose contrast may differ from the image's."""
    is_apart = encoding.text("parallelImaging/calibrationMode") in ("separate", "external")
    only = has(index, table.CALIBRATION) & ~has(index, table.CALIBRATION_AND_IMAGING)
    separate: Array = only & (is_apart | (index["encoding_space_ref"] > 0))
    return separate


def _refuse_epi(encoding: Header, index: Array, imaging: Array) -> None:
    is_reversed = has(imaging, table.REVERSED)
    alternates = is_reversed.any() and not is_reversed.all() and has(index, table.PHASE_CORRECTION).any()
    if alternates or "epi" in (
        encoding.text(f).lower() for f in ("trajectory", "trajectoryDescription/identifier")
    ):
        raise InputError(
            f"{encoding.source} is an EPI scan, which needs ramp regridding and ghost correction. "
            "Apply those first, as Gadgetron's EPI chain does, and save Cartesian k-space."
        )


def _check_against_header(acquisitions: Acquisitions, header: Header, imaging: Array, used: Array) -> int:
    """Refuse acquisitions that the header rules out, and give the number of coils."""
    declared = header.count("acquisitionSystemInformation/receiverChannels")
    coils = declared or int(np.median(imaging["active_channels"])) or 1
    problem = f"but receiverChannels in the header is {coils}" if declared else f"but the others have {coils}"
    acquisitions.require(used, used["active_channels"] == coils, "active_channels", problem)
    problem = "of which discard_pre and discard_post leave none"
    acquisitions.require(used, kept_samples(used) > 0, "number_of_samples", problem)
    for counter in "slice", "contrast":
        field = f"encodingLimits/{counter}/maximum"
        if (last := header.encodings()[0].count(field)) is not None:
            acquisitions.require(imaging, imaging[counter] <= last, counter, f"but {field} is {last}")
    return coils


def _require_plane_trajectory(
    acquisitions: Acquisitions, encoding: Header, imaging: Array, dimensions: int
) -> None:
    kind = encoding.text("trajectory")
    problem = f"but the header's trajectory is {kind:.40}, which needs the samples' positions in 'traj'"
    acquisitions.require(imaging, imaging["trajectory_dimensions"] >= 2, "trajectory_dimensions", problem)
    if dimensions == 3 or encoding.matrix("encodedSpace")[2] > 1:
        raise InputError(
            f"{encoding.source} is a 3-D {kind} scan. Only 2-D trajectories can be reconstructed."
        )


def _acquired_lines(encoding: Header, lines: Array, length: int) -> Array | None:
    """The lines within the scan's resolution, which takes in a partial-Fourier gap but no even border."""
    limits = "encodingLimits/kspace_encoding_step_1"
    centre, last = encoding.count(f"{limits}/center"), encoding.count(f"{limits}/maximum")
    if centre is None or not last:
        return None
    offsets = np.arange(length) - length // 2
    below, above = centre - (encoding.count(f"{limits}/minimum") or 0), last - centre
    if abs(below - above) > _EVEN_BORDER_SLACK:
        below = above = max(below, above)
    acquired: Array = (offsets >= -below) & (offsets <= above)
    acquired[lines] = True
    return None if acquired[1:].all() else acquired


def _padded_matrix(encoding: Header) -> tuple[int, ...]:
    """The matrix whose transform has the pixels of reconSpace."""
    encoded, image = encoding.matrix("encodedSpace"), encoding.matrix("reconSpace")
    spacings = zip(encoding.spacing("encodedSpace"), encoding.spacing("reconSpace"), strict=True)
    padded = [
        round(length * coarse / fine) if coarse and fine else max(length, wanted)
        for length, wanted, (coarse, fine) in zip(encoded, image, spacings, strict=True)
    ]
    # A longer readout is oversampled, even where its field of view was not widened to say so.
    return max(padded[0], encoded[0]), *padded[1:]


def _geometry(
    acquisitions: Acquisitions, encoding: Header, imaging: Array, image: tuple[int, ...]
) -> Geometry | None:
    spacing = encoding.spacing("reconSpace")
    if not all(spacing):
        return None
    firsts = np.unique(imaging["slice"], return_index=True)[1]
    heads = np.array([acquisitions.head(row) for row in imaging["row"][firsts]])
    vectors = ("read_dir", "phase_dir", "slice_dir")
    if not {*vectors, "position"} <= set(heads.dtype.names or ()):
        return Geometry(spacing)
    directions = np.stack([heads[name] for name in vectors], axis=1).astype(np.float64)
    is_known = np.isfinite(directions).all() and np.isfinite(heads["position"]).all()
    if not is_known or not np.allclose(directions @ directions[0].T, np.eye(3), atol=1e-3):
        return Geometry(spacing)
    partitions = image[2] if len(image) == 3 else 1
    depths = (np.arange(partitions) - partitions // 2) * spacing[2]
    positions = heads["position"][:, None] + depths[:, None] * directions[0, 2]
    return Geometry(spacing, directions[0], positions.reshape(-1, 3))


def _census(imaging: Array, noise: int, separate: int, unused: int) -> str:
    averages = len(np.unique(imaging["average"]))
    parts = [
        counted(len(imaging), "readout") + (f" in {averages} averages" if averages > 1 else ""),
        f"{separate:,} more for calibration" if separate else "",
        counted(noise, "noise scan") if noise else "",
        f"left out {unused:,} (navigators, dummy scans, other encodings and the like)" if unused else "",
    ]
    return "; ".join(part for part in parts if part)
