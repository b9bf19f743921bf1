"""The ordered `map` that spreads one task's pieces over local workers."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import wait
from typing import Any, Self, TypeVar

from sparsecli.batch.worker import Worker, stop_workers

Piece = TypeVar("Piece")
Answer = TypeVar("Answer")

# Answers that may wait behind a slow piece, per worker. More keeps the cores busier and costs memory.
ANSWERS_AHEAD = 3


class PieceMap:
    """A context manager that gives the map. Workers start when first needed, and end with the context."""

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._started: list[Worker] = []
        self._idle: list[Worker] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        stop_workers(self._started)

    def __call__(self, function: Callable[[Piece], Answer], pieces: Iterable[Piece], /) -> Iterator[Answer]:
        if not self._may_spread():
            return map(function, pieces)
        remaining = iter(pieces)
        first_two = list(itertools.islice(remaining, 2))
        if len(first_two) < 2:
            return map(function, first_two)
        return self._in_workers(function, itertools.chain(_drained(first_two), remaining))

    def _may_spread(self) -> bool:
        return self._cores > 1

    def _in_workers(self, function: Callable[[Piece], Answer], pieces: Iterator[Piece]) -> Iterator[Answer]:
        busy: dict[Any, tuple[Worker, int]] = {}
        answers: dict[int, Answer] = {}
        upcoming: list[Piece] = []
        submitted = yielded = 0
        while True:
            room = min(self._cores - len(busy), ANSWERS_AHEAD * self._cores - (submitted - yielded))
            for piece in itertools.islice(itertools.chain(_drained(upcoming), pieces), room):
                if not self._idle:
                    self._started.append(Worker())
                    self._idle.append(self._started[-1])
                worker = self._idle.pop()
                worker.submit(function, piece)
                busy[worker.connection] = worker, submitted
                submitted += 1
            if yielded in answers:
                yield answers.pop(yielded)
                yielded += 1
            elif not busy:
                return
            else:
                upcoming = upcoming or list(itertools.islice(pieces, 1))  # Read while the workers work.
                for connection in wait(list(busy)):
                    worker, position = busy.pop(connection)
                    answers[position] = worker.receive()
                    self._idle.append(worker)


def _drained(pieces: list[Piece]) -> Iterator[Piece]:
    """The list's pieces, each removed as it is taken, so that its memory is freed."""
    while pieces:
        yield pieces.pop(0)
