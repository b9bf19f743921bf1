"""How work reports its progress without printing."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called with the units done so far and their total."""


def no_progress(done: int, total: int) -> None:
    """The callback for callers that do not watch."""
