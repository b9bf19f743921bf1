"""A table's columns as features: numbers as they are, and each category of a text column as 0 or 1."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from sparsecli.core.errors import InputError, listing
from sparsecli.formats.numbers import MISSING
from sparsecli.formats.table import Column, Table, read_table
from sparsecli.linear.operators import Array
from sparsecli.options.table import TableOptions

MOST_CATEGORIES = 50
FEW_VALUES = 5
_WITH_UNIT = re.compile(r"[-+]?[0-9.,]*[0-9]\s?((?:[^\W\d]|°)[\w/°]{0,7})")
_IDENTIFIER = re.compile(r"(.*[\W_])?(id|index|row|no|nr|number)|unnamed: \d+", re.IGNORECASE)
_CAMEL_CASE_IDENTIFIER = re.compile(r".*[a-z]I[Dd]")
_ANSWERS = {"yes", "no", "true", "false"}


@dataclass(frozen=True)
class Source:
    """A column that gives one feature, or one for each of `indicated` among its `categories`."""

    column: str
    categories: tuple[str, ...] = ()
    occurrence: int = 0
    """How many earlier columns have the same name."""
    unit: str = ""
    """What follows each of its numbers, as in 1.4 km."""

    @property
    def indicated(self) -> tuple[str, ...]:
        """Of two categories, the second says it all."""
        return self.categories[1:] if len(self.categories) == 2 else self.categories

    @property
    def names(self) -> list[str]:
        """Of its features."""
        label = self.column + f" ({self.occurrence + 1})" * (self.occurrence > 0)
        return [f"{label}={category}" for category in self.indicated] or [label]

    def find(self, table: Table) -> Column | None:
        """Its column in a table, in any letter case."""
        for spelling in (str, str.casefold):
            matches = [column for column in table.columns if spelling(column.name) == spelling(self.column)]
            if len(matches) > self.occurrence:
                return matches[self.occurrence]
        return None

    def encode(self, table: Table, column: Column) -> Array:
        """[row, feature], with NaN for a blank or for a category that it does not know."""
        if not self.categories:
            if self.unit:
                column = Column(column.name, [cell.removesuffix(self.unit).rstrip() for cell in column.cells])
            return table.numbers(column)[:, None]
        cells = np.array(column.cells)[:, None]
        return np.where(np.isin(cells, self.categories), cells == self.indicated, np.nan)


@dataclass(frozen=True, eq=False)
class Features:
    """`values` [row, feature] come from `sources`. `label` is a column that names the rows."""

    sources: list[Source]
    values: Array
    label: Column | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def names(self) -> list[str]:
        """Of all features."""
        return [name for source in self.sources for name in source.names]

    @cached_property
    def owners(self) -> Array:
        """For each feature, the number of its source."""
        return np.repeat(
            np.arange(len(self.sources)), [len(source.indicated) or 1 for source in self.sources]
        )


def table_of(path: Path, options: TableOptions, *, is_input: bool = True) -> Table:
    """Read a table as the options say. `--sheet` is for the input alone."""
    sheet = options.sheet if is_input else None
    return read_table(path, encoding=options.encoding, decimal=options.decimal, sheet=sheet)


def table_features(
    table: Table, without: list[Column], *, most_categories: int = MOST_CATEGORIES
) -> Features:
    """Identifiers, dates and free text are left out."""
    sources, blocks, warnings = [], [], []
    left_out: dict[str, list[Column]] = {}
    seen: dict[str, int] = {}
    for column in table.columns:
        occurrence = seen[column.name] = seen.get(column.name, -1) + 1
        if column in without:
            continue
        units = _units(column)
        if len(units) == 1:
            source = Source(column.name, (), occurrence, units[0])
        else:
            source = Source(column.name, _categories(column), occurrence)
        if len(units) > 1:
            warnings.append(
                f"'{column.name}' mixes the units {listing(units)}, so it counts as text. Use one unit."
            )
        if reason := _reason_to_leave_out(column, source, most_categories):
            left_out.setdefault(reason, []).append(column)
            continue
        sources.append(source)
        blocks.append(source.encode(table, column))
        warnings += spelling_twins(column) if source.categories else []
    if not sources:
        raise InputError(f"{table.path} has no column of numbers or categories to learn from.")
    notes = [
        f"left out as {reason}: {listing(c.name for c in columns)}" for reason, columns in left_out.items()
    ]
    if texts := [f"{source.column} ({len(source.categories)})" for source in sources if source.categories]:
        notes.append(f"categories, each as 0 or 1: {listing(texts)}")
    if measured := [f"{source.column} ({source.unit})" for source in sources if source.unit]:
        notes.append(f"numbers with a unit: {listing(measured)}")
    label = next(iter(left_out.get("identifiers") or left_out.get("dates") or []), None)
    return Features(sources, np.hstack(blocks), label, notes, warnings)


def spelling_twins(column: Column) -> list[str]:
    """A warning if two categories look like spellings of one."""
    seen: dict[str, str] = {}
    for category in sorted(column.distinct):
        plain = unicodedata.normalize("NFKC", category).casefold().rstrip(".")
        if (first := seen.setdefault(plain, category)) != category:
            return [f"'{first}' and '{category}' in '{column.name}' count as different. Are they the same?"]
    return []


def is_yes_or_no(column: Column) -> bool:
    """Whether `Table.numbers` reads its words as 1 and 0."""
    return column.kind == "text" and {cell.lower() for cell in set(column.distinct) - MISSING} <= _ANSWERS


def _units(column: Column) -> list[str]:
    """The units of a column in which every cell is a number with one. A few such values are labels."""
    values = set(column.distinct) - MISSING if column.kind == "text" else set()
    matches = list(filter(None, map(_WITH_UNIT.fullmatch, values)))
    return sorted({match[1] for match in matches}) if len(matches) == len(values) > FEW_VALUES else []


def _categories(column: Column) -> tuple[str, ...]:
    if column.kind != "text" or is_yes_or_no(column):
        return ()
    return tuple(sorted(filter(None, column.distinct)))


def _reason_to_leave_out(column: Column, source: Source, most_categories: int) -> str | None:
    if column.kind in ("blank", "date"):
        return "blank" if column.kind == "blank" else "dates"
    if source.categories:
        if len(source.categories) > max(len(column.cells) // 2, 2):
            return "identifiers"
        return f"text of over {most_categories} values" if len(source.categories) > most_categories else None
    if (
        not column.named
        or _IDENTIFIER.fullmatch(column.name)
        or _CAMEL_CASE_IDENTIFIER.fullmatch(column.name)
    ):
        filled = [cell for cell in column.cells if cell not in MISSING]
        if len(set(filled)) == len(filled) and all(cell.removesuffix(".0").isdecimal() for cell in filled):
            return "identifiers"
    return None
