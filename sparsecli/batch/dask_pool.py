"""Tasks on a Dask cluster that shares this machine's file system."""

import contextlib
import dataclasses
import logging
import pickle
import queue
import uuid
from collections.abc import Iterator
from typing import Any

from sparsecli.batch.dask_worker import PieceCall, TaskCall, end_run
from sparsecli.batch.local_pool import TICK_SECONDS
from sparsecli.batch.task import Outcome, RunSettings, Task
from sparsecli.core.errors import SparsecliError, import_extra
from sparsecli.core.version import __version__

_CONNECT_SECONDS = 4


def connect(scheduler: str | None) -> Any:
    """A client of the cluster."""
    distributed = import_extra("distributed", extra="cluster", purpose="--scheduler")
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # Failures come back as outcomes.
    try:
        return distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SparsecliError(
            f"no Dask scheduler answers at {scheduler} ({error}). "
            "Start one with 'dask scheduler', and give the address that it prints."
        ) from error


def submit(client: Any, call: TaskCall | PieceCall, key: str) -> Any:
    """The future of a call.

    Dask sends a lambda's code, and leaves bytes unopened. So the scheduler needs no sparsecli, and a worker
    that lacks it fails the call, where it would otherwise shut down.
    """
    return client.submit(lambda call: pickle.loads(call)(), pickle.dumps(call), key=key)


class DaskPool:
    """Submits every task that is ready, and leaves the placing to the scheduler."""

    def __init__(self, settings: RunSettings) -> None:
        self._client = connect(settings.scheduler)
        self._settings = dataclasses.replace(settings, workers=settings.workers or 1)
        self._run = uuid.uuid4().hex
        self._running: dict[Any, tuple[int, Task]] = {}
        self._ended: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def try_start(self, position: int, task: Task, ready_count: int) -> bool:
        key = f"sparsecli-{self._run}-{position}"
        future = submit(self._client, TaskCall(task, self._settings, self._run, __version__), key)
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
                self._client.run(end_run, self._run, on_error="ignore", callback_timeout=1)
            self._client.close(timeout=1)

    def _outcome(self, future: Any, task: Task) -> Outcome:
        if self._client.status != "running":
            return Outcome.failure(task, f"the scheduler at {self._settings.scheduler} went away.")
        try:
            outcome: Outcome = future.result()
        except ImportError as error:
            return Outcome.failure(task, f"install sparsecli {__version__} on every Dask worker ({error}).")
        except Exception as error:
            return Outcome.failure(task, f"the cluster could not run it ({type(error).__name__}: {error}).")
        return outcome
