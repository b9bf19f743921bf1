"""Choosing phase-encode lines by Bayesian experimental design.

`choose_lines` is the sequential design of Seeger and Nickisch (SIAM J. Imaging Sciences 4, 2011): refit the
posterior on the lines so far, and add the line of most information. A greedy choice never moves a line, so
`exchange_lines` then offers each a better place (Fedorov, Theory of Optimal Experiments, 1972).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.mri.calibration import calibrate
from sparsecli.mri.coils import smooth_phase
from sparsecli.mri.column_posterior import ColumnPosterior
from sparsecli.mri.fourier import to_image
from sparsecli.mri.sampling import calibration_region, evenly_spaced
from sparsecli.mri.scores import foreground
from sparsecli.mri.solver import misfit_level

# The share of all lines that are taken first, for the coil maps. More gains nothing and costs outer lines.
CENTRE_SHARE = 0.047
# Virtual coils, and positions along the readout over all training slices. Time is linear in the second.
MAX_COILS, COLUMNS = 6, 16
# Each refit of a position inverts a matrix of twice this side.
MAX_LINES = 1024


@dataclass(frozen=True)
class TrainingColumn:
    """One position along the readout of a full slice, as `ColumnPosterior` takes it."""

    maps: Array
    images: Array
    inside: Array

    def posterior(self, lines: Array) -> ColumnPosterior:
        return ColumnPosterior(self.maps, self.images, self.inside, lines)


@dataclass(frozen=True)
class LineDesign:
    """Centred lines, in the order of their choice."""

    order: Array
    gain: Array
    """In bits for each position along the readout. NaN for the centre, which was not chosen."""


def training_columns(
    kspace: Array, mask: Array, noise: Array | None, centre: Array, count: int
) -> list[TrainingColumn]:
    """Columns across the body in a full scan [coil, readout, phase], with maps from the lines `centre`."""
    kspace, region = np.ascontiguousarray(kspace.swapaxes(1, 2)), calibration_region((mask & centre).T)
    calibration = calibrate(kspace, mask.T, None, centres=[kspace[:, *region]], noise=noise)
    virtual = calibration.virtual(kspace)
    maps = (calibration.maps * smooth_phase(virtual[:, *region], region, calibration.maps))[:MAX_COILS, 0]
    images = to_image(virtual) * (2**0.5 / misfit_level(calibration))
    inside = foreground(np.linalg.norm(images, axis=0))
    crossing = np.flatnonzero(inside.any(axis=0))
    return [
        TrainingColumn(maps[..., at].copy(), images[:MAX_COILS, :, at].copy(), inside[:, at].copy())
        for at in crossing[evenly_spaced(len(crossing), count)]
    ]


def choose_lines(
    columns: Sequence[TrainingColumn],
    allowed: Array,
    centre: Array,
    kept: int,
    after_line: Callable[[], None] = lambda: None,
) -> LineDesign:
    """Add allowed lines to the centre until there are `kept`, each for its mean information."""
    middle = np.flatnonzero(centre)
    order = list(middle[np.argsort(np.abs(middle - len(centre) // 2 + 0.25))])
    gain, lines = [np.nan] * len(order), centre.copy()
    posteriors = [column.posterior(lines) for column in columns]
    while len(order) < kept:
        gains = np.mean([one.information(one.refit(lines)) for one in posteriors], axis=0)
        line = int(np.argmax(np.where(allowed & ~lines, gains, -np.inf)))
        lines[line] = True
        order.append(line)
        gain.append(gains[line])
        after_line()
    return LineDesign(np.array(order), np.array(gain))


def exchange_lines(
    columns: Sequence[TrainingColumn],
    allowed: Array,
    centre: Array,
    start: Array,
    after_line: Callable[[], None] = lambda: None,
) -> Array:
    """The mask `start` once each outer line, outermost first, has moved to where it removes most error."""
    lines, outer = start.copy(), np.flatnonzero(start & ~centre)
    posteriors = [column.posterior(lines) for column in columns]
    for line in outer[np.argsort(-np.abs(outer - len(lines) // 2 + 0.25))]:
        lines[line] = False
        reductions = np.mean([one.error_reduction(one.covariance(lines)) for one in posteriors], axis=0)
        lines[np.argmax(np.where(allowed & ~lines, reductions, -np.inf))] = True
        after_line()
    return lines


def best_candidate(psnr: Array, scans: Array) -> int:
    """The best mask of `psnr` [slice, mask] that is behind the first on no scan. `scans` has each slice's."""
    leads = psnr - psnr[:, :1]
    is_safe = np.all([leads[scans == scan].mean(axis=0) >= 0 for scan in np.unique(scans)], axis=0)
    return int(np.argmax(np.where(is_safe, leads.mean(axis=0), -np.inf)))
