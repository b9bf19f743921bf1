"""Holding a frame against what its file implies: that it is k-space, on a grid, with this noise."""

import dataclasses

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.formats.scans.scan import Scan, ScanFrame
from sparsecli.mri.coils import live_coils, whitening
from sparsecli.mri.fourier import to_kspace
from sparsecli.mri.layout import flat_axis, is_image
from sparsecli.mri.levels import noise_level, outer_noise_level, outer_samples

# The edge of k-space over the noise scan, as σ. The edge also holds signal, so it may well be the larger.
MIN_NOISE_RATIO, MAX_NOISE_RATIO = 0.5, 5.0


def as_kspace(scan: Scan, kspace: Array, domain: str) -> Scan | None:
    """The scan transformed, if it holds images. `kspace` is one of its frames."""
    if domain == "kspace" or (domain == "auto" and not (scan.stored_axes and is_image(kspace))):
        return None
    axes = tuple(range(-len(scan.matrix), 0))

    def read(index: int) -> ScanFrame:
        frame = scan.read(index)
        with np.errstate(invalid="ignore", over="ignore"):  # What is not finite is named later.
            return dataclasses.replace(frame, kspace=to_kspace(frame.kspace, axes))

    warning = (
        f"{scan.name} looks like complex images, and is read as such. If it is k-space, give --domain kspace."
    )
    return dataclasses.replace(scan, read=read, warnings=scan.warnings + (warning,) * (domain == "auto"))


def positions_remedy(shots: int) -> str:
    """What to do about so many shots that have no positions."""
    return (
        "Give their positions with --trajectory or, for spokes, the angle between them: perhaps "
        f"--spoke-angle {180 / shots:.7g} (half a turn in all) or 111.246 (the golden angle)."
    )


def require_cartesian(scan: Scan, kspace: Array) -> None:
    """Spokes, spiral arms and slices all have about equal energy, which the lines of k-space do not."""
    if (axis := flat_axis(kspace)) is None:
        return
    count = kspace.shape[1:][axis]
    if axis == 2 and scan.stored_axes:
        axes = ",".join(scan.stored_axes).replace("partition", "slice")
        kind, remedy = "partitions", f"If they are slices, give --axes {axes}."
    else:
        kind, remedy = "lines", f"They may be spokes or spiral arms. {positions_remedy(count)}"
        if axis == 0 and scan.stored_axes:
            swapped = [{"readout": "phase", "phase": "readout"}.get(name, name) for name in scan.stored_axes]
            remedy += f" That needs --axes {','.join(swapped)}."
    raise InputError(
        f"{scan.name} has {count} {kind} of about equal energy, so it is not Cartesian k-space along them. "
        f"{remedy} If it is Cartesian, give --domain kspace."
    )


def with_checked_noise(scan: Scan, frame: ScanFrame, *, is_ignored: bool) -> Scan:
    """A noise scan on another scale keeps its correlations, and takes its level from the edge of k-space."""
    if frame.noise is None:
        return scan
    ratio = 0.0 if is_ignored else _edge_over_noise_scan(frame, frame.noise)
    if MIN_NOISE_RATIO <= ratio <= MAX_NOISE_RATIO:
        return scan

    def read(index: int) -> ScanFrame:
        stored = scan.read(index)
        return dataclasses.replace(
            stored, noise=None if stored.noise is None or not ratio else stored.noise * ratio**2
        )

    if not ratio:
        return dataclasses.replace(scan, read=read)
    warning = (
        f"The noise scan is {max(ratio, 1 / ratio):.3g} times {'weaker' if ratio > 1 else 'stronger'} "
        "than the edge of k-space, which therefore sets the level. --noise-scan ignore leaves it out."
    )
    return dataclasses.replace(scan, read=read, warnings=(*scan.warnings, warning))


def _edge_over_noise_scan(frame: ScanFrame, covariance: Array) -> float:
    peak = float(np.abs(frame.kspace).max())
    live = live_coils(frame.kspace / peak)
    kspace, covariance = frame.kspace[live], covariance[np.ix_(live, live)]
    if not covariance.any():
        return 1.0
    if kspace.ndim == 4:
        kspace = kspace[:, np.flatnonzero(kspace.any(axis=(0, 2, 3)))[-1]]
    kspace = np.tensordot(whitening(covariance)[0], kspace / peak, 1)
    if frame.trajectory is None:
        edge = noise_level(kspace.swapaxes(1, 2), np.asarray(kspace.any(axis=0)).T)
    else:
        edge = outer_noise_level(kspace[:, outer_samples(frame.trajectory[..., :2])])
    return peak * edge / float(np.sqrt(covariance.diagonal().real.mean()))
