"""Times that do not belong with the others in their column."""

import numpy as np

from sparsecli.core.errors import InputError
from sparsecli.formats.series.calendars import Moments
from sparsecli.formats.tables.dates import time_span
from sparsecli.formats.tables.table import Column, Table

# Up to this share of the times, at either end, may be strays.
_MAX_STRAY_SHARE = 0.05
# Strays lie beyond a gap that is this many times as wide as any among the other times.
_STRAY_GAP = 10
# More times than this beyond a gap are a series that paused, unless the gap is longer than its history.
_MAX_LONE_TIMES = 3


def refuse_mixed_spans(table: Table, time: Column) -> None:
    """Name the cause if a column mixes years, quarters, months, weeks or days."""
    examples: dict[str, str] = {}
    for cell in time.distinct:
        if span := time_span(cell):
            examples.setdefault(span, cell)
    if len(examples) > 1:
        (first, first_cell), (second, second_cell) = list(examples.items())[:2]
        place = table.place([time.cells.index(first_cell), time.cells.index(second_cell)])
        raise InputError(
            f"{place}: the column '{time.name}' mixes {first} and {second}, as in '{first_cell}' and "
            f"'{second_cell}'. A table has one calendar, so give each frequency a file of its own."
        )


def check_stray_times(table: Table, time: Column, moments: Moments) -> list[str]:
    """Refuse a few times that lie very far from all others, as a mistyped year does. Warn of nearer ones."""
    distinct = np.unique(moments)
    trim = max(1, int(_MAX_STRAY_SHARE * len(distinct)))
    core = distinct[trim:-trim]
    if len(core) < 3:
        return []
    span, widest, warnings = core[-1] - core[0], np.diff(core).max(), []
    # A late stray moves the whole forecast. An early one only adds a gap, so it may lie further out.
    ends = (("after", 1, distinct[-trim - 1 :], span), ("before", -1, distinct[trim::-1], _STRAY_GAP * span))
    for side, sign, outward, too_far in ends:
        gaps = sign * np.diff(outward)
        if gaps.max() <= _STRAY_GAP * widest:
            continue
        strays = outward[gaps.argmax() + 1 :]
        rows = np.flatnonzero(np.isin(moments, strays))
        problem = (
            f"{table.place(rows)}: '{time.cells[rows[0]]:.40}' in the column '{time.name}' lies far {side} "
            "the other times. Is a time mistyped?"
        )
        if gaps.max() > too_far:
            raise InputError(f"{problem} Correct it, or remove the row.")
        if len(strays) <= _MAX_LONE_TIMES:
            warnings.append(problem)
    return warnings
