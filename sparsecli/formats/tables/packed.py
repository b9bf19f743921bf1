"""The cells of a large table's column, which as Python strings would take ten times the memory."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, overload


class PackedCells(Sequence[str]):
    """Each block of cells is one string, joined by NUL, which no text table holds."""

    def __init__(self, blocks: Iterable[Sequence[str]] = ()) -> None:
        self._texts: list[str] = []
        self._starts = [0]
        for cells in blocks:
            self.extend(cells)

    def extend(self, cells: Sequence[str]) -> None:
        """Add a block at the end."""
        if cells:
            self._texts.append("\0".join(cells))
            self._starts.append(self._starts[-1] + len(cells))

    def blocks(self) -> Iterator[list[str]]:
        """The cells, a block at a time."""
        return (text.split("\0") for text in self._texts)

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[str]:
        return itertools.chain.from_iterable(self.blocks())

    @overload
    def __getitem__(self, rows: int) -> str: ...

    @overload
    def __getitem__(self, rows: slice) -> list[str]: ...

    def __getitem__(self, rows: int | slice) -> str | list[str]:
        if isinstance(rows, slice):
            return list(itertools.islice(self, *rows.indices(len(self))))
        row = range(len(self))[rows]
        block = bisect.bisect(self._starts, row) - 1
        return self._texts[block].split("\0")[row - self._starts[block]]

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        return start + self[start:stop].index(value)

    def count(self, value: Any) -> int:
        return sum(cells.count(value) for cells in self.blocks())


def blocks_of(cells: Sequence[str]) -> Iterable[Sequence[str]]:
    """Cells in blocks that are small enough to be held as strings."""
    return cells.blocks() if isinstance(cells, PackedCells) else [cells]


def in_form_of(model: Sequence[str], blocks: Iterable[Sequence[str]]) -> Sequence[str]:
    """These blocks as one column's cells, which are packed if `model` is."""
    if isinstance(model, PackedCells):
        return PackedCells(blocks)
    return list(itertools.chain.from_iterable(blocks))
