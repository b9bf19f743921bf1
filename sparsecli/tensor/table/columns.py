"""The columns of a table, and the values that each could hold."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparsecli.core.arrays import Array

ColumnKind = Literal["number", "count", "binary", "category"]

# Up to this many different numbers are a scale of fixed levels, if each occurs this often on average.
MAX_LEVELS, MIN_REPEATS = 12, 10
# Whole numbers are counts if they start near zero, and their variance is at least this share of their mean.
MIN_DISPERSION = 0.7


@dataclass(frozen=True, eq=False)
class TableColumn:
    """`values` has NaN in the gaps. Those of two classes, or of categories, are codes from 0."""

    values: Array
    kind: ColumnKind
    decimals: int = 0
    """The finest that the column's numbers are written with."""

    @classmethod
    def of_numbers(cls, values: Array, decimals: int) -> "TableColumn":
        """Counts or other numbers, as the values show."""
        seen = values[~np.isnan(values)]
        is_whole = 0 <= seen.min() <= 1 and seen.max() < 2**53 and not (seen % 1).any()
        is_count = is_whole and seen.var() >= MIN_DISPERSION * seen.mean() > 0
        return cls(values, "count" if is_count else "number", decimals)

    @property
    def observed(self) -> Array:
        """True for each row that has a value."""
        return np.asarray(~np.isnan(self.values))

    @property
    def is_numeric(self) -> bool:
        """Whether its values are amounts, and no codes."""
        return self.kind in ("number", "count")

    @property
    def location(self) -> tuple[float, float]:
        """The mean and the standard deviation, which is 1 for a constant."""
        size = float(np.nanmax(np.abs(self.values))) or 1.0
        unit = self.values / size
        return size * float(np.nanmean(unit)), size * float(np.nanstd(unit)) or 1.0

    @property
    def frequencies(self) -> Array:
        """How often each code occurs."""
        return np.bincount(self.values[self.observed].astype(int), minlength=2)

    def encoded(self, codes: Array) -> Array:
        """[row, feature]: the standardised number, or whether a row has each of these codes."""
        if self.is_numeric:
            mean, std = self.location
            return np.asarray((self.values[:, None] - mean) / std)
        return np.where(self.observed[:, None], self.values[:, None] == codes, np.nan)

    def nearest_possible(self, numbers: Array) -> Array:
        """Within the column's range, and on its levels if it has few, or else rounded like its values."""
        levels = np.unique(self.values[self.observed])
        if len(levels) <= min(MAX_LEVELS, self.observed.sum() / MIN_REPEATS):
            return np.asarray(levels[np.searchsorted(levels[1:] / 2 + levels[:-1] / 2, numbers)])
        with np.errstate(over="ignore", invalid="ignore"):
            rounded = np.round(numbers, self.decimals)
        return np.asarray(np.clip(np.where(np.isfinite(rounded), rounded, numbers), levels[0], levels[-1]))
