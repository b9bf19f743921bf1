"""The one reader of tables. Cells stay text until a command asks for a column as numbers or dates."""

import collections
import itertools
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError, counted, listing, suggestion
from sparsecli.formats.dates import Times, UnreadableDateError, read_dates
from sparsecli.formats.numbers import MISSING, DecimalMark, parse_numbers, settled_mark
from sparsecli.formats.table_layout import SAMPLE_ROWS, Kind, cell_kind, find_header, is_footer
from sparsecli.formats.table_rows import Rows, read_rows

_CELLS_TO_JUDGE_A_COLUMN = 24
_MOST_FOOTER_ROWS = 10
_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}


@dataclass(frozen=True, eq=False)
class Column:
    """A name and its cells, without surrounding spaces."""

    name: str
    cells: list[str]
    named: bool = True

    @cached_property
    def kind(self) -> Kind:
        """What most of a sample of the cells look like."""
        filled = [cell for cell in self.cells if cell not in MISSING]
        sample = filled[:: max(1, len(filled) // _CELLS_TO_JUDGE_A_COLUMN)]
        return collections.Counter(map(cell_kind, sample)).most_common(1)[0][0] if sample else "blank"

    @cached_property
    def distinct(self) -> list[str]:
        """The different cells, in the order of their first rows."""
        return list(dict.fromkeys(self.cells))

    @cached_property
    def codes(self) -> NDArray[np.intp]:
        """Each row's position in `distinct`."""
        positions = {cell: position for position, cell in enumerate(self.distinct)}
        return np.fromiter(map(positions.__getitem__, self.cells), np.intp, len(self.cells))


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length. `notes` gathers what was assumed in reading them, for the summary."""

    path: Path
    columns: list[Column]
    lines: NDArray[np.intp]
    separator: str | None = None
    decimal: DecimalMark | None = None
    notes: list[str] = field(default_factory=list)

    def column(self, name: str, flag: str) -> Column:
        """The column of this name in any letter case, or of this number counted from 1."""
        for spelling in (str.strip, lambda text: text.strip().casefold()):
            matches = [column for column in self.columns if spelling(column.name) == spelling(name)]
            if len(matches) > 1:
                raise InputError(
                    f"{flag}: {self.path} has {len(matches)} columns '{name}'. Give the column's number."
                )
            if matches:
                return matches[0]
        if name.isdecimal() and 1 <= int(name) <= len(self.columns):
            return self.columns[int(name) - 1]
        names = [column.name for column in self.columns]
        raise InputError(f"{flag}: {self.path} has no column '{name}'. {suggestion(name, names)}")

    def place(self, rows: NDArray[np.intp] | list[int]) -> str:
        """Rows as a message names them: 'sales.csv, lines 7, 9'."""
        lines = np.unique(self.lines[rows]).tolist()
        word = "row" if self.separator is None else "line"
        return f"{self.path}, {word}{'s' * (len(lines) > 1)} {listing(lines)}"

    def numbers(self, column: Column) -> NDArray[np.float64]:
        """The column's values, with NaN where they are missing. Yes and no are 1 and 0."""
        cells = column.cells
        if column.kind == "text":
            cells = [_TRUTH.get(cell.lower(), cell) for cell in cells]
        mark = self._decimal_mark(column)
        values = parse_numbers(cells, mark)
        if len(wrong := np.flatnonzero(np.isinf(values))):
            cell = column.cells[wrong[0]]
            other_mark = (
                f" with a decimal {mark}" if cell_kind(cell) == "number" and {",", "."} & set(cell) else ""
            )
            raise InputError(
                f"{self.place(wrong)}: '{cell:.40}' in the column '{column.name}' is not a finite number"
                f"{other_mark}. Correct it, or leave it blank."
            )
        return values

    def dates(self, column: Column, date_format: str | None = None) -> list[Times]:
        """Each reading that fits the whole column. There are several where day and month can be swapped."""
        self.require_filled(column)
        try:
            return [times.take(column.codes) for times in read_dates(column.distinct, date_format)]
        except UnreadableDateError as error:
            like = (
                f"of the form {date_format}"
                if date_format
                else "in a known form"
                if error.text == column.cells[0]
                else "written like the others"
            )
            reason = error.reason or f"is not a date {like}. Correct it, or give the form with --date-format"
            place = self.place([column.cells.index(error.text)])
            raise InputError(f"{place}: '{error.text:.40}' in the column '{column.name}' {reason}.") from None

    def require_filled(self, column: Column) -> None:
        """Refuse a column with a missing cell."""
        if not MISSING.isdisjoint(column.distinct):
            rows = [row for row, cell in enumerate(column.cells) if cell in MISSING]
            raise InputError(f"{self.place(rows)}: '{column.name}' is blank. Fill it in, or remove the row.")

    def _decimal_mark(self, column: Column) -> DecimalMark:
        if mark := self.decimal or ("point" if self.separator is None else settled_mark(column.cells)):
            return mark
        row = next(
            (row for row, cell in enumerate(column.cells) if cell not in MISSING and {",", "."} & set(cell)),
            None,
        )
        if row is None or cell_kind(cell := column.cells[row]) != "number":
            return "point"
        # Every such cell is like 1,234 or 1.234. Other columns may tell, and so does the separator's custom.
        if self._mark_elsewhere:
            return self._mark_elsewhere
        if "." in cell and self.separator != ";":
            return "point"
        if "," in cell and self.separator in (",", ";"):
            mark, role = (
                ("point", "separates thousands") if self.separator == "," else ("comma", "is decimal")
            )
            if (note := f"the comma in numbers like {cell} {role} (--decimal)") not in self.notes[-1:]:
                self.notes.append(note)
            return mark
        raise InputError(
            f"{self.place([row])}: '{cell}' in the column '{column.name}' may have decimals or thousands. "
            "Name the decimal mark with --decimal point or --decimal comma."
        )

    @cached_property
    def _mark_elsewhere(self) -> DecimalMark | None:
        marks = (settled_mark(column.cells) for column in self.columns if column.kind == "number")
        return next(filter(None, marks), None)


def read_table(
    path: Path, *, encoding: str = "utf-8-sig", decimal: DecimalMark | None = None, sheet: str | None = None
) -> Table:
    """Read a table, leaving out empty rows, titles above it and totals or notes below it."""
    rows = read_rows(path, encoding=encoding, sheet=sheet)
    stripped = ((line, list(map(str.strip, row))) for line, row in rows.numbered)
    filled = (entry for entry in stripped if any(entry[1]))
    head = list(itertools.islice(filled, SAMPLE_ROWS))
    if not head:
        raise InputError(f"{path} is empty.")
    header, start = (0, 1) if rows.has_names else find_header([row for _, row in head])
    notes = []
    if skipped := start if header is None else header:
        notes.append(
            f"{counted(skipped, 'line')} above the table left out: '{' '.join(head[0][1]).strip():.40}'"
        )
    if header is not None and start > header + 1:
        notes.append(f"the line under the header left out: '{' '.join(head[header + 1][1]).strip():.40}'")
    names = [] if header is None else head[header][1]
    width = len(names) or max(len(row) for _, row in head[start:])
    if rows.separator is None:
        width = max(len(row) for _, row in head)

    cells: list[str] = []
    lines: list[int] = []
    last_length = width
    for line, row in itertools.chain(head[start:], filled):
        if row == names:  # Files that were joined repeat their header.
            continue
        if (last_length := len(row)) != width:
            if any(row[width:]):
                raise InputError(
                    f"{path}, line {line}: {len(row)} cells, but the table has {counted(width, 'column')}. "
                    "A cell that holds the separator needs quotes around it."
                )
            row = row[:width] + [""] * (width - len(row))
        cells += row
        lines.append(line)
    footer = _drop_footer(cells, lines, width, notes)
    _check_end(path, rows, lines, cut_short=last_length < width and not footer)

    names = names + [""] * (width - len(names))
    columns = [Column(name or f"column {n + 1}", cells[n::width], bool(name)) for n, name in enumerate(names)]
    columns = [column for column in columns if column.named or any(column.cells)]
    return Table(path, columns, np.array(lines), rows.separator, decimal, notes)


def _drop_footer(cells: list[str], lines: list[int], width: int, notes: list[str]) -> bool:
    for dropped in range(_MOST_FOOTER_ROWS):
        if len(lines) < 2 or not is_footer(cells[-width:]):
            return dropped > 0
        notes.append(f"line {lines.pop()} below the table left out: '{' '.join(cells[-width:]).strip():.40}'")
        del cells[-width:]
    return True


def _check_end(path: Path, rows: Rows, lines: list[int], *, cut_short: bool) -> None:
    if not lines:
        raise InputError(f"{path} has no rows of data under its first line.")
    if cut_short and rows.ends_abruptly:
        raise InputError(f"{path}, line {lines[-1]}: the file ends in the middle of a row. Is it truncated?")
