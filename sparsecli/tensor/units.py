"""The units in which a tensor is fitted: (transform(y) − level − Σₙ offsetsₙ[iₙ]) / scale of the slice."""

import dataclasses
import functools
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.tensor.cells import Cells

# A variance on the log scale beyond this only says that nothing is known, and would swamp the mean.
MAX_LOG_VARIANCE = 4.0
OFFSET_ROUNDS = 8
# A mode may mix units if its slices' spreads span this factor, and their logs jump by this much.
MIXED_SPAN, MIXED_JUMP = 20.0, 1.4
# The columns of a table need to span only this factor. A longer mode is no list of variables.
COLUMN_SPAN, MAX_VARIABLES = 3.0, 200
# A slice's noise leans on the average as if it had this many more cells.
PRIOR_CELLS = 3


@dataclass(frozen=True, eq=False)
class Units:
    """`offsets` has an array for each mode, or none. `scales` are those of the slices of `mixed_mode`."""

    transform: str = "none"
    level: float = 0.0
    offsets: tuple[Array, ...] = ()
    mixed_mode: int | None = None
    scales: Array | None = None

    @classmethod
    def with_offsets(cls, cells: Cells, transform: str = "none") -> "Units":
        """An offset for each index, shrunk by a variance that is learned for each mode."""
        listed = cls(transform).applied(cells.listed())
        size = float(np.abs(listed.values).max()) or 1.0
        level = float(np.mean(listed.values / size))
        residual, counts = listed.values / size - level, [listed.counts(n) for n in range(len(cells.shape))]
        offsets = [np.zeros(length) for length in cells.shape]
        variances = [residual.var() + 1e-30] * len(offsets)
        for _ in range(OFFSET_ROUNDS):
            for mode, positions in enumerate(listed.index):
                noise = residual.var() + 1e-30
                residual += offsets[mode][positions]
                weights = counts[mode] + noise / variances[mode]
                offsets[mode] = np.bincount(positions, residual, len(weights)) / weights
                variances[mode] = np.mean(offsets[mode] ** 2 + noise / weights)
                residual -= offsets[mode][positions]
        return cls(transform, size * level, tuple(size * part for part in offsets))

    @classmethod
    def standardising(cls, cells: Cells, mode: int) -> "Units":
        """Each slice of a mode less its mean, over its standard deviation."""
        means, stds = slice_moments(cells, mode)
        offsets = tuple(means if n == mode else np.zeros(length) for n, length in enumerate(cells.shape))
        return cls("none", 0.0, offsets, mode, np.where(stds > 0, stds, 1e-6 * np.abs(means) + 1e-300))

    def with_even_noise(self, index: Array, errors: Array) -> "Units":
        """Scales under which these errors on hidden cells are alike in all slices: a noise for each."""
        if self.mixed_mode is None or self.scales is None:
            return self
        positions = index[self.mixed_mode]
        squares = (errors / self.scales[positions]) ** 2
        sums, counts = (np.bincount(positions, part, len(self.scales)) for part in (squares, None))
        relative = (sums / (squares.mean() or 1) + PRIOR_CELLS) / (counts + PRIOR_CELLS)
        return dataclasses.replace(self, scales=self.scales * np.sqrt(relative))

    def applied(self, cells: Cells) -> Cells:
        """The cells in these units. Both transforms keep zero at zero."""
        if self.transform != "none":
            cells = cells.with_values({"sqrt": np.sqrt, "log": np.log1p}[self.transform](cells.values))
        if not self.offsets:
            return cells
        cells = cells.listed()
        return cells.with_values((cells.values - self.shift(cells.index)) / self.scale(cells.index))

    def restored(self, mean: Array, std: Array, index: Array | None) -> tuple[Array, Array]:
        """The mean and standard deviation in the data's units, everywhere or at the cells of `index`."""
        if self.offsets:
            mean, std = self.shift(index) + self.scale(index) * mean, self.scale(index) * std
        if self.transform == "none":
            return mean, std
        mean, variance = np.maximum(mean, 0), std**2
        if self.transform == "sqrt":
            return mean**2 + variance, std * np.sqrt(4 * mean**2 + 2 * variance)
        variance = np.minimum(variance, MAX_LOG_VARIANCE)
        return np.expm1(mean + variance / 2), np.exp(mean + variance / 2) * np.sqrt(np.expm1(variance))

    def shift(self, index: Array | None) -> Array:
        """The level and the offsets of these cells, or of all."""
        parts = (self._along(part, mode, index) for mode, part in enumerate(self.offsets))
        return functools.reduce(np.add, parts, np.array(self.level))

    def scale(self, index: Array | None) -> Array:
        """The scale of these cells' slices."""
        if self.mixed_mode is None or self.scales is None:
            return np.ones(())
        return self._along(self.scales, self.mixed_mode, index)

    def _along(self, values: Array, mode: int, index: Array | None) -> Array:
        if index is None:
            return values.reshape([-1 if n == mode else 1 for n in range(len(self.offsets))])
        return np.asarray(values[index[mode]])


