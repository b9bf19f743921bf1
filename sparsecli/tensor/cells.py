"""What is known of a tensor, as a list of cells."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsecli.core.arrays import Array

# The least share of observed cells at which a cell still has observed neighbours.
MIN_DENSITY = 0.01
THIN_MATRIX = 0.1


@dataclass(frozen=True, eq=False)
class Cells:
    """Cells at `index` [mode, cell] have `values`, and no cell is listed twice.

    The other cells are missing. With `rest_is_zero` they are zeros instead, and a NaN value lists a gap.
    """

    shape: tuple[int, ...]
    index: Array
    values: Array
    rest_is_zero: bool = False

    @classmethod
    def of(cls, tensor: Array) -> Self:
        """The cells of an array that has NaN in its gaps, by the shorter of the two kinds of list."""
        gaps, filled = np.isnan(tensor), tensor != 0
        rest_is_zero = np.count_nonzero(filled) + np.count_nonzero(gaps) <= tensor.size - gaps.sum()
        listed = filled if rest_is_zero else ~gaps
        return cls(tensor.shape, np.array(np.nonzero(listed), np.int32), tensor[listed], bool(rest_is_zero))

    @property
    def size(self) -> int:
        """The number of cells in the whole tensor."""
        return math.prod(self.shape)

    @property
    def count(self) -> int:
        """The number of observed cells."""
        return self.size - int(np.isnan(self.values).sum()) if self.rest_is_zero else len(self.values)

    @property
    def energy(self) -> float:
        """Σ|y|² over the observed cells."""
        return float(np.nansum(np.abs(self.values) ** 2))

    def counts(self, mode: int) -> Array:
        """The number of observed cells in each slice of a mode."""
        length = self.shape[mode]
        if self.rest_is_zero:
            gaps = self.index[mode, np.isnan(self.values)]
            return float(self.size // length) - np.bincount(gaps, minlength=length)
        return np.bincount(self.index[mode], minlength=length)

    def dense(self) -> Array:
        """The whole tensor, with NaN in its gaps."""
        tensor = np.full(self.shape, 0 if self.rest_is_zero else np.nan, self.values.dtype)
        tensor[tuple(self.index)] = self.values
        return tensor

    @property
    def is_sparse(self) -> bool:
        """Whether so little is observed that a random start finds nothing, and dense trials are waste."""
        return self.count < MIN_DENSITY * self.size

    @property
    def is_thin_matrix(self) -> bool:
        """Whether it is like a matrix of ratings, whose rows and columns have no neighbours to learn from."""
        return len(self.shape) == 2 and self.count < THIN_MATRIX * self.size

    def listed(self) -> "Cells":
        """The same tensor as a list of just its observed cells, zeros included."""
        if not self.rest_is_zero:
            gaps = np.isnan(self.values)
            return self.take(~gaps) if gaps.any() else self
        tensor = self.dense()
        observed = ~np.isnan(tensor)
        return Cells(self.shape, np.array(np.nonzero(observed), np.int32), tensor[observed])

    def with_values(self, values: Array) -> Self:
        """The same list with other values."""
        return dataclasses.replace(self, values=values)

    def take(self, chosen: Array) -> "Cells":
        """Some of the listed cells, with all others missing."""
        return Cells(self.shape, self.index[:, chosen], self.values[chosen])

    def find(self, index: Array) -> Array:
        """Where each cell of `index` stands in the list; -1 for one that is not listed."""
        _, identity = distinct_columns(np.hstack([self.index, index]))
        position = np.full(len(identity), -1)
        position[identity[: len(self.values)]] = np.arange(len(self.values))
        return position[identity[len(self.values) :]]

    def at(self, index: Array) -> Array:
        """The values of any cells, with NaN for the missing ones."""
        return np.append(self.values, 0 if self.rest_is_zero else np.nan)[self.find(index)]

    def without(self, hidden: "Cells") -> "Cells":
        """The same tensor with some observed cells made missing."""
        rest = self.take(hidden.find(self.index) < 0)
        if not self.rest_is_zero:
            return rest
        values = np.append(rest.values, np.full(len(hidden.values), np.nan))
        return Cells(self.shape, np.hstack([rest.index, hidden.index]), values, rest_is_zero=True)

    def sample(self, count: int, random: np.random.Generator) -> "Cells":
        """About `count` of the observed cells, each as likely as any other."""
        if not self.rest_is_zero:
            return self.take(np.sort(random.choice(self.count, count, replace=False)))
        draws = math.ceil(-self.size * math.log1p(-count / (self.count + 1)))
        index, _ = distinct_columns(
            np.array([random.integers(n, size=draws, dtype="i4") for n in self.shape])
        )
        drawn = Cells(self.shape, index, self.at(index))
        return drawn.take(~np.isnan(drawn.values))


def distinct_columns(index: Array) -> tuple[Array, Array]:
    """The different columns of `index` [mode, cell] in order, and which of them each column is."""
    key = np.zeros(index.shape[1], np.int64)
    for row in index:
        length = int(row.max(initial=0)) + 1
        if (int(key.max(initial=0)) + 1) * length >= 2**63:
            key = np.unique(key, return_inverse=True)[1]
        key = key * length + row
    _, first, identity = np.unique(key, return_index=True, return_inverse=True)
    return index[:, first], identity
