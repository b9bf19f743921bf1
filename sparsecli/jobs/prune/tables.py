"""Examples from a table: numbers are inputs as they are, and each category of a column is one input."""

import dataclasses
import re
import unicodedata
from pathlib import Path

import numpy as np

from sparsecli.core.errors import InputError, counted, listing
from sparsecli.formats.numbers import MISSING
from sparsecli.formats.table import Column, Table, read_table
from sparsecli.jobs.prune.examples import Examples, checked
from sparsecli.network.arrays import Array
from sparsecli.options.prune import PruneOptions

MOST_CATEGORIES = 50
_COUNTER_NAME = re.compile(r"(.*[\W_])?(id|index|row|no)|unnamed: \d+", re.IGNORECASE)


def read_examples(path: Path, options: PruneOptions) -> Examples:
    """Rows with a blank in any column that is used are left out, with a warning."""
    table = read_table(path, encoding=options.encoding, decimal=options.decimal, sheet=options.sheet)
    if options.target is None and options.network is None:
        names = listing((column.name for column in table.columns[::-1]), 12)
        raise InputError(
            f"name the column of {path} to predict with --target. From the last, it has {names}."
        )
    target = None if options.target is None else table.column(options.target, "--target")
    inputs: list[tuple[str, Array]] = []
    notes, warnings, left_out, blank = [], [], [], {}
    for column in table.columns:
        if column is target:
            continue
        encoded = _encode(table, column)
        if not encoded:
            left_out.append(repr(column.name))
            continue
        if encoded[0][0] != column.name:
            notes.append(f"'{column.name}' is one input of 0 or 1 for each of {listing(_categories(column))}")
            warnings += _twins(column)
        inputs += encoded
        blank[column.name] = np.isnan(encoded[0][1])
    if not inputs:
        raise InputError(f"{path} has no column of numbers or categories to learn from.")
    if left_out:
        notes.append(f"{listing(left_out)} left out, as row numbers, dates, free text or blank")

    y = None
    if target is not None:
        y = table.numbers(target) if target.kind == "number" else np.array(target.cells)
        warnings += _twins(target) if target.kind == "text" else []
        blank[target.name] = np.array([cell in MISSING for cell in target.cells])
    incomplete = np.any(list(blank.values()), axis=0)
    if incomplete.any():
        columns = listing(repr(name) for name, rows in blank.items() if rows.any())
        problem = f"{counted(int(incomplete.sum()), 'row')} with a blank in {columns}"
        if incomplete.mean() > 0.5:
            raise InputError(
                f"{path} has {problem}, which is most of them. Fill them in, or remove the column."
            )
        warnings.append(f"{problem} left out ({table.place(np.flatnonzero(incomplete))})")
    x = np.column_stack([values for _, values in inputs])[~incomplete]
    examples = checked(x, None if y is None else y[~incomplete], None, None, where=f" in {path}")
    features = tuple(name for name, _ in inputs)
    return dataclasses.replace(examples, features=features, notes=table.notes + notes, warnings=warnings)


def _encode(table: Table, column: Column) -> list[tuple[str, Array]]:
    """The inputs that a column gives, by name."""
    categories = _categories(column) if column.kind == "text" else []
    if column.kind == "number" or (
        categories and {one.lower() for one in categories} <= {"yes", "no", "true", "false"}
    ):
        values = table.numbers(column)
        given = values[~np.isnan(values)]
        counts_rows = len(np.unique(given)) == len(given) and bool((given % 1 == 0).all())
        is_counter = counts_rows and (not column.named or _COUNTER_NAME.fullmatch(column.name))
        return [] if is_counter else [(column.name, values)]
    if len(categories) > min(MOST_CATEGORIES, len(column.cells) // 2):
        return []
    cells = np.array(column.cells)
    return [(f"{column.name}={category}", (cells == category).astype(float)) for category in categories]


def _twins(column: Column) -> list[str]:
    """A warning if two categories look like spellings of one."""
    seen: dict[str, str] = {}
    for category in _categories(column):
        plain = unicodedata.normalize("NFKC", category).casefold().rstrip(".")
        if (first := seen.setdefault(plain, category)) != category:
            return [f"'{first}' and '{category}' in '{column.name}' count as different. Are they the same?"]
    return []


def _categories(column: Column) -> list[str]:
    return sorted(cell for cell in column.distinct if cell)
