"""Tasks on this machine, each in a worker process of its own slot."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import wait

from sparsecli.batch.perform import perform
from sparsecli.batch.task import Outcome, RunSettings, Task, TaskProgress
from sparsecli.batch.worker import CAN_FORK, Worker, WorkerDiedError, stop_workers
from sparsecli.formats.machine import usable_cores, usable_memory

TICK_SECONDS = 0.2
# The rest is left to the system and to the error of each task's guess.
_MEMORY_SHARE = 0.8


@dataclass
class _Slot:
    position: int
    task: Task
    worker: Worker
    cores: int
    core_limit: int
    started: float
    progress: tuple[int, int] = (0, 0)


def core_limit(task: Task, requested: int | None) -> int:
    """How many cores may be busy while this task runs."""
    if chosen := requested or task.options.workers:
        return chosen
    files = task.source.rglob("*") if task.source.is_dir() else [task.source]
    size = sum(file.stat().st_size for file in files if file.is_file())
    fitting = int(_MEMORY_SHARE * usable_memory() / task.options.memory_per_worker(size))
    return max(1, min(usable_cores(), fitting))


class LocalPool:
    """Many tasks get a core each; few tasks share the cores out among their pieces."""

    def __init__(self, settings: RunSettings, progress: TaskProgress, *, fork: bool = CAN_FORK) -> None:
        self._settings = settings
        self._progress = progress
        self._fork = fork
        self._running: list[_Slot] = []
        self._workers: list[Worker] = []

    def try_start(self, position: int, task: Task, ready_count: int) -> bool:
        limit = core_limit(task, self._settings.workers)
        free = min([limit, *(slot.core_limit for slot in self._running)])
        free -= sum(slot.cores for slot in self._running)
        if free < 1:
            return False
        cores = math.ceil(free / ready_count)
        worker = self._idle_worker()
        worker.submit(perform, task, cores, self._settings)
        self._running.append(_Slot(position, task, worker, cores, limit, time.monotonic()))
        return True

    def wait(self) -> Iterator[tuple[int, Outcome]]:
        readable = wait([slot.worker.connection for slot in self._running], TICK_SECONDS)
        for slot in list(self._running):
            if outcome := self._outcome(slot, has_message=slot.worker.connection in readable):
                self._running.remove(slot)
                yield slot.position, outcome
            else:
                self._progress(slot.position, *slot.progress)

    def close(self) -> None:
        stop_workers(self._workers)

    def _idle_worker(self) -> Worker:
        busy = [slot.worker for slot in self._running]
        for worker in self._workers:
            if worker not in busy and not worker.has_ended():
                return worker
        self._workers.append(Worker(fork=self._fork))
        return self._workers[-1]

    def _outcome(self, slot: _Slot, *, has_message: bool) -> Outcome | None:
        seconds, timeout = time.monotonic() - slot.started, self._settings.timeout
        try:
            if has_message:
                content = slot.worker.receive()
                if isinstance(content, Outcome):
                    return content
                slot.progress = content
            if timeout is None or seconds < timeout:
                return None
            reason = f"it was stopped at the --timeout of {timeout:g} s."
        except WorkerDiedError as death:
            reason = str(death)
        stop_workers([slot.worker])
        self._workers.remove(slot.worker)
        return Outcome.failure(slot.task, reason, seconds=seconds)
