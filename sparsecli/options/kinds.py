"""Kinds of value that several commands take."""

from typing import Annotated, Literal

from pydantic import AfterValidator

PriorName = Literal["normal-jeffreys", "student-t", "laplace", "generalised-hyperbolic", "horseshoe"]


def _percentages(levels: tuple[float, ...]) -> tuple[float, ...]:
    for level in levels:
        if not 1 < level < 100:
            raise ValueError(f"must be a percentage above 1 and below 100, such as 95, not {level:g}.")
    return tuple(sorted(set(levels)))


Levels = Annotated[tuple[float, ...], AfterValidator(_percentages)]
