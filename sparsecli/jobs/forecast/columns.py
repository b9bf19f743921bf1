"""Which column is the time, which tell the series apart, and which are forecast."""

import dataclasses
import itertools
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError, listing
from sparsecli.formats.dates import looks_like_date
from sparsecli.formats.numbers import MISSING
from sparsecli.formats.table import Column, Table
from sparsecli.formats.table_layout import cell_kind
from sparsecli.options.forecast import ForecastOptions

_TIME_WORDS = (
    "ds",
    "date",
    "datetime",
    "timestamp",
    "time",
    "t",
    "period",
    "step",
    "day",
    "week",
    "month",
    "quarter",
    "year",
)
_ID_WORDS = {
    "id",
    "sku",
    "code",
    "key",
    "store",
    "shop",
    "item",
    "product",
    "series",
    "dept",
    "site",
    "station",
    "sensor",
    "zip",
}
_CLOCK_TIME = re.compile(r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?", re.IGNORECASE)


@dataclass(frozen=True)
class Roles:
    """The table, made long if its times ran along the header, and the role of each column."""

    table: Table
    time: Column | None
    ids: list[Column]
    values: list[Column]
    regressors: list[Column]
    unused: list[Column]


def assign_roles(table: Table, options: ForecastOptions) -> Roles:
    """Take the roles that the flags give, and work out the others."""
    if options.time is None and not options.value:
        table = _with_times_down(table)
    ids = [table.column(name, "--id") for name in dict.fromkeys(options.id)]
    values = [table.column(name, "--value") for name in dict.fromkeys(options.value)]
    regressors = [table.column(name, "--regressor") for name in dict.fromkeys(options.regressor)]
    given_time = [] if options.time is None else [table.column(options.time, "--time")]
    taken = [*given_time, *ids, *values, *regressors]
    if twice := [column.name for position, column in enumerate(taken) if column in taken[:position]]:
        raise InputError(
            f"the column '{twice[0]}' has two roles among --time, --id, --value and --regressor."
        )

    free = [column for column in table.columns if column not in taken]
    time, time_parts = _time_column(
        given_time, free, needs_value=not values, has_format=bool(options.date_format)
    )
    free = [column for column in free if column not in time_parts]
    if not options.id:
        ids = _id_columns(free, time, len(table.lines), needs_value=not values)
    free = [column for column in free if column not in ids]
    if not values:
        values = _value_columns(table, free)
    return Roles(table, time, ids, values, regressors, [column for column in free if column not in values])


def group_codes(columns: list[Column], rows: int) -> NDArray[np.intp]:
    """A number for each row, the same for rows that agree in all these columns."""
    codes = np.zeros(rows, dtype=np.intp)
    for column in columns:
        codes = _refined(codes, column)
    return codes


def _refined(codes: NDArray[np.intp], column: Column) -> NDArray[np.intp]:
    return np.unique(codes * len(column.distinct) + column.codes, return_inverse=True)[1]


def _words(column: Column) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name).lower())


def _time_rank(column: Column) -> int:
    """How much a name says 'time'; 0 is most, and only its last word counts ('order date')."""
    last = (_words(column) or [""])[-1]
    return _TIME_WORDS.index(last) if last in _TIME_WORDS else len(_TIME_WORDS)


def _time_column(
    given: list[Column], free: list[Column], *, needs_value: bool, has_format: bool
) -> tuple[Column | None, list[Column]]:
    """The time, and the columns that it is made of."""
    dated = given or [column for column in free if column.kind == "date"]
    if dated:
        # A column such as 'exported on' holds one date throughout.
        date = min(dated, key=lambda column: (len(column.distinct) == 1, _time_rank(column)))
        return _with_time_of_day(date, free)
    by_name = {" ".join(_words(column)): column for column in free}
    if composed := _from_parts(by_name):
        return composed
    numeric = [column for column in free if column.kind == "number"]
    usable = [column for column in free if len(numeric) - (column in numeric) >= needs_value]
    # 'Sales per day' is no time, so a name alone decides only if it is one word, or the cells are no numbers.
    named = [
        c for c in usable if _time_rank(c) < len(_TIME_WORDS) and (len(_words(c)) == 1 or c.kind == "text")
    ]
    compact = [c for c in usable if c.kind == "number" and all(map(looks_like_date, c.distinct[:200]))]
    spelled = [column for column in usable if has_format and column.kind == "text"]
    counting = [
        column for column in numeric[:2] if column in usable and _counts_steps(column, column is free[0])
    ]
    time = next(iter(sorted(named, key=_time_rank) + compact + spelled + counting), None)
    return (None, []) if time is None else _with_time_of_day(time, free)


def _with_time_of_day(date: Column, free: list[Column]) -> tuple[Column, list[Column]]:
    if not any(":" in cell for cell in date.distinct[:3]) and date.kind == "date":
        for column in free:
            is_hour = _words(column) == ["hour"] and all(
                cell.isdecimal() and int(cell) <= 24 for cell in column.distinct
            )
            if is_hour or (column.kind == "text" and all(map(_CLOCK_TIME.fullmatch, column.distinct))):
                clocks = [f"{cell:0>2}:00" for cell in column.cells] if is_hour else column.cells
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
    if len(numbers) < 2 or _is_named_as_id(column):
        return False
    distances = np.diff(np.sort(numbers))
    is_even = np.mean(np.isclose(distances, np.median(distances), rtol=0.05)) > 0.8
    # Small counts are evenly spaced too, but steps come in order, or equally often.
    rises = np.mean(np.diff(numbers) > 0) > 0.95
    is_balanced = is_first and np.ptp(np.bincount(column.codes)) == 0
    is_axis = is_first and (not column.named or column.name == "x") and len(numbers) == len(column.cells)
    return bool((is_even and (rises or is_balanced)) or (is_axis and rises))


