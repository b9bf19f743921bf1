"""Where the table is in a file's rows: its separator, its header, and the notes around it."""

import collections
import csv
import functools
import io
import itertools
import re
from typing import Any, Literal

from sparsecli.formats.dates import looks_like_date
from sparsecli.formats.numbers import MISSING, looks_like_number

Row = list[str]
Kind = Literal["blank", "number", "date", "text"]

SAMPLE_ROWS = 60
# At a tie the rarer character is the separator: a comma also stands inside numbers.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLE_COLUMNS = 50
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)


@functools.lru_cache(maxsize=4096)
def cell_kind(cell: str) -> Kind:
    """What a cell looks like on its own."""
    if cell in MISSING:
        return "blank"
    return "number" if looks_like_number(cell) else "date" if looks_like_date(cell) else "text"


def split_rows(text: str, separator: str, *, strict: bool = False) -> Any:
    """A CSV reader over the text."""
    return csv.reader(
        io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=strict
    )


def find_separator(text: str) -> str:
    """The separator under which most cells are numbers or dates. A table of one column gives NUL."""
    head = "\n".join(
        itertools.islice(filter(str.strip, io.StringIO(text[:2_000_000], newline=None)), SAMPLE_ROWS)
    )
    lines = [line.strip().strip('"') for line in head.splitlines() if line.strip()]
    titles = list(itertools.takewhile(lambda line: cell_kind(line) == "text", lines))
    body = lines[len(titles) :]
    if body and all(cell_kind(line) != "text" for line in body):
        # '1,5' is one number under a header of one name, and two numbers anywhere else.
        header = titles[-1] if titles else body[0]
        if not any(separator in header for separator in _SEPARATORS[:-1]):
            return "\0"

    def merit(separator: str) -> tuple[float, int]:
        try:
            rows = [row for row in split_rows(head, separator) if any(row)]
        except csv.Error:
            return 0, 0
        later = rows[len(rows) // 2 :]
        width = collections.Counter(map(len, later)).most_common(1)[0][0] if later else 0
        if width < 2:
            return 0, 0
        kinds = [cell_kind(cell.strip()) for row in later[:8] for cell in row[:_SAMPLE_COLUMNS]]
        readable = sum(kind != "text" for kind in kinds) / len(kinds)
        # Spaces also stand inside dates and names, so they separate only where nothing else does.
        return readable * (1e-3 if separator == " " else 1), sum(len(row) == width for row in rows)

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best] > (0, 0) else "\0"


def find_header(rows: list[Row]) -> tuple[int | None, int]:
    """Among the first rows that are not empty: the header's index, if there is one, and the first of data."""
    kinds = [[cell_kind(cell) for cell in row[:_SAMPLE_COLUMNS]] for row in rows]
    later = kinds[len(kinds) // 2 :]
    usual = [_usual_kind(column) for column in itertools.zip_longest(*later, fillvalue="blank")]
    telling = next((usual.index(kind) for kind in ("date", "number") if kind in usual), None)
    if telling is None:
        return 0, 1
    filled = [sum(map(bool, row[:_SAMPLE_COLUMNS])) for row in rows]
    usually_filled = sorted(filled[len(rows) // 2 :])[len(later) // 2]

    def is_data(index: int) -> bool:
        matches = kinds[index][telling : telling + 1] == [usual[telling]]
        return matches and not (usual[0] == "text" and _is_run_of_years(rows[index][telling:]))

    complete = next((i for i in range(len(rows)) if is_data(i) and filled[i] >= usually_filled), len(rows))
    above = [index for index in range(complete) if not is_data(index)]
    # A title fills the first cell alone. Of the rest, a header has the most names.
    if named := [index for index in above if len(usual) == 1 or any(rows[index][1:])]:
        header = max(named, key=lambda index: (filled[index], kinds[index].count("text"), index))
        is_units = (
            header + 2 < len(rows)
            and not {"number", "date"} & set(kinds[header + 1])
            and "text" in kinds[header + 1][telling:]
        )
        return header, header + 1 + is_units
    return None, next(index for index in range(len(rows)) if is_data(index))


def is_footer(row: Row) -> bool:
    """Whether one of the last rows is a total or a note, and not data."""
    if not (filled := [cell for cell in row if cell]):
        return False
    if _TOTAL.fullmatch(filled[0]):
        return all(cell_kind(cell) != "date" for cell in filled)
    is_sentence = len(filled[0].split()) > 1 or not filled[0][0].isalnum()
    return len(row) > 1 and len(filled) == 1 and is_sentence and cell_kind(filled[0]) == "text"


def _usual_kind(kinds: tuple[str, ...]) -> str:
    counts = collections.Counter(kind for kind in kinds if kind != "blank")
    return counts.most_common(1)[0][0] if counts else "blank"


def _is_run_of_years(cells: Row) -> bool:
    if len(cells) < 4 or not re.fullmatch(r"(18|19|20)\d\d", cells[0]):
        return False
    return cells == [str(int(cells[0]) + step) for step in range(len(cells))]
