"""Where the table is in a file's rows: its header, and the titles and notes around it."""

import itertools
import re
from collections.abc import Callable

import numpy as np

from sparsecli.formats.tables.dates import is_year, looks_like_date
from sparsecli.formats.tables.kinds import Kind, cell_kind, column_kind
from sparsecli.formats.tables.numbers import parse_number
from sparsecli.formats.tables.rows import Row, columns_of

MAX_HEADER_ROW = 100
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)


def kinds_of(rows: list[Row]) -> list[Kind]:
    """The kind of each column, from all rows but those that could be titles or the header."""
    return list(map(column_kind, columns_of(_surely_data(rows))))


def find_header(rows: list[Row], kinds: list[Kind]) -> tuple[int | None, int]:
    """The header's position among the rows, if there is one, and that of the first row after any titles.

    The data starts at the first full row that has numbers and dates where the columns do, unless those
    numbers are labels. Of the rows above it, the header is the one with the most names.
    """
    head, body = rows[:MAX_HEADER_ROW], _surely_data(rows)
    # A title fills the first cell alone.
    named = [index for index, row in enumerate(head) if len(kinds) == 1 or any(row[1:])]
    if not {"number", "date"} & set(kinds):
        return (named or [0])[0], 0
    usually_filled = np.median([_filled(row) for row in body[:: 1 + len(body) // MAX_HEADER_ROW]])
    # pandas and R leave the corner above the rows' names blank.
    has_row_names = all(row[0] for row in body)

    above: list[int] = []
    for index, row in enumerate(head):
        needs_header = all(_filled(head[other]) < usually_filled for other in above)
        is_corner = has_row_names and not row[0]
        if not _fits(row, kinds) or (needs_header and (is_corner or _are_labels(index, rows, kinds))):
            above.append(index)
        elif _filled(row) >= usually_filled:
            break
    if candidates := [index for index in above if index in named]:
        return max(candidates, key=lambda index: (_filled(head[index]), _names(head[index]), index)), 0
    return None, next(index for index in itertools.count() if index not in above)


def is_units_row(row: Row, kinds: list[Kind]) -> bool:
    """Whether the row under the header has no number or date, though the columns call for one."""
    found = list(map(cell_kind, row))
    misfits = (
        ours == "text" and kind in ("number", "date") for ours, kind in zip(found, kinds, strict=False)
    )
    return not {"number", "date"} & set(found) and ("date" in kinds or any(misfits))


def with_groups(names: Row, above: Row) -> list[str] | None:
    """Names that repeat, told apart by the groups in the row above them, as in north/sales; else None."""
    groups = [*above, *[""] * len(names)]
    for place in range(1, len(names)):
        groups[place] = groups[place] or groups[place - 1]
    joined = [
        f"{group}/{name}" if name and group not in ("", name) else name
        for group, name in zip(groups, names, strict=False)
    ]
    return joined if _repeats(names) and _repeats(groups[: len(names)]) and not _repeats(joined) else None


def count_footer(rows: list[Row], width: int) -> int:
    """How many of the last rows are totals or notes, and not data."""
    count = 0
    while count + 1 < len(rows):
        filled = [cell for cell in rows[-1 - count] if cell]
        if _TOTAL.fullmatch(filled[0]):
            # A series that is called Total has several rows.
            if "date" in map(cell_kind, filled) or sum(filled[0] in row for row in rows) > 1:
                break
        else:
            is_sentence = len(filled[0].split()) > 1 or not filled[0][0].isalnum()
            if not (width > 1 and len(filled) == 1 and is_sentence and cell_kind(filled[0]) == "text"):
                break
        count += 1
    return count


def _surely_data(rows: list[Row]) -> list[Row]:
    """Without the first rows, and without notes of one cell, which could outvote a short table."""
    later = rows[min(len(rows) // 2, MAX_HEADER_ROW) :]
    stop = next((n for n in range(len(later), 0, -1) if any(later[n - 1][1:])), len(later))
    return later[:stop]


def _fits(row: Row, kinds: list[Kind]) -> bool:
    """Whether a row has numbers or dates, and nothing else, in the columns of those."""
    matches = [
        found == kind
        for cell, kind in zip(row, kinds, strict=False)
        if kind in ("number", "date") and (found := cell_kind(cell)) != "blank"
    ]
    return bool(matches) and all(matches)


def _are_labels(index: int, rows: list[Row], kinds: list[Kind]) -> bool:
    """Whether a row's numbers name the columns, as years or wavelengths do.

    They do if they rise in a way that hardly another row does, or all lie far outside their columns.
    """
    places = [
        n for n, cell in enumerate(rows[index][: len(kinds)]) if cell_kind(cell) == kinds[n] == "number"
    ]
    if len(places) < 2 or "date" in kinds or index + 1 == len(rows):
        return False

    def numbers(row: Row) -> list[float]:
        return [_number(row[n]) if n < len(row) else np.nan for n in places]

    first, others = np.array(numbers(rows[index])), rows[index + 1 :]
    if len(set(first)) < len(first):
        return False
    table = np.array([numbers(row) for row in others[:: 1 + len(others) * len(places) // 20_000]])
    traits: tuple[Callable[[np.ndarray], bool], ...] = (_step_evenly, _only_rise, _are_times)
    if any(trait(first) and np.mean(list(map(trait, table))) <= 0.01 for trait in traits):
        return True
    low, high = np.fmin.reduce(table), np.fmax.reduce(table)
    return len(table) >= 10 and bool(((first < 2 * low - high) | (first > 2 * high - low)).all())


def _step_evenly(numbers: np.ndarray) -> bool:
    steps = np.diff(numbers)
    return len(steps) >= 2 and bool(np.allclose(steps, steps[0], atol=0))


def _only_rise(numbers: np.ndarray) -> bool:
    """Or only fall, as wavenumbers do."""
    steps = np.diff(numbers)
    return len(steps) >= 5 and bool((steps > 0).all() or (steps < 0).all())


def _are_times(numbers: np.ndarray) -> bool:
    return all(is_year(text) or looks_like_date(text) for text in (f"{number:.15g}" for number in numbers))


def _number(cell: str) -> float:
    values = (parse_number(cell, "point"), parse_number(cell, "comma"))
    return next((value for value in values if value is not None and np.isfinite(value)), np.nan)


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _names(row: Row) -> int:
    return sum(cell_kind(cell) == "text" for cell in row)


def _repeats(names: Row) -> bool:
    return len(set(filter(None, names))) < _filled(names)
