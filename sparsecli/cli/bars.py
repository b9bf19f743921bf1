"""Progress bars: one for the run, and one for each running task."""

import contextlib
import time
from collections.abc import Iterator
from typing import Self

from rich import progress

from sparsecli.batch.task import Task
from sparsecli.cli.messages import console
from sparsecli.core.text import printable

_REDRAW_SECONDS = 0.1


class Bars:
    """A context manager. It redraws when told of progress, because a thread would not survive forking."""

    def __init__(self, tasks: list[Task], *, shown: bool) -> None:
        self._tasks = tasks
        self._live = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            speed_estimate_period=3600,
            disable=not shown,
        )
        self._overall = self._live.add_task("all tasks", total=len(tasks), visible=len(tasks) > 1)
        self._bars: dict[int, progress.TaskID] = {}
        self._drawn = 0.0

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._live.disable:
            self._live.stop()

    def report(self, position: int, done: int, total: int) -> None:
        """Show how far a running task is. A total of 0 is not known yet."""
        if self._live.disable:
            return
        if position not in self._bars:
            task = self._tasks[position]
            self._bars[position] = self._live.add_task(
                printable(f"{task.options.command} {task.input_name}"), total=None
            )
        self._live.update(self._bars[position], completed=done, total=total or None)
        self._redraw()

    def finish(self, position: int) -> None:
        """Count a task as ended."""
        if position in self._bars:
            self._live.remove_task(self._bars.pop(position))
        self._live.advance(self._overall)
        self._redraw()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Clear the bars while standard output, which may be the same terminal, is written."""
        self.__exit__()
        yield
        self._live.start()

    def _redraw(self) -> None:
        if time.monotonic() - self._drawn > _REDRAW_SECONDS:
            self._live.refresh()
            self._drawn = time.monotonic()
