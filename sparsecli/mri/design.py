"""Choosing phase-encode lines one at a time, each for the information that it adds to those before it.

A line with the rows U gains log|I + UΣUᵀ|/2, and leaves the covariance Σ − ΣUᵀ(I + UΣUᵀ)⁻¹UΣ.
This is Bayesian experimental design (Seeger and Nickisch, SIAM J. Imaging Sciences 4, 2011), except that the
prior's bound is fitted once, and not again after each line.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress
from sparsecli.mri.calibration import calibrate
from sparsecli.mri.coils import smooth_phase
from sparsecli.mri.fourier import to_image
from sparsecli.mri.line_posterior import LinePosterior
from sparsecli.mri.sampling import calibration_region, evenly_spaced
from sparsecli.mri.scores import foreground
from sparsecli.mri.solver import ReconstructionSettings, chosen_prior, misfit_level

# The share of all lines that are taken first, for the coil maps. More gains nothing and costs outer lines.
CENTRE_SHARE = 0.047
# Virtual coils, and positions along the readout over all training slices. Time is linear in the second.
MAX_COILS, COLUMNS = 6, 32
# Each position holds a matrix of twice this side.
MAX_LINES = 1024


@dataclass(frozen=True)
class LineDesign:
    """Centred lines, in the order of their choice."""

    order: Array
    gain: Array
    """In bits for each position along the readout. NaN for the centre, which was not chosen."""


class ColumnPosterior:
    """The posterior at one position along the readout, with what it expects of every line."""

    def __init__(self, maps: Array, precision: Array) -> None:
        """`maps` is [coil, row], and `precision` that of a `LinePosterior`."""
        self._maps = maps
        # The inverse would magnify what rounding left of asymmetry.
        self._covariance = np.linalg.inv((precision + precision.T).astype(np.float64) / 2).astype(np.float32)
        rows = self._rows(np.arange(maps.shape[1]))
        cross_covariance = (rows.reshape(-1, len(precision)) @ self._covariance).reshape(rows.shape)
        self._predicted = np.eye(rows.shape[1]) + cross_covariance @ rows.swapaxes(1, 2)

    def gains(self) -> Array:
        """Each line's, in bits."""
        return np.asarray(np.linalg.slogdet(self._predicted).logabsdet / (2 * np.log(2)))

    def measure(self, line: int) -> None:
        """Condition on a line. The values measured would move the mean alone."""
        whitening = np.linalg.inv(np.linalg.cholesky(self._predicted[line])).astype(np.float32)
        learned = whitening @ self._rows(np.array([line]))[0] @ self._covariance
        self._covariance -= learned.T @ learned
        real, imaginary = np.split(learned.T, 2)
        seen = fft.fft(self._maps.T[..., None] * (real + 1j * imaginary)[:, None], axis=0, norm="ortho")
        shared = fft.fftshift(np.concatenate([seen.real, seen.imag], axis=1), axes=0)
        self._predicted -= shared @ shared.swapaxes(1, 2)

    def _rows(self, lines: Array) -> Array:
        """U [line, part of a coil's sample, unknown]."""
        length = self._maps.shape[1]
        waves = np.exp(-2j * np.pi * np.outer(lines - length // 2, np.arange(length)) / length) / length**0.5
        rows = waves.astype(np.complex64)[:, None] * self._maps
        return np.block([[rows.real, -rows.imag], [rows.imag, rows.real]])


def training_columns(
    kspace: Array, mask: Array, noise: Array | None, centre: Array, count: int
) -> list[ColumnPosterior]:
    """Columns across the body in a full scan [coil, readout, phase], once the lines `centre` are measured."""
    calibration = calibrate(np.ascontiguousarray(kspace.swapaxes(1, 2)), mask.T, None, noise=noise)
    virtual, region = calibration.virtual(kspace.swapaxes(1, 2)), calibration_region(mask.T)
    maps = (calibration.maps * smooth_phase(virtual[:, *region], region, calibration.maps))[:, 0]
    image = (maps.conj() * to_image(virtual)).sum(axis=0)
    crossing = np.flatnonzero(foreground(np.abs(image)).any(axis=0))
    columns, maps = crossing[evenly_spaced(len(crossing), count)], maps[:MAX_COILS]
    prior = chosen_prior(ReconstructionSettings(), misfit_level(calibration), is_real=True)
    precisions = LinePosterior(maps, image, prior).precisions(centre, columns)
    return [
        ColumnPosterior(maps[..., at].copy(), matrix) for at, matrix in zip(columns, precisions, strict=True)
    ]


def choose_lines(
    columns: Sequence[ColumnPosterior],
    allowed: Array,
    centre: Array,
    kept: int,
    progress: Progress = no_progress,
) -> LineDesign:
    """Add allowed lines to the centre until there are `kept`. The columns are left conditioned on them."""
    middle = np.flatnonzero(centre)
    order = list(middle[np.argsort(np.abs(middle - len(centre) // 2 + 0.25))])
    gain, is_open = [np.nan] * len(order), allowed & ~centre
    while len(order) < kept:
        gains = np.mean([column.gains() for column in columns], axis=0)
        line = int(np.argmax(np.where(is_open, gains, -np.inf)))
        for column in columns:
            column.measure(line)
        is_open[line] = False
        order.append(line)
        gain.append(gains[line])
        progress(len(order), kept)
    return LineDesign(np.array(order), np.array(gain))
