"""The rows of a text file or a sheet, before it is known which of them are the table."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sparsecli.formats.machine import require_memory

Row = Sequence[str]

# Reading cells of 2 to 20 characters as Python strings peaks at two thirds of this. A command needs the rest.
BYTES_PER_CHARACTER = 6
_BYTES_PER_CELL = 100
_BYTES_PER_ROW = 250


@dataclass
class TableRows:
    """The rows that are not empty, with their line numbers. `separator` is None for a sheet."""

    cells: list[Row] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    empty_lines: list[int] = field(default_factory=list)
    """Those that have several cells, all blank."""
    separator: str | None = None
    ends_abruptly: bool = False
    """Whether the last line has no line break."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, line: int, cells: Iterable[str]) -> None:
        """Take the next row, without the spaces around its cells."""
        if any(row := tuple(map(str.strip, cells))):
            self.cells.append(row)
            self.lines.append(line)
        elif len(row) > 1:
            self.empty_lines.append(line)


def require_table_memory(name: Path | str, rows: int, cells: int, characters: int = 0) -> None:
    """Refuse a table that would not fit. Short cells cost far more than their text."""
    needed = _BYTES_PER_ROW * rows + _BYTES_PER_CELL * cells + BYTES_PER_CHARACTER * characters
    require_memory(needed, f"Reading the {cells:,} cells of {name}")


def columns_of(rows: Sequence[Row]) -> list[list[str]]:
    """The cells by column, with blanks past the end of a short row."""
    widths = set(map(len, rows))
    if len(widths) == 1:  # Many times faster on a long table.
        cells, width = list(itertools.chain.from_iterable(rows)), widths.pop()
        return [cells[index::width] for index in range(width)]
    return list(map(list, itertools.zip_longest(*rows, fillvalue="")))
