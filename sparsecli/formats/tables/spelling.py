"""Writing a number the way its column does."""

import collections
import re
from dataclasses import dataclass

from sparsecli.formats.tables.numbers import MISSING
from sparsecli.formats.tables.table import Column, Table

_PARTS = re.compile(r"([^\d.,]*)([\d.,](?:[\d.,'’ \xa0\u202f\u2009]*\d)?)(?:[eE]([-+]?\d+))?(.*)")
_SIGNS = str.maketrans("", "", "+-−–()")
# Beyond this many decimals, a column was written with an exponent.
_MAX_PLAIN_DECIMALS = 20


@dataclass(frozen=True)
class NumberSpelling:
    """The numbers need up to `decimals` digits after the `mark`, and zeros pad them to `min_decimals`."""

    decimals: int
    min_decimals: int
    mark: str
    group: str
    prefix: str
    suffix: str

    @classmethod
    def of(cls, table: Table, column: Column, like: Column) -> "NumberSpelling":
        """With the currency, unit and grouping of most cells of `like`, whose bare numbers `column` holds."""
        mark = "," if table.decimal_mark(column) == "comma" else "."
        parts = [match for cell in like.distinct if cell not in MISSING and (match := _PARTS.fullmatch(cell))]
        fractions = [(part[2].partition(mark)[2], int(part[3] or 0)) for part in parts] or [("", 0)]
        decimals = max(0, *(len(digits.rstrip("0")) - exponent for digits, exponent in fractions))
        padded = max(0, min(len(digits) - exponent for digits, exponent in fractions))
        affixes = collections.Counter(
            (part[1].translate(_SIGNS), part[4].translate(_SIGNS)) for part in parts
        )
        wholes = (part[2].partition(mark)[0] for part in parts)
        groups = collections.Counter(whole[-4].strip("0123456789") for whole in wholes if len(whole) > 3)
        prefix, suffix = max(affixes, key=affixes.__getitem__, default=("", ""))
        group = max(groups, key=groups.__getitem__, default="")
        return cls(decimals, padded, mark, group, prefix, suffix)

    def text(self, number: float) -> str:
        """For a number that has no more decimals than the column."""
        size = abs(float(number))
        if self.decimals > _MAX_PLAIN_DECIMALS or size >= 1e17:
            digits = repr(size)
        else:
            whole, _, fraction = f"{size:,.{self.decimals}f}".partition(".")
            fraction = fraction.rstrip("0").ljust(self.min_decimals, "0")
            digits = f"{whole}.{fraction}" if fraction else whole
        digits = digits.translate({ord(","): self.group, ord("."): self.mark})
        return f"{'-' if number < 0 else ''}{self.prefix}{digits}{self.suffix}"
