"""Examples from a table."""

import dataclasses
from pathlib import Path

import numpy as np

from sparsecli.core.errors import InputError, counted, listing
from sparsecli.formats.numbers import MISSING
from sparsecli.formats.table import Column, Table
from sparsecli.jobs.features import category_warnings, encode_like, table_features, table_of
from sparsecli.jobs.prune.examples import Examples, checked
from sparsecli.network.arrays import Array
from sparsecli.options.prune import PruneOptions


def read_examples(path: Path, options: PruneOptions) -> Examples:
    """The examples in a table file."""
    table = table_of(path, options)
    if options.target is None and options.network is None:
        names = listing((column.name for column in table.columns[::-1]), 12)
        raise InputError(
            f"name the column of {path} to predict with --target. From the last, it has {names}."
        )
    target = None if options.target is None else table.column(options.target, "--target")
    return table_examples(table, target)


def table_examples(
    table: Table, target: Column | None, test: tuple[Table, Column | None] | None = None
) -> Examples:
    """Rows with a blank in any column that is used are left out, with a warning. Test rows must be whole."""
    features = table_features(table, [] if target is None else [target])
    warnings, gaps = table.warnings + features.warnings, np.isnan(features.values)
    blank = {
        source.column: gaps[:, features.owners == n].any(axis=1) for n, source in enumerate(features.sources)
    }

    y = None
    if target is not None:
        y, blank[target.name] = _targets(table, target)
        warnings += category_warnings(target) if target.kind == "text" and not target.is_yes_or_no else []
    incomplete = np.any(list(blank.values()), axis=0)
    if incomplete.any():
        columns = listing(repr(name) for name, rows in blank.items() if rows.any())
        problem = f"{counted(int(incomplete.sum()), 'row')} with a blank in {columns}"
        if incomplete.mean() > 0.5:
            raise InputError(
                f"{table.name} has {problem}, which is most of them. Fill them in, or remove the column."
            )
        warnings.append(f"{problem} left out ({table.place(np.flatnonzero(incomplete))})")
    x_test = y_test = None
    if test is not None:
        x_test = encode_like(features, test[0])[0]
        y_test = None if test[1] is None else _targets(test[0], test[1])[0]
    x, y = features.values[~incomplete], None if y is None else y[~incomplete]
    examples = checked(x, y, x_test, y_test, where=f" in {table.name}")
    notes = table.notes + features.notes
    return dataclasses.replace(examples, features=tuple(features.names), notes=notes, warnings=warnings)


def _targets(table: Table, column: Column) -> tuple[Array, Array]:
    """The numbers or the labels, and where they are missing."""
    if column.kind == "number":
        numbers = table.numbers(column)
        return numbers, np.isnan(numbers)
    labels = np.array(column.cells)
    is_text = column.kind == "text" and not column.is_yes_or_no
    return labels, labels == "" if is_text else np.isin(labels, list(MISSING))
