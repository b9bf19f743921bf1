"""A column as the target of a model: numbers, two classes, or labels."""

import re

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, listing
from sparsecli.formats.tables.numbers import MISSING, NO_ANSWER
from sparsecli.formats.tables.table import Column, Table

_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?")


def text_classes(table: Table, target: Column, task: str | None) -> tuple[str, ...]:
    """The two classes of a column of text, sorted. Any other number of values is refused."""
    values = set(target.distinct) - {""}
    # R writes NA for a missing class, which cannot be a third one in a model of two.
    if len(values - NO_ANSWER) == 2 and not target.is_categorical:
        values -= NO_ANSWER
    if len(values) != 2 or task == "regress":
        raise InputError(
            f"The target '{target.name}' in {table.name} has the values {listing(sorted(values))}. It must "
            "be a number, or one of two classes. Name a value that means missing with --na; for more "
            "classes, see sparsecli prune."
        )
    return tuple(sorted(values))


def target_values(table: Table, column: Column, classes: tuple[str, ...]) -> Array:
    """The column's numbers or, with `classes`, 1 for the second of them and 0 for the first."""
    if not classes or (classes == ("no", "yes") and (column.is_yes_or_no or column.kind == "number")):
        return table.numbers(column)
    if column.kind == "number" and all(map(_PLAIN_NUMBER.fullmatch, classes)):
        return as_classes(table.numbers(column), classes)
    cells = np.array(column.cells)
    return np.where(np.isin(cells, classes), cells == classes[1], np.nan)


def numeric_classes(values: Array, task: str | None) -> tuple[str, ...]:
    """The two classes that numbers stand for, if `task` says so or they are 0 and 1, or −1 and 1."""
    levels = np.unique(values[~np.isnan(values)]).tolist()
    if task == "classify" and (len(levels) != 2 or values.dtype.kind == "c"):
        raise InputError(f"--task classify needs a target of two values, and this one has {len(levels):,}.")
    is_binary = task == "classify" or (task is None and levels in ([0, 1], [-1, 1]))
    return tuple(f"{level:.15g}" for level in levels) if is_binary and values.dtype.kind != "c" else ()


def as_classes(values: Array, classes: tuple[str, ...]) -> Array:
    """1 for numbers nearer to the second of two classes, and 0 for the others."""
    if not classes:
        return values
    first, second = map(float, classes)
    return np.where(np.isnan(values), np.nan, np.abs(values - second) < np.abs(values - first))


def numbers_or_labels(table: Table, column: Column) -> tuple[Array, Array]:
    """The numbers or the labels, and where they are missing."""
    if column.kind == "number":
        numbers = table.numbers(column)
        return numbers, np.isnan(numbers)
    labels = np.array(column.cells)
    is_text = column.kind == "text" and not column.is_yes_or_no
    return labels, labels == "" if is_text else np.isin(labels, list(MISSING))
