"""Numbers as people write them. The decimal mark is decided once for a whole column."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

DecimalMark = Literal["point", "comma"]

MISSING = frozenset(
    spelling
    for word in (
        "",
        "na",
        "n/a",
        "n.a.",
        "#n/a",
        "#na",
        "<na>",
        "nan",
        "null",
        "none",
        "\\n",
        "-",
        "--",
        "–",
        "—",
        "?",
        ".",
        "..",
    )
    for spelling in (word, word.upper(), word.title(), word.replace("nan", "NaN"))
)
"""What marks a missing number or date. In a column of text these are categories."""
NO_ANSWER = frozenset(word for word in MISSING if word.lower() != "none")
"""Beside yes and no, 'none' is a third answer."""

_CURRENCY = (
    r"(?:[A-Z]{0,2}\$|[¢-¥₠-₿%]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|CZK|kr\.?|zł|Kč)"
)
_DECORATED = re.compile(
    rf"(?P<open>\()?\s*(?P<before>[-+−–])?\s*{_CURRENCY}?\s*(?P<inner>[-+−–(])?"
    rf"(?P<digits>[0-9.,](?:[0-9.,'’ \xa0\u202f\u2009]*[0-9.])?(?:[eE][-+]?[0-9]+)?)"
    rf"\s*{_CURRENCY}?\s*(?P<after>[-)])?"
)
_NOT_PLAIN = re.compile(r"[^0-9eE+\-.\n]")
_GROUPING_SPACE = re.compile(r"['’ \xa0\u202f\u2009]")


def _grammar(mark: str, group: str) -> re.Pattern[str]:
    # Groups of three, or the Indian 12,34,567.
    whole = (
        rf"[0-9]+|[1-9][0-9]{{0,2}}(?:(?:[{group}_][0-9]{{3}})+|(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}})"
    )
    return re.compile(rf"-?(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?")


_GRAMMARS: dict[DecimalMark, re.Pattern[str]] = {"point": _grammar(".", ","), "comma": _grammar(",", ".")}
_TO_PLAIN = {"point": str.maketrans("", "", ",_"), "comma": str.maketrans(",", ".", "._")}


def parse_number(text: str, mark: DecimalMark) -> float | None:
    """The value of a cell under one decimal mark; None if it is no number. `12%` is 12, and `(5)` is −5."""
    if not (match := _DECORATED.fullmatch(text)):
        return None
    signs = "".join(match[part] or "" for part in ("open", "before", "inner", "after"))
    if signs not in ("", "+", "-", "−", "–", "()"):
        return None
    digits = ("" if signs in ("", "+") else "-") + _GROUPING_SPACE.sub("_", match["digits"])
    return float(digits.translate(_TO_PLAIN[mark])) if _GRAMMARS[mark].fullmatch(digits) else None


def looks_like_number(text: str) -> bool:
    """Whether a cell is a number under either mark."""
    return any(parse_number(text, mark) is not None for mark in _GRAMMARS)


def settled_mark(cells: Sequence[str]) -> DecimalMark | None:
    """The mark of the first cell that can be read in only one way."""
    for cell in cells:
        if "," in cell or "." in cell:
            marks = [mark for mark in _GRAMMARS if parse_number(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return None


def parse_numbers(cells: Sequence[str], mark: DecimalMark) -> NDArray[np.float64]:
    """A column's values: NaN where a cell is missing, and infinity where it is no finite number."""
    present = [cell not in MISSING for cell in cells]
    filled = cells if all(present) else [cell for cell in cells if cell not in MISSING]
    values = np.full(len(cells), np.nan)
    try:
        if mark == "point" and not _NOT_PLAIN.search("\n".join(filled)):
            values[present] = list(map(float, filled))
            return values
    except ValueError:
        pass  # The slower way below finds which cell it was.
    parsed = {cell: parse_number(cell, mark) for cell in set(filled)}
    values[present] = [np.inf if parsed[cell] is None else parsed[cell] for cell in filled]
    return values