def slice_moments(cells: Cells, mode: int) -> tuple[Array, Array]:
    """The mean and standard deviation of each slice. One with too few cells gets those of a typical slice."""
    listed = cells.listed()
    size = float(np.abs(listed.values).max()) or 1.0
    positions, values, counts = listed.index[mode], listed.values / size, listed.counts(mode)
    means = np.bincount(positions, values, len(counts)) / np.maximum(counts, 1)
    stds = np.sqrt(
        np.bincount(positions, (values - means[positions]) ** 2, len(counts)) / np.maximum(counts, 1)
    )
    means[counts == 0], stds[counts < 2] = np.median(means[counts > 0]), np.median(stds[counts > 0])
    return size * means, size * stds


def mode_of_mixed_units(cells: Cells, column_mode: int | None) -> int | None:
    """The mode whose slices look like different variables. `column_mode` is that of a table's columns."""
    jumps = {}
    for mode, length in enumerate(cells.shape):
        stds = slice_moments(cells, mode)[1] if length <= MAX_VARIABLES else np.zeros(0)
        if len(logs := np.log(stds[stds > 0])) < 2:
            continue
        jump = float(np.sqrt(np.mean(np.diff(logs) ** 2)))
        if mode == column_mode and np.ptp(logs) > np.log(COLUMN_SPAN):
            return mode
        if np.ptp(logs) > np.log(MIXED_SPAN) and jump > MIXED_JUMP:
            jumps[mode] = jump
    return max(jumps, key=jumps.__getitem__, default=None)


def predict_from_offsets(cells: Cells, index: Array) -> tuple[Array, Array]:
    """The mean and standard deviation of cells where a position of −1 is a label that the tensor lacks."""
    size = float(np.nanmax(np.abs(cells.values), initial=0)) or 1.0
    unit = cells.with_values(cells.values / size)
    level = np.nansum(unit.values) / unit.count
    mean = np.full(index.shape[1], level)
    if cells.rest_is_zero or cells.values.dtype.kind == "c":
        offsets = tuple(_mean_excess(unit, mode, level) for mode in range(len(cells.shape)))
    else:
        offsets = Units.with_offsets(unit).offsets
    mean += sum(np.append(part, 0)[positions] for part, positions in zip(offsets, index, strict=True))
    # Nothing is known of the label, so the spread is that of all cells.
    return size * mean, np.full(len(mean), size * np.sqrt(max(unit.energy / unit.count - abs(level) ** 2, 0)))


def _mean_excess(cells: Cells, mode: int, level: complex) -> Array:
    """By how much each slice's mean exceeds the level, without listing any zeros."""
    sums, counts = np.zeros(cells.shape[mode], cells.values.dtype), cells.counts(mode)
    np.add.at(sums, cells.index[mode], np.nan_to_num(cells.values))
    return np.asarray((sums - level * counts) / (counts + 1))
