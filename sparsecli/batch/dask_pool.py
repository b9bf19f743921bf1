"""Tasks on a Dask cluster that shares this machine's file system.

Each Dask thread hands its tasks to a worker process of its own, so that a crash, a timeout and the number of
BLAS threads behave as they do locally.
"""

import contextlib
import dataclasses
import logging
import queue
import threading
import uuid
from collections.abc import Iterator
from typing import Any

from sparsecli.batch.local_pool import TICK_SECONDS, LocalPool
from sparsecli.batch.task import Outcome, RunSettings, Task
from sparsecli.core.errors import SparsecliError, import_extra
from sparsecli.core.version import __version__

_CONNECT_SECONDS = 4

# On a Dask worker: by run, the pools that no thread is using. A run that has ended has None.
_idle_pools: dict[str, list[LocalPool] | None] = {}
_lock = threading.Lock()


class DaskPool:
    """Submits every task that is ready, and leaves the placing to the scheduler."""

    def __init__(self, settings: RunSettings) -> None:
        distributed = import_extra("distributed", extra="cluster", purpose="--scheduler")
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # Failures come back as outcomes.
        try:
            self._client = distributed.Client(
                settings.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise SparsecliError(
                f"no Dask scheduler answers at {settings.scheduler} ({error}). "
                "Start one with 'dask scheduler', and give the address that it prints."
            ) from error
        self._settings = dataclasses.replace(settings, workers=settings.workers or 1)
        self._run = uuid.uuid4().hex
        self._running: dict[Any, tuple[int, Task]] = {}
        self._ended: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def try_start(self, position: int, task: Task, ready_count: int) -> bool:
        key = f"sparsecli-{self._run}-{position}"
        future = self._client.submit(_Call(task, self._settings, self._run, __version__), key=key)
        self._running[future] = position, task
        future.add_done_callback(self._ended.put)
        return True

    def wait(self) -> Iterator[tuple[int, Outcome]]:
        try:
            futures = [self._ended.get(timeout=TICK_SECONDS)]
        except queue.Empty:
            futures = [] if self._client.status == "running" else list(self._running)
        for future in futures:
            if future in self._running:
                position, task = self._running.pop(future)
                yield position, self._outcome(future, task)

    def close(self) -> None:
        # A cluster that has gone away leaves nothing to tidy.
        with contextlib.suppress(Exception):
            if self._client.status == "running":
                self._client.cancel(list(self._running))
                self._client.run(_end_run, self._run, on_error="ignore", callback_timeout=1)
            self._client.close(timeout=1)

    def _outcome(self, future: Any, task: Task) -> Outcome:
        if self._client.status != "running":
            return Outcome.failure(task, f"the scheduler at {self._settings.scheduler} went away.")
        try:
            outcome: Outcome = future.result()
        except Exception as error:
            return Outcome.failure(task, f"the cluster could not run it ({type(error).__name__}: {error}).")
        return outcome


@dataclasses.dataclass(frozen=True)
class _Call:
    """One task as Dask sees it: a callable, whose arguments it then has no reason to look into."""

    task: Task
    settings: RunSettings
    run: str
    version: str

    def __call__(self) -> Outcome:
        if self.version != __version__:
            return Outcome.failure(self.task, f"the cluster has sparsecli {__version__}, not {self.version}.")
        with _lock:
            idle = _idle_pools.setdefault(self.run, [])
            # A Dask worker has many threads, so it must not fork.
            pool = idle.pop() if idle else LocalPool(self.settings, lambda *progress: None, fork=False)
        outcome = None
        pool.try_start(0, self.task, 1)
        while outcome is None and _idle_pools[self.run] is not None:
            outcome = dict(pool.wait()).get(0)
        with _lock:
            if (idle := _idle_pools[self.run]) is not None:
                idle.append(pool)
            else:
                pool.close()
        return outcome or Outcome.failure(self.task, "the run was stopped.")


def _end_run(run: str) -> None:
    with _lock:
        pools, _idle_pools[run] = _idle_pools.get(run) or [], None
    for pool in pools:
        pool.close()
