"""Columns that explain the value, as rows of numbers: one for numbers, and one for each category."""

import collections
import shlex
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Flags, Floats
from sparsecli.core.errors import InputError, listing
from sparsecli.formats.series.names import is_named_as_regressor
from sparsecli.formats.tables.numbers import MISSING
from sparsecli.formats.tables.table import Column, Table

# Each category is a regressor of every series' fit.
MAX_CATEGORIES = 100
# A wide table of more columns is a panel, where an item may well be called 'price tag' or sell 0 or 1.
_MAX_COLUMNS_WITH_REGRESSORS = 12


@dataclass(frozen=True)
class Regressor:
    """How to get one row of numbers from a column."""

    column: str
    category: str | None = None
    blank: float = np.nan
    """What a blank cell, or a missing row, stands for: unknown, or 0 for 'nothing happened'."""
    categories: frozenset[str] = frozenset()
    """All of the column's, in lower case."""

    @property
    def label(self) -> str:
        """As a message names it."""
        return f"'{self.column}'" if self.category is None else f"'{self.column}' = '{self.category}'"

    def read(self, table: Table, column: Column) -> Floats:
        """Its value in each row of a table."""
        if self.category is None:
            values = table.numbers(column)
        else:
            by_cell = [
                np.nan if cell in MISSING else cell.casefold() == self.category.casefold()
                for cell in column.distinct
            ]
            values = np.array(by_cell, dtype=float)[column.codes]
        return np.where(np.isnan(values), self.blank, values)


def regressors_of(table: Table, column: Column, is_history: Flags, notes: list[str]) -> list[Regressor]:
    """The rows that a column becomes. The history alone tells whether a blank means 'nothing'."""
    if column.kind == "date":
        raise InputError(
            f"--regressor: '{column.name}' holds dates. Give dates with their names in --events."
        )
    if column.kind == "text" and not column.is_yes_or_no:
        return _categories(column, notes)
    history = table.numbers(column)[is_history]
    given = np.flatnonzero(~np.isnan(history))
    if len(given) == len(history) or (history == 0).any():
        return [Regressor(column.name)]
    # A mark such as 1 or yes; or amounts in few rows, such as a discount. A price with gaps is neither.
    is_mark = not len(given) or (history[given] == 1).all()
    if not is_mark and 2 * len(given) > np.ptp(given) + 1:
        return [Regressor(column.name)]
    notes.append(
        f"A blank '{column.name}' means 0, as the column has no zeros. Write them if a blank is unknown."
    )
    return [Regressor(column.name, blank=0)]


def _categories(column: Column, notes: list[str]) -> list[Regressor]:
    """Each category is compared with 'nothing', or else with the commonest."""
    spellings = {
        cell.casefold(): cell for cell in sorted(column.distinct, reverse=True) if cell not in MISSING
    }
    if len(spellings) > MAX_CATEGORIES:
        raise InputError(
            f"--regressor: '{column.name}' has {len(spellings):,} categories, and the limit is "
            f"{MAX_CATEGORIES}. If it holds numbers, correct or mark the text in it, as with "
            f"--na {shlex.quote(max(spellings.values())[:20])}."
        )
    categories = frozenset(spellings)
    if has_nothing := not MISSING.isdisjoint(column.distinct):
        baseline = "a blank or 'none'"
    else:
        counts = collections.Counter(cell.casefold() for cell in column.cells)
        commonest = min(counts, key=lambda name: (-counts[name], name))
        baseline = f"'{spellings.pop(commonest) if len(spellings) > 1 else spellings[commonest]}'"
    names = sorted(spellings.values())
    notes.append(
        f"'{column.name}' holds categories: {listing(f'{name!r}' for name in names)}, against {baseline}."
    )
    return [Regressor(column.name, name, 0 if has_nothing else np.nan, categories) for name in names]


def lookalike_warnings(table: Table, columns: list[Column]) -> list[str]:
    """For value columns that were not named by the user, and look as if they explain the others."""
    if not 1 < len(columns) <= _MAX_COLUMNS_WITH_REGRESSORS:
        return []
    values = [table.numbers(column) for column in columns]
    is_flag = [set(np.unique(one[~np.isnan(one)]).tolist()) == {0, 1} for one in values]
    named = [is_named_as_regressor(column) for column in columns]
    plain = [one for one, flag, name in zip(values, is_flag, named, strict=True) if not (flag or name)]
    if not plain:
        return []
    # Beside items that rarely sell, a column of 0 and 1 is one more of them.
    flags_stand_out = all(2 * np.count_nonzero(one) > len(one) for one in plain)
    suspects = [
        column.name
        for column, flag, name in zip(columns, is_flag, named, strict=True)
        if name or (flag and flags_stand_out)
    ]
    if not suspects:
        return []
    flags = " ".join(f"--regressor {shlex.quote(name)}" for name in suspects)
    return [
        f"{listing(f'{name!r}' for name in suspects)} may explain the other columns, and was forecast "
        f"like them. If so, add {flags}. --value silences this."
    ]
