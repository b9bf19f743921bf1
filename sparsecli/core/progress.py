"""How a long computation reports its progress, and how it is handed to workers."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

Progress = Callable[[int, int], None]
"""Called with the units done so far and their total."""


def no_progress(done: int, total: int) -> None:
    """The callback for callers that do not watch."""


Piece = TypeVar("Piece")


Answer = TypeVar("Answer")


class OrderedMap(Protocol):
    """Like the built-in `map`, but perhaps in other processes: function, pieces and answers must pickle."""

    def __call__(self, function: Callable[[Piece], Answer], pieces: Iterable[Piece], /) -> Iterator[Answer]:
        """Draw pieces only as workers need them, and yield the answers in the pieces' order."""