def _is_named_as_id(column: Column) -> bool:
    words = [word for word in _words(column) if word not in ("no", "nr", "nbr", "number")]
    return bool(words) and words[-1] in _ID_WORDS


def _is_label(column: Column) -> bool:
    """Whether a column holds names, even if they are written with digits."""
    if column.kind != "number":
        return column.kind == "text"
    # 'store 7' names one store's values in a wide table; 'store' names them all in a long one.
    named = _is_named_as_id(column) and not re.search(r"\d|\b[A-Z]$", column.name)
    named = named and len(column.distinct) <= max(3, len(column.cells) / 3)
    padded = any(re.fullmatch(r"0\d+", cell) for cell in column.cells[:: max(1, len(column.cells) // 500)])
    return padded or (
        named and all(cell.isdecimal() or cell_kind(cell) != "number" for cell in column.distinct)
    )


def _id_columns(free: list[Column], time: Column | None, rows: int, *, needs_value: bool) -> list[Column]:
    """The fewest columns that tell apart the rows of one time."""
    numeric = [column for column in free if column.kind == "number" and not _is_label(column)]
    spare = [column for column in free if column.kind == "number"][-1:] if needs_value and not numeric else []
    labels = [column for column in free if _is_label(column) and column not in spare]
    # A receipt number differs in nearly every row, and a remark is mostly blank.
    labels = [c for c in labels if len(c.distinct) <= max(3, 0.6 * rows) and c.cells.count("") <= rows / 2]
    named = [column for column in labels if _is_named_as_id(column)]
    if time is None or len(time.distinct) == rows:
        return named

    def pairs(columns: list[Column]) -> int:
        return int(group_codes([time, *columns], rows).max()) + 1

    finest = pairs(labels)
    if finest < rows:
        # Ids that are plain whole numbers, under any name, stand before the values and settle every row.
        whole = [c for c in (numeric[:-1] if needs_value else numeric)[:3] if len(c.distinct) <= rows / 2]
        whole = [c for c in whole if all(map(str.isdecimal, c.distinct))]
        extra = next((whole[:n] for n in range(1, len(whole) + 1) if pairs(labels + whole[:n]) == rows), [])
        if extra and rows > 1.5 * finest:
            labels, finest = labels + extra, rows
    for column in sorted(labels, key=lambda column: (column in named, len(column.distinct))):
        others = [other for other in labels if other is not column]
        if not (column in named and not others) and pairs(others) == finest:
            labels = others
    return labels


def _value_columns(table: Table, free: list[Column]) -> list[Column]:
    has_header = any(column.named for column in table.columns)
    numeric = [column for column in free if column.kind == "number"]
    values = [
        column
        for column in numeric
        if not _is_label(column) and not _is_bookkeeping(column, has_header=has_header)
    ] or numeric[-1:]
    if not values:
        described = (f"'{column.name}' ({column.kind})" for column in table.columns)
        raise InputError(
            f"{table.path} has no column of numbers to forecast. Its columns are {listing(described)}."
        )
    # Beside other series, one without any value is reported as failed, and not overlooked.
    empty = [column for column in free if column.kind == "blank" and column.named and len(values) > 1]
    return [column for column in free if column in values or column in empty]


def _is_bookkeeping(column: Column, *, has_header: bool) -> bool:
    """Whether a column numbers the rows, or repeats part of the date."""
    if column.name.lower() in (
        "year",
        "quarter",
        "month",
        "week",
        "day",
        "weekday",
        "hour",
        "index",
        "row",
        "#",
    ):
        return True
    # pandas and R write their row numbers first, under no name.
    is_first_unnamed = column.name == "Unnamed: 0" or (column.name == "column 1" and has_header)
    return is_first_unnamed and all(map(str.isdecimal, column.distinct))


def _with_times_down(table: Table) -> Table:
    """A table with a row per series and a column per time, made long."""
    timed = [c for c in table.columns if looks_like_date(c.name) or re.fullmatch(r"(18|19|20)\d\d", c.name)]
    labels = [column for column in table.columns if column not in timed]
    if len(timed) < max(3, len(labels)) or any(column.kind == "date" for column in labels):
        return table
    rows = len(table.lines)
    columns = [
        Column(label.name, label.cells * len(timed))
        for label in labels
        if label.kind == "text" or _is_label(label)
    ]
    columns.append(Column("time", [column.name for column in timed for _ in range(rows)]))
    columns.append(Column("value", list(itertools.chain.from_iterable(column.cells for column in timed))))
    notes = [*table.notes, f"times run along the header, from '{timed[0].name}' to '{timed[-1].name}'"]
    return dataclasses.replace(table, columns=columns, lines=np.tile(table.lines, len(timed)), notes=notes)
