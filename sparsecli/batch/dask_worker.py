"""What runs on a Dask worker.

Each Dask thread hands its tasks and pieces to a worker process of its own, so that a crash, a timeout and the
number of BLAS threads behave as they do locally. A client that is killed cannot stop those processes, so each
ends when its task is cancelled, or when it has had no task for a moment.
"""

import dataclasses
import os
import pickle
import threading
from pathlib import Path
from typing import TypeVar

from sparsecli.batch.local_pool import TICK_SECONDS, LocalPool
from sparsecli.batch.task import Outcome, RunSettings, Task
from sparsecli.batch.worker import Worker, stop_workers
from sparsecli.core.version import __version__

# Longer than the scheduler takes to send the next task, which then need not start a process.
_MAX_IDLE_SECONDS = 2.0


class _PieceProcess(Worker):
    def close(self) -> None:
        stop_workers([self])


Runner = TypeVar("Runner", LocalPool, _PieceProcess)

# The processes that no thread is using, each with its run and the timer that will close it.
_idle: dict[LocalPool | _PieceProcess, tuple[str, threading.Timer]] = {}
_lock = threading.Lock()


@dataclasses.dataclass(frozen=True)
class TaskCall:
    """One task of a run, as it travels to a Dask worker."""

    task: Task
    settings: RunSettings
    run: str
    version: str

    def __call__(self) -> Outcome:
        if self.version != __version__:
            return Outcome.failure(self.task, f"the cluster has sparsecli {__version__}, not {self.version}.")
        # A Dask worker has many threads, so it must not fork.
        pool = _take_idle(self.run, LocalPool) or LocalPool(self.settings, lambda *progress: None, fork=False)
        outcome = None
        try:
            pool.try_start(0, self.task, 1)
            while outcome is None and _is_wanted():
                outcome = dict(pool.wait()).get(0)
        finally:
            if outcome is None:
                pool.close()
        if outcome is None:
            return Outcome.failure(self.task, "the run was stopped.")
        _keep_idle(pool, self.run)
        return outcome


@dataclasses.dataclass(frozen=True)
class PieceCall:
    """One piece of a task. The call and its answer stay pickled, so the Dask worker loads no solver."""

    call: bytes
    folder: Path
    run: str
    version: str

    def __call__(self) -> bytes | None:
        """None if this worker cannot give the answer."""
        if self.version != __version__:
            return None
        process, answer = _take_idle(self.run, _PieceProcess) or _PieceProcess(fork=False), None
        try:
            process.submit(_answer, self.call, self.folder)
            while answer is None and _is_wanted():
                if process.connection.poll(TICK_SECONDS):
                    answer = process.receive()
        finally:
            if answer is None:
                process.close()
            else:
                _keep_idle(process, self.run)
        return answer


def _answer(call: bytes, folder: Path) -> bytes:
    os.chdir(folder)
    function, piece = pickle.loads(call)
    return pickle.dumps(function(piece))


def end_run(run: str) -> None:
    """Stop the run's idle processes now."""
    while pool := _take_idle(run, LocalPool) or _take_idle(run, _PieceProcess):
        pool.close()


def _is_wanted() -> bool:
    """Whether this thread's task still counts. The scheduler cancels those of a client that it loses."""
    import distributed

    try:
        worker = distributed.get_worker()
    except ValueError:  # It has closed, as it does when it loses its scheduler.
        return False
    task = worker.state.tasks.get(worker.get_current_task())
    return task is not None and task.state != "cancelled" and worker.status.name not in ("closing", "closed")


def _keep_idle(pool: LocalPool | _PieceProcess, run: str) -> None:
    def close_if_still_idle() -> None:
        with _lock:
            if _idle.get(pool) != (run, timer):
                return
            del _idle[pool]
        pool.close()

    timer = threading.Timer(_MAX_IDLE_SECONDS, close_if_still_idle)
    timer.daemon = True
    with _lock:
        _idle[pool] = run, timer
    timer.start()


def _take_idle(run: str, kind: type[Runner]) -> Runner | None:
    with _lock:
        pool = next((p for p, (owner, _) in _idle.items() if owner == run and isinstance(p, kind)), None)
        if pool is not None:
            _idle.pop(pool)[1].cancel()
        return pool
