"""A column as the target of a model: numbers, classes, or labels."""

import re

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, listing
from sparsecli.formats.tables.numbers import MISSING, NO_ANSWER
from sparsecli.formats.tables.table import Column, Table

_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?")
MAX_CLASSES = 100


def text_classes(table: Table, target: Column, task: str | None) -> tuple[str, ...]:
    """The classes of a column of text, sorted."""
    values = set(target.distinct) - {""}
    # R writes NA for a missing class.
    if len(values - NO_ANSWER) >= 2 and not target.is_categorical:
        values -= NO_ANSWER
    if task == "regress" or not 2 <= len(values) <= MAX_CLASSES:
        wanted = "a number" if task == "regress" else f"a number, or one of 2 to {MAX_CLASSES} classes"
        raise InputError(
            f"The target '{target.name}' in {table.name} has the values {listing(sorted(values))}. It must "
            f"be {wanted}. Name a value that means missing with --na."
        )
    return tuple(sorted(values))


def target_values(table: Table, column: Column, classes: tuple[str, ...]) -> Array:
    """The column's numbers or, with `classes`, the number of each row's class. NaN stands for any other."""
    if not classes or (classes == ("no", "yes") and (column.is_yes_or_no or column.kind == "number")):
        return table.numbers(column)
    if column.kind == "number" and all(map(_PLAIN_NUMBER.fullmatch, classes)):
        return as_classes(table.numbers(column), classes)
    numbers = {label: float(number) for number, label in enumerate(classes)}
    return np.array([numbers.get(cell, np.nan) for cell in column.distinct])[column.codes]


def numeric_classes(values: Array, task: str | None) -> tuple[str, ...]:
    """The classes that numbers stand for, from the least: if `task` says so, or there are just two."""
    levels, is_real = np.unique(values[~np.isnan(values)]).tolist(), values.dtype.kind != "c"
    if task == "classify" and not (is_real and 2 <= len(levels) <= MAX_CLASSES):
        raise InputError(
            f"--task classify needs a target of 2 to {MAX_CLASSES} real values, "
            f"and this one has {len(levels):,}."
        )
    has_classes = task == "classify" or (task is None and len(levels) == 2 and is_real)
    return tuple(f"{level:.15g}" for level in levels) if has_classes else ()


def as_classes(values: Array, classes: tuple[str, ...]) -> Array:
    """The number of each value's class, and NaN for a value that is none of them."""
    if not classes:
        return values
    numbers = np.full(len(values), np.nan)
    for number, label in enumerate(classes):
        numbers[np.abs(values - float(label)) <= 1e-14 * abs(float(label))] = number
    return numbers


def numbers_or_labels(table: Table, column: Column) -> tuple[Array, Array]:
    """The numbers or the labels, and where they are missing."""
    if column.kind == "number":
        numbers = table.numbers(column)
        return numbers, np.isnan(numbers)
    labels = np.array(column.cells)
    is_text = column.kind == "text" and not column.is_yes_or_no
    return labels, labels == "" if is_text else np.isin(labels, list(MISSING))
