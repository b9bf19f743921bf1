"""The rows to learn from and the rows to predict, from tables or from arrays."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sparsecli.core.errors import InputError, listing
from sparsecli.formats.array_files import is_array_file, open_arrays
from sparsecli.formats.numbers import NO_ANSWER
from sparsecli.formats.table import Column, Table
from sparsecli.jobs.features import Features, encode_like, table_features, table_of
from sparsecli.jobs.matrices import array_features, checked_numbers, stored_matrix
from sparsecli.linear.operators import Array
from sparsecli.options.regress import RegressOptions

_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?")


@dataclass(frozen=True, eq=False)
class NewRows:
    """`absent` names the columns that the file lacks. `y` is there if the file has the target too."""

    name: str
    x: Array
    y: Array | None = None
    label: Column | None = None
    absent: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Sample:
    """`y` is NaN in rows without a target. With `classes`, it is 1 for the second of them and else 0."""

    name: str
    features: Features
    y: Array
    target: str = "y"
    classes: tuple[str, ...] = ()
    new: NewRows | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_sample(path: Path, options: RegressOptions) -> Sample:
    """The file to predict must be of the input's kind."""
    if not is_array_file(path):
        table = table_of(path, options)
        new = None if options.predict is None else table_of(options.predict, options, is_input=False)
        return table_sample(table, _target_column(table, options), new, options)
    if options.target or options.ignore:
        raise InputError(f"--target and --ignore name columns of a table, and {path} holds arrays.")
    with open_arrays(path) as file:
        if "y" not in file.arrays:
            raise InputError(
                f"{path} needs the arrays x and y. It holds {listing(filter(None, file.arrays)) or 'one'}."
            )
        x, y = stored_matrix(file, "x", "X")[0], file.numbers("y")
        tests = [file.numbers(name) if name in file.arrays else None for name in ("x_test", "y_test")]
        features = array_features(x, f"x in {path}")
        features.notes.extend(file.notes)
    if options.predict is not None:
        with open_arrays(options.predict) as file:
            tests = [stored_matrix(file, "x", "X", "x_test")[0], None]
            features.notes.extend(f"{options.predict}: {note}" for note in file.notes)
    return array_sample(str(path), features, y, tests[0], tests[1], options)


def array_sample(
    name: str, features: Features, y: Any, x_new: Any, y_new: Any, options: RegressOptions
) -> Sample:
    """Complex numbers in either of x and y make both complex."""
    target = checked_numbers(y, f"y in {name}", 1)
    if len(target) != len(features.values):
        raise InputError(f"{name} has {len(features.values):,} rows in x, and {len(target):,} values in y.")
    classes, new = _numeric_classes(target, options), None
    if x_new is not None:
        rows = checked_numbers(x_new, "The x to predict", 2)
        truth = None if y_new is None else checked_numbers(y_new, f"y_test in {name}", 1)
        if rows.shape[1] != len(features.sources) or (truth is not None and len(truth) != len(rows)):
            raise InputError(
                f"The x to predict has the shape {rows.shape}. "
                f"It needs the {len(features.sources):,} columns of x, and as many rows as any y_test."
            )
        new = NewRows("the new rows", rows, None if truth is None else _as_classes(truth, classes))
    return Sample(name, features, _as_classes(target, classes), classes=classes, new=new)


def table_sample(table: Table, target: Column, new_table: Table | None, options: RegressOptions) -> Sample:
    """The target may be a column of the table, or a further one."""
    features = table_features(table, [target, *(table.column(name, "--ignore") for name in options.ignore)])
    warnings = list(table.warnings)
    if target.kind == "text" and not target.is_yes_or_no:
        classes = _text_classes(table, target, options)
        if marks := sorted(set(target.distinct) - {"", *classes}):
            warnings.append(f"Beside its two classes, {listing(marks)} in '{target.name}' counts as missing.")
    else:
        classes = _numeric_classes(table.numbers(target), options)
        classes = ("no", "yes") if classes and target.is_yes_or_no else classes
    y = _target_values(table, target, classes)
    if new_table is None:
        return Sample(table.name, features, y, target.name, classes, None, table.notes, warnings)
    new = _new_rows(new_table, features, target.name, classes)
    notes = [*table.notes, *(f"{new.name}: {note}" for note in new_table.notes)]
    return Sample(table.name, features, y, target.name, classes, new, notes, warnings)


def _target_column(table: Table, options: RegressOptions) -> Column:
    if options.target is not None:
        return table.column(options.target, "--target")
    usual = [column for column in table.columns if column.name.casefold() in ("y", "target")]
    if len(usual) != 1:
        names = listing((column.name for column in table.columns), 12)
        raise InputError(f"name the column of {table.name} to explain with --target. It has {names}.")
    return usual[0]


def _text_classes(table: Table, target: Column, options: RegressOptions) -> tuple[str, ...]:
    values = set(target.distinct) - {""}
    # R writes NA for a missing class, which cannot be a third one in a model of two.
    if len(values - NO_ANSWER) == 2 and not target.is_categorical:
        values -= NO_ANSWER
    if len(values) != 2 or options.task == "regress":
        raise InputError(
            f"The target '{target.name}' in {table.name} has the values {listing(sorted(values))}. It must "
            "be a number, or one of two classes. Name a value that means missing with --na; for more "
            "classes, see sparsecli prune."
        )
    return tuple(sorted(values))


def _new_rows(table: Table, features: Features, target: str, classes: tuple[str, ...]) -> NewRows:
    x, absent, warnings = encode_like(features, table)
    by_name = {column.name.casefold(): column for column in table.columns}
    known = by_name.get(target.casefold())
    label = features.label and by_name.get(features.label.name.casefold())
    y = None if known is None else _target_values(table, known, classes)
    return NewRows(table.name, x, y, label, absent, warnings)


def _target_values(table: Table, column: Column, classes: tuple[str, ...]) -> Array:
    if not classes or (classes == ("no", "yes") and (column.is_yes_or_no or column.kind == "number")):
        return table.numbers(column)
    if column.kind == "number" and all(map(_PLAIN_NUMBER.fullmatch, classes)):
        return _as_classes(table.numbers(column), classes)
    cells = np.array(column.cells)
    return np.where(np.isin(cells, classes), cells == classes[1], np.nan)


def _numeric_classes(values: Array, options: RegressOptions) -> tuple[str, ...]:
    levels = np.unique(values[~np.isnan(values)]).tolist()
    if options.task == "classify" and (len(levels) != 2 or values.dtype.kind == "c"):
        raise InputError(f"--task classify needs a target of two values, and this one has {len(levels):,}.")
    is_binary = options.task == "classify" or (options.task is None and levels in ([0, 1], [-1, 1]))
    return tuple(f"{level:.15g}" for level in levels) if is_binary and values.dtype.kind != "c" else ()


def _as_classes(values: Array, classes: tuple[str, ...]) -> Array:
    if not classes:
        return values
    first, second = map(float, classes)
    return np.where(np.isnan(values), np.nan, np.abs(values - second) < np.abs(values - first))
