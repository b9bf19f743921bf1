"""Errors whose message is written for the user."""

import difflib
import importlib
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import TypeVar

Item = TypeVar("Item")


class SparsecliError(Exception):
    """The work failed for a reason that the message explains."""


class InputError(SparsecliError, ValueError):
    """A file, an option or a recipe is wrong. The message names the cause and, if any, the remedy."""


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to `name`, or lists them when none is near."""
    by_lower_case = {choice.lower(): choice for choice in valid}
    if nearest := difflib.get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    return f"The choices are {listing(by_lower_case.values(), limit=30)}."


def listing(items: Iterable[Item], limit: int = 6, *, word: Callable[[Item], str] = str) -> str:
    """The first few items, joined for a message. Only those are put into words."""
    every = list(items)
    rest = f" and {len(every) - limit:,} more" if len(every) > limit else ""
    return ", ".join(map(word, every[:limit])) + rest


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """'1 gap', '1,200 gaps'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def import_extra(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the '{extra}' extra. In a clone of sparsecli, run: pip install \".[{extra}]\""
        ) from error
