"""Kinds of value that several commands take."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

PriorName = Literal["normal-jeffreys", "student-t", "laplace", "generalised-hyperbolic", "horseshoe"]


def _percentages(levels: tuple[float, ...]) -> tuple[float, ...]:
    for level in levels:
        if not 1 < level < 100:
            raise ValueError(f"must be a percentage above 1 and below 100, such as 95, not {level:g}.")
    return tuple(sorted(set(levels)))


Levels = Annotated[tuple[float, ...], AfterValidator(_percentages)]


def _split(values: Any) -> Any:
    if not isinstance(values, list | tuple):
        return values
    return [part for value in values for part in (value.split(",") if isinstance(value, str) else [value])]


COMMAS_SEPARATE = BeforeValidator(_split)
"""Lets a flag that repeats take all its numbers at once, as in 4,5,6."""
