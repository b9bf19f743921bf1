"""A process that runs one call at a time, and whose death harms nothing else."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from multiprocessing.connection import Connection
from types import FrameType
from typing import Any

from sparsecli.core.errors import SparsecliError

# Forking starts a worker in milliseconds, with the libraries already loaded. Only Linux does it safely.
DEFAULT_START = "fork" if sys.platform == "linux" else "spawn"
_GRACE_SECONDS = 0.7
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

_to_parent: Connection | None = None


class WorkerDiedError(SparsecliError):
    """The process ended in the middle of a call."""


class Worker:
    """Submit a call, wait until `connection` is readable, then `receive`."""

    def __init__(self, start: str = DEFAULT_START) -> None:
        context: Any = multiprocessing.get_context(start)
        self.connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,))
        # Signals wait until the child has its own handlers, and the parent knows the child.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            self._process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        theirs.close()

    @property
    def alive(self) -> bool:
        """Whether it can take another call."""
        return bool(self._process.is_alive())

    def submit(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Start a call. If the process is dead, `receive` says so."""
        try:
            self.connection.send((function, arguments))
        except (BrokenPipeError, ConnectionResetError):
            return

    def receive(self) -> Any:
        """The call's next progress report, or its answer. An exception of the call is raised here."""
        try:
            message = self.connection.recv()
        except (EOFError, OSError):
            self._process.join()
            raise WorkerDiedError(_obituary(self._process.exitcode)) from None
        if isinstance(message, Exception):
            raise message
        return message


def stop_workers(workers: Iterable[Worker]) -> None:
    """End workers: politely, so that they tidy up, and then by force."""
    workers = list(workers)
    for worker in workers:
        worker._process.terminate()
    deadline = time.monotonic() + _GRACE_SECONDS
    for worker in workers:
        worker._process.join(max(0.0, deadline - time.monotonic()))
        worker._process.kill()
        worker._process.join()
        worker.connection.close()


def send_progress(done: int, total: int) -> None:
    """The progress callback of a call that runs in a worker."""
    if _to_parent is not None:
        _to_parent.send((done, total))


def _serve(connection: Connection) -> None:
    global _to_parent
    _to_parent = connection
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the parent decides.
    signal.signal(signal.SIGTERM, _unwind)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        _use_one_blas_thread()
        while True:
            function, arguments = connection.recv()
            try:
                connection.send(function(*arguments))
            except Exception as error:
                connection.send(error)
    finally:
        os._exit(1)  # A forked worker must not flush the files and buffers that it inherited.


def _unwind(number: int, frame: FrameType | None) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise SystemExit


def _die_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)


def _use_one_blas_thread() -> None:
    """One thread keeps the bits independent of the worker count, and the cores from being oversubscribed."""
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    if "numpy" in sys.modules:
        from threadpoolctl import threadpool_limits

        threadpool_limits(1)


def _obituary(exit_code: int) -> str:
    if exit_code == -signal.SIGKILL:
        return "its worker process was killed, most likely for lack of memory. Try fewer --workers."
    cause = f"signal {-exit_code}" if exit_code < 0 else f"exit code {exit_code}"
    return f"its worker process ended with {cause}."
