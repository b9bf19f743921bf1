"""The rows to learn from and the rows to predict, from tables or from arrays."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sparsecli.core.errors import InputError, counted, listing
from sparsecli.formats.array_files import is_array_file, open_arrays
from sparsecli.formats.numbers import MISSING
from sparsecli.formats.table import Column, Table
from sparsecli.jobs.features import Features, is_yes_or_no, table_features, table_of
from sparsecli.jobs.matrices import array_features, checked_numbers, stored_matrix
from sparsecli.linear.operators import Array
from sparsecli.options.regress import RegressOptions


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


def read_sample(path: Path, options: RegressOptions) -> Sample:
    """The file to predict must be of the input's kind."""
    if not is_array_file(path):
        return _table_sample(table_of(path, options), options)
    if options.target or options.ignore:
        raise InputError(f"--target and --ignore name columns of a table, and {path} holds arrays.")
    with open_arrays(path) as file:
        if "y" not in file.arrays:
            raise InputError(
                f"{path} needs the arrays x and y. It holds {listing(filter(None, file.arrays)) or 'one'}."
            )
        x, y = stored_matrix(file, "x", "X")[0], file.numbers("y")
        tests = [file.numbers(name) if name in file.arrays else None for name in ("x_test", "y_test")]
    if options.predict is not None:
        with open_arrays(options.predict) as file:
            tests = [stored_matrix(file, "x", "X", "x_test")[0], None]
    return array_sample(str(path), x, y, tests[0], tests[1], options)


def array_sample(name: str, x: Any, y: Any, x_new: Any, y_new: Any, options: RegressOptions) -> Sample:
    """Complex numbers in either of x and y make both complex."""
    features, target = array_features(x, f"x in {name}"), checked_numbers(y, f"y in {name}", 1)
    if len(target) != len(features.values):
        raise InputError(f"{name} has {len(features.values):,} rows in x, and {len(target):,} values in y.")
    classes, new = _numeric_classes(target, options), None
    if x_new is not None:
        if hasattr(x, "columns") and hasattr(x_new, "columns"):
            if absent := [column for column in x.columns if column not in x_new.columns]:
                raise InputError(f"The rows to predict lack the columns {listing(absent)}.")
            x_new = x_new[x.columns]
        rows = checked_numbers(x_new, "The x to predict", 2)
        truth = None if y_new is None else checked_numbers(y_new, f"y_test in {name}", 1)
        if rows.shape[1] != len(features.sources) or (truth is not None and len(truth) != len(rows)):
            raise InputError(
                f"The x to predict has the shape {rows.shape}. "
                f"It needs the {len(features.sources):,} columns of x, and as many rows as any y_test."
            )
        new = NewRows("the new rows", rows, None if truth is None else _as_classes(truth, classes))
    return Sample(name, features, _as_classes(target, classes), classes=classes, new=new)


def _table_sample(table: Table, options: RegressOptions) -> Sample:
    usual = [column for column in table.columns if column.name.casefold() in ("y", "target")]
    if options.target is None and len(usual) != 1:
        names = listing((column.name for column in table.columns), 12)
        raise InputError(f"name the column of {table.path} to explain with --target. It has {names}.")
    target = usual[0] if options.target is None else table.column(options.target, "--target")
    features = table_features(table, [target, *(table.column(name, "--ignore") for name in options.ignore)])
    if target.kind == "text" and not is_yes_or_no(target):
        classes = tuple(sorted(set(target.distinct) - MISSING))
        if len(classes) != 2 or options.task == "regress":
            raise InputError(
                f"The target '{target.name}' in {table.path} has the values {listing(classes)}. "
                "It must be a number, or one of two classes. For more classes, see sparsecli prune."
            )
    else:
        classes = _numeric_classes(table.numbers(target), options)
        classes = ("no", "yes") if classes and is_yes_or_no(target) else classes
    new = None
    if options.predict is not None:
        new = _new_rows(table_of(options.predict, options, is_input=False), features, target.name, classes)
    y = _target_values(table, target, classes)
    return Sample(str(table.path), features, y, target.name, classes, new, table.notes)


def _new_rows(table: Table, features: Features, target: str, classes: tuple[str, ...]) -> NewRows:
    blocks, absent, warnings = [], [], []
    for source in features.sources:
        if (column := source.find(table)) is None:
            absent.append(source.column)
            blocks.append(np.full((len(table.lines), len(source.names)), np.nan))
            continue
        blocks.append(source.encode(table, column))
        if source.categories and (unseen := sorted(set(column.distinct) - {"", *source.categories})):
            warnings.append(
                f"{table.path} has {counted(len(unseen), 'new category', 'new categories')} "
                f"of {source.column}, taken as the average one: {listing(unseen)}."
            )
    by_name = {column.name.casefold(): column for column in table.columns}
    known, label = (
        by_name.get(target.casefold()),
        features.label and by_name.get(features.label.name.casefold()),
    )
    y = None if known is None else _target_values(table, known, classes)
    return NewRows(str(table.path), np.hstack(blocks), y, label, absent, warnings)


def _target_values(table: Table, column: Column, classes: tuple[str, ...]) -> Array:
    if column.kind != "text" or is_yes_or_no(column) or not classes:
        values = table.numbers(column)
        return (
            values
            if classes == ("no", "yes")
            else _as_classes(values, classes if column.kind == "number" else ())
        )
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
    low, high = map(float, classes)
    return np.where(np.isnan(values), np.nan, values > (low + high) / 2)
