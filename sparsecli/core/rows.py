"""Rows that are read only when a batch is asked for, and what is done alike to those and to arrays."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array


@dataclass(frozen=True)
class LazyRows:
    """Indexing it with a slice or with numbers gives an array [row, ...]."""

    read: Callable[[Array], Array]
    numbers: Array
    """What `read` calls each row."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | Array) -> Array:
        return self.read(self.numbers[rows])

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self[:1].shape[1:]


RowSource = Array | LazyRows


def subset(rows: RowSource, chosen: Array | slice) -> RowSource:
    """Those rows, still unread if they were."""
    return LazyRows(rows.read, rows.numbers[chosen]) if isinstance(rows, LazyRows) else rows[chosen]


def mapped(rows: RowSource, change: Callable[[Array], Array]) -> RowSource:
    """The rows after a change that treats each alone."""
    return (
        LazyRows(lambda numbers: change(rows.read(numbers)), rows.numbers)
        if isinstance(rows, LazyRows)
        else change(rows)
    )


def joined(first: RowSource, second: RowSource) -> RowSource:
    """One set of rows after another. Lazy ones must come from one reader."""
    if isinstance(first, LazyRows) and isinstance(second, LazyRows):
        return LazyRows(first.read, np.append(first.numbers, second.numbers))
    return np.concatenate([first[:], second[:]])
