"""Finding the column of times, or putting one together from its parts."""

import re

import numpy as np

from sparsecli.formats.series.names import NO_TIME_RANK, is_named_as_id, name_words, time_rank
from sparsecli.formats.tables.dates import looks_like_date
from sparsecli.formats.tables.numbers import MISSING
from sparsecli.formats.tables.table import Column, group_codes

_CLOCK_TIME = re.compile(r"\d{1,2}(:\d\d(:\d\d(\.\d+)?)?|\.\d\d\.\d\d)( ?[ap]m)?", re.IGNORECASE)


def find_time_column(
    given: list[Column],
    free: list[Column],
    labels: list[Column] | None,
    *,
    needs_value: bool,
    has_format: bool,
) -> tuple[Column | None, list[Column]]:
    """The time, and the columns that it is made of. `labels` could tell the rows of one time apart."""
    dated = given or [column for column in free if column.kind == "date"]
    if dated:
        # A column such as 'exported on' holds one date throughout.
        date = min(dated, key=lambda column: (len(column.distinct) == 1, time_rank(column)))
        dated_time, parts = _with_time_of_day(date, free)
        named = [column for column in dated if column is not date and time_rank(column) < NO_TIME_RANK]
        if named and labels is not None:
            # A date beside a full time stamp: only the stamp gives each row a time of its own.
            rows, others = len(date.cells), [label for label in labels if label not in parts]
            finest = max([dated_time, *named], key=lambda column: group_codes([column, *others], rows).max())
            return (finest, parts) if finest is dated_time else (finest, [finest])
        return dated_time, parts
    by_name = {" ".join(name_words(column)): column for column in free}
    if composed := _from_parts(by_name):
        return composed
    numeric = [column for column in free if column.kind == "number"]
    usable = [column for column in free if len(numeric) - (column.kind == "number") >= needs_value]
    # 'Sales per day' is no time, so a name alone decides only if it is one word, or the cells are no numbers.
    named = [
        c for c in usable if time_rank(c) < NO_TIME_RANK and (len(name_words(c)) == 1 or c.kind == "text")
    ]
    compact = [c for c in usable if c.kind == "number" and all(map(looks_like_date, c.distinct[:200]))]
    spelled = [column for column in usable if has_format and column.kind == "text"]
    counting = [
        column for column in numeric[:2] if column in usable and _counts_steps(column, column is free[0])
    ]
    time = next(iter(sorted(named, key=time_rank) + compact + spelled + counting), None)
    return (None, []) if time is None else _with_time_of_day(time, free)


def _with_time_of_day(date: Column, free: list[Column]) -> tuple[Column, list[Column]]:
    if not any(":" in cell for cell in date.distinct[:3]) and date.kind == "date":
        for column in free:
            is_hour = name_words(column) == ["hour"] and all(
                cell.isdecimal() and int(cell) <= 24 for cell in column.distinct
            )
            if is_hour or (column.kind == "text" and all(map(_CLOCK_TIME.fullmatch, column.distinct))):
                clocks = [f"{cell:0>2}:00" for cell in column.cells] if is_hour else column.cells
                clocks = [clock if ":" in clock else clock.replace(".", ":") for clock in clocks]
                # With a comma between them they are read as a date and a clock, whose hour may be 9 or 24.
                cells = [
                    day if day in MISSING else f"{day}, {clock}"
                    for day, clock in zip(date.cells, clocks, strict=True)
                ]
                return Column(f"{date.name} + {column.name}", cells), [date, column]
    return date, [date]


def _from_parts(by_name: dict[str, Column]) -> tuple[Column, list[Column]] | None:
    """A date from columns such as year and month."""
    forms = {
        ("month", "day", "hour"): "{} {} {}, {:0>2}:00",
        ("month", "day"): "{} {} {}",
        ("month",): "{} {}",
    }
    forms |= {("week",): "{} W{}", ("quarter",): "{} Q{}"}
    for names, form in forms.items():
        if all(name in by_name for name in ("year", *names)):
            parts = [by_name[name] for name in ("year", *names)]
            rows = zip(*(part.cells for part in parts), strict=True)
            cells = [form.format(*(cell.lstrip("QW") for cell in row)) if all(row) else "" for row in rows]
            return Column(" + ".join(part.name for part in parts), cells), parts
    return None


def _counts_steps(column: Column, is_first: bool) -> bool:
    """Whether a column's numbers are evenly spaced or, in a first column without a name, only rise."""
    try:
        numbers = np.array([float(cell.replace(",", ".")) for cell in column.distinct if cell not in MISSING])
    except ValueError:
        return False
    if len(numbers) < 2 or is_named_as_id(column):
        return False
    distances = np.diff(np.sort(numbers))
    is_even = np.mean(np.isclose(distances, np.median(distances), rtol=0.05)) > 0.8
    # Small counts are evenly spaced too, but steps come in order, or equally often.
    rises = np.mean(np.diff(numbers) > 0) > 0.95
    is_balanced = is_first and np.ptp(np.bincount(column.codes)) == 0
    is_axis = is_first and (not column.named or column.name == "x") and len(numbers) == len(column.cells)
    return bool((is_even and (rises or is_balanced)) or (is_axis and rises))
