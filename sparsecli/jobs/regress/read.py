"""The rows to learn from and the rows to predict, from tables or from arrays."""

import fnmatch
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, counted, listing, suggestion
from sparsecli.formats.arrays.files import is_array_file, open_arrays
from sparsecli.formats.arrays.matrices import MIN_ROWS, array_features, checked_numbers, stored_matrix
from sparsecli.formats.tables.derived import DerivedFeatures, DerivedRows, derived_features
from sparsecli.formats.tables.features import Features, encode_like, table_features
from sparsecli.formats.tables.table import Column, Table
from sparsecli.formats.tables.targets import as_classes, numeric_classes, target_values, text_classes
from sparsecli.jobs.tables import table_of
from sparsecli.options.regress import RegressOptions

MIN_ROWS_OF_A_CLASS = 3
# Beyond this a float no longer counts by ones.
MAX_COUNT = 1e15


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
class RegressionSample:
    """`y` is NaN in rows without a target. With `classes`, it holds the number of each row's class."""

    name: str
    features: Features
    derived: DerivedFeatures
    y: Array
    target: str = "y"
    classes: tuple[str, ...] = ()
    new: NewRows | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def known(self) -> Array | slice:
        """The rows that have a target."""
        return ~np.isnan(self.y) if np.isnan(self.y).any() else slice(None)

    @property
    def own_rows(self) -> NewRows:
        """What is predicted if no other rows are given."""
        return NewRows(self.name, self.features.values, label=self.features.label)

    @property
    def looks_like_counts(self) -> bool:
        """Whether the target has over two values, all of them whole and none negative."""
        y = self.y[self.known]
        return not (self.classes or self._is_complex) and bool(_are_counts(y).all()) and len(np.unique(y)) > 2

    @property
    def _is_complex(self) -> bool:
        return "c" in (self.y.dtype.kind, self.features.values.dtype.kind)

    def check(self, options: RegressOptions) -> None:
        """Refuse a target that cannot be learned, or not as the options ask."""
        y, where = self.y[self.known], f"{self.target} in {self.name}"
        if len(y) < MIN_ROWS:
            raise InputError(
                f"{self.name} has {counted(len(y), 'row')} with a {self.target}, and needs {MIN_ROWS}."
            )
        if (y == y[0]).all():
            raise InputError(f"The target {where} is the same in every row.")
        if self.classes and (self._is_complex or options.method == "basis-pursuit"):
            raise InputError(
                "Complex features and basis-pursuit need a target of numbers. Add --task regress."
            )
        if self._is_complex and (options.method == "gp" or options.likelihood == "counts"):
            raise InputError(f"{self.name} is complex, and the method gp and counts need real numbers.")
        if options.likelihood == "counts" and len(wrong := y[~_are_counts(y)]):
            raise InputError(
                f"--likelihood counts needs whole numbers from 0 to {MAX_COUNT:g}, "
                f"and {where} has {wrong[0]:g}."
            )
        if self.classes and (sizes := np.bincount(y.astype(int))).min() < MIN_ROWS_OF_A_CLASS:
            raise InputError(
                f"The class '{self.classes[sizes.argmin()]:.40}' of {where} has "
                f"{counted(sizes.min(), 'row')}, and needs {MIN_ROWS_OF_A_CLASS}. "
                "Correct it, or skip its rows with --na."
            )


def read_sample(path: Path, options: RegressOptions) -> RegressionSample:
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
) -> RegressionSample:
    """Complex numbers in either of x and y make both complex."""
    target = checked_numbers(y, f"y in {name}", 1)
    if len(target) != len(features.values):
        raise InputError(f"{name} has {len(features.values):,} rows in x, and {len(target):,} values in y.")
    classes, new = numeric_classes(target, options.target_task), None
    if x_new is not None:
        rows = checked_numbers(x_new, "The x to predict", 2)
        truth = None if y_new is None else checked_numbers(y_new, f"y_test in {name}", 1)
        if rows.shape[1] != len(features.sources) or (truth is not None and len(truth) != len(rows)):
            raise InputError(
                f"The x to predict has the shape {rows.shape}. "
                f"It needs the {len(features.sources):,} columns of x, and as many rows as any y_test."
            )
        new = NewRows("the new rows", rows, None if truth is None else as_classes(truth, classes))
    derived = DerivedFeatures(DerivedRows(np.empty((len(target), 0))))
    return RegressionSample(name, features, derived, as_classes(target, classes), classes=classes, new=new)


def table_sample(
    table: Table, target: Column, new_table: Table | None, options: RegressOptions
) -> RegressionSample:
    """The target may be a column of the table, or a further one."""
    without = [target, *(table.column(name, "--ignore") for name in options.ignore)]
    derived = derived_features(table, without, new_table)
    features = table_features(table, without, derived=derived.columns)
    warnings = list(table.warnings)
    if target.kind == "text" and not target.is_yes_or_no:
        classes = text_classes(table, target, options.target_task)
        if marks := sorted(set(target.distinct) - {"", *classes}):
            warnings.append(f"Beside its classes, {listing(marks)} in '{target.name}' counts as missing.")
    else:
        classes = numeric_classes(table.numbers(target), options.target_task)
        classes = ("no", "yes") if classes and target.is_yes_or_no else classes
    y = target_values(table, target, classes)
    if new_table is None:
        return RegressionSample(
            table.name, features, derived, y, target.name, classes, None, table.notes, warnings
        )
    new = _new_rows(new_table, features, target.name, classes)
    notes = [*table.notes, *(f"{new.name}: {note}" for note in new_table.notes)]
    return RegressionSample(table.name, features, derived, y, target.name, classes, new, notes, warnings)


def feature_groups(features: Features, wanted: tuple[str, ...]) -> Array:
    """Each feature's group, as `--group` names them. The categories of one column are a group anyway."""
    names, groups = [source.column for source in features.sources], np.arange(len(features.sources))
    for number, patterns in enumerate(wanted, len(groups)):
        for pattern in [patterns] if patterns in names else map(str.strip, patterns.split(",")):
            members = [
                n for n, name in enumerate(names) if name == pattern or fnmatch.fnmatchcase(name, pattern)
            ]
            if not members:
                raise InputError(f"--group: no feature is '{pattern}'. {suggestion(pattern, names)}")
            if twice := [names[n] for n in members if len(groups) <= groups[n] < number]:
                raise InputError(f"--group: {listing(twice)} would be in two groups.")
            groups[members] = number
    return np.asarray(groups[features.owners])


def _are_counts(values: Array) -> Array:
    return np.asarray((values >= 0) & (values <= MAX_COUNT) & (values == np.floor(values)))


def _target_column(table: Table, options: RegressOptions) -> Column:
    if options.target is not None:
        return table.column(options.target, "--target")
    usual = [column for column in table.columns if column.name.casefold() in ("y", "target")]
    if len(usual) != 1:
        names = listing((column.name for column in table.columns), 12)
        raise InputError(f"name the column of {table.name} to explain with --target. It has {names}.")
    return usual[0]


def _new_rows(table: Table, features: Features, target: str, classes: tuple[str, ...]) -> NewRows:
    x, absent, warnings = encode_like(features, table)
    by_name = {column.name.casefold(): column for column in table.columns}
    known = by_name.get(target.casefold())
    label = features.label and by_name.get(features.label.name.casefold())
    y = None if known is None else target_values(table, known, classes)
    return NewRows(table.name, x, y, label, absent, warnings)
