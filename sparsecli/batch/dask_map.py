"""The ordered `map` of a task that runs on a Dask cluster: its pieces also go to the idle threads there.

The task keeps working on its own cores. When those have nothing new to do, they take over the oldest piece
that is still away. So a busy cluster, a lost worker or a lost scheduler delays a task, and never stops it.
"""

import contextlib
import itertools
import pickle
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from multiprocessing.connection import wait
from typing import Any

from sparsecli.batch.dask_pool import connect, submit
from sparsecli.batch.dask_worker import PieceCall
from sparsecli.batch.piece_map import ANSWERS_AHEAD, Answer, Piece, PieceMap
from sparsecli.batch.task import RunSettings
from sparsecli.batch.worker import Worker, stop_workers
from sparsecli.core.version import __version__

# How often to look for answers from the cluster, and to ask the scheduler for its idle threads.
_POLL_SECONDS = 0.01
_CENSUS_SECONDS = 1.0


class ClusterMap(PieceMap):
    """Connects when a job first has several pieces."""

    def __init__(self, cores: int, settings: RunSettings) -> None:
        super().__init__(cores)
        self._cluster = _SpareThreads(settings)

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self._cluster.close()

    def _may_spread(self) -> bool:
        return True

    def _in_workers(self, function: Callable[[Piece], Answer], pieces: Iterator[Piece]) -> Iterator[Answer]:
        numbered = enumerate(pieces)
        busy: dict[Any, tuple[Worker, int]] = {}
        away: dict[int, Any] = {}
        unanswered: dict[int, Piece] = {}
        answers: dict[int, Answer] = {}
        yielded = 0
        while True:
            spare = self._cluster.count()
            room = ANSWERS_AHEAD * (self._cores + spare) - len(unanswered) - len(answers)
            wanted = self._cores - len(busy) + max(0, spare - len(away))
            unanswered.update(itertools.islice(numbered, max(0, min(room, wanted))))
            at_home = {position for _, position in busy.values()}
            for position in sorted(unanswered.keys() - at_home, key=lambda one: (one in away, one)):
                if len(busy) < self._cores:
                    worker = self._idle_worker()
                    worker.submit(function, unanswered[position])
                    busy[worker.connection] = worker, position
                elif position not in away and len(away) < spare:
                    with contextlib.suppress(Exception):  # If it cannot be sent, it waits for a core here.
                        away[position] = self._cluster.send(function, unanswered[position])
            if yielded in answers:
                yield answers.pop(yielded)
                yielded += 1
                continue
            if not unanswered and not busy:
                return

            arrived = {}
            for connection in wait(list(busy), _POLL_SECONDS):
                worker, position = busy.pop(connection)
                arrived[position] = worker.receive()
                self._idle.append(worker)
            for position in [position for position, future in away.items() if future.done()]:
                if (answer := self._cluster.receive(away.pop(position))) is not None:
                    arrived[position] = pickle.loads(answer)
            # A piece may have run in both places. Dask cancels a future that is dropped.
            for position in arrived:
                del unanswered[position]
                away.pop(position, None)
            stop_workers(busy.pop(key)[0] for key, (_, position) in list(busy.items()) if position in arrived)
            answers |= arrived

    def _idle_worker(self) -> Worker:
        if not self._idle:
            # The Dask client has threads, so this process must not fork.
            self._started.append(Worker(fork=False))
            return self._started[-1]
        return self._idle.pop()


class _SpareThreads:
    """The cluster's threads that no other task is using. After a failure, it has none."""

    def __init__(self, settings: RunSettings) -> None:
        self._settings, self._run = settings, uuid.uuid4().hex
        self._client: Any = None
        self._count, self._next_census = 0, 0.0
        self._keys = (f"sparsecli-piece-{self._run}-{number}" for number in itertools.count())

    def count(self) -> int:
        if time.monotonic() >= self._next_census:
            self._next_census = time.monotonic() + _CENSUS_SECONDS
            try:
                self._client = self._client or connect(self._settings.scheduler)
                keys = itertools.chain.from_iterable(self._client.processing().values())
                taken = sum(self._run not in str(key) for key in keys)
                self._count = max(0, sum(self._client.nthreads().values()) - taken)
            except Exception:  # Dask has many ways to say that the scheduler is gone.
                self._give_up()
        return self._count

    def send(self, function: Callable[[Piece], Answer], piece: Piece) -> Any:
        call = PieceCall(pickle.dumps((function, piece)), self._settings.folder, self._run, __version__)
        # Dask advises against a large call, which here is the point.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return submit(self._client, call, next(self._keys))

    def receive(self, future: Any) -> bytes | None:
        """The pickled answer. Without one the piece runs again at home, and raises any error there."""
        answer = None
        with contextlib.suppress(Exception):
            answer = future.result(timeout=60)
        if answer is None:
            self._give_up()
        return answer

    def close(self) -> None:
        if self._client is not None:
            with contextlib.suppress(Exception):
                self._client.close(timeout=1)

    def _give_up(self) -> None:
        self._count, self._next_census = 0, float("inf")
