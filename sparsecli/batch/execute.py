"""Running a plan: tasks start when what they read is ready, and one task's failure stays its own."""

import collections
import contextlib
from collections.abc import Generator, Iterator
from typing import Protocol

from sparsecli.batch import receipts
from sparsecli.batch.local_pool import LocalPool
from sparsecli.batch.task import Outcome, RunSettings, Task, TaskProgress
from sparsecli.formats.results.staging import remove_abandoned


class Pool(Protocol):
    """Somewhere to run tasks."""

    def try_start(self, position: int, task: Task, ready_count: int) -> bool:
        """Start the task if there is room. `ready_count` tasks, this one included, want to start."""

    def wait(self) -> Iterator[tuple[int, Outcome]]:
        """Wait a moment, and give the tasks that ended in it."""

    def close(self) -> None:
        """Stop whatever still runs."""


def execute(
    tasks: list[Task], settings: RunSettings, progress: TaskProgress
) -> Generator[tuple[int, Outcome], None, None]:
    """Yield each task's position and outcome as it ends. Closing the iterator stops the rest."""
    folders = {path.resolve().parent for task in tasks for path in task.writes}
    with contextlib.ExitStack() as stack:
        for folder in folders:
            remove_abandoned(folder)
            stack.callback(remove_abandoned, folder)
        pool = _pool(settings, progress)
        stack.callback(pool.close)
        yield from _schedule(tasks, pool)


def preview(tasks: list[Task], *, force: bool) -> Iterator[Outcome]:
    """Which tasks are up to date, without running any."""
    current: list[bool] = []
    for task in tasks:
        report = None
        if not force and all(current[earlier] for earlier in task.after):
            report = receipts.earlier_report(task, receipts.Fingerprint(task))
        current.append(report is not None)
        outputs = [str(target.path) for target in task.targets]
        yield Outcome(task.options.command, task.input_name, "up_to_date" if report else "pending", outputs)


def _pool(settings: RunSettings, progress: TaskProgress) -> Pool:
    if settings.scheduler is None:
        return LocalPool(settings, progress)
    from sparsecli.batch.dask_pool import DaskPool

    return DaskPool(settings)


def _schedule(tasks: list[Task], pool: Pool) -> Iterator[tuple[int, Outcome]]:
    waiting_for = [set(task.after) for task in tasks]
    readers = collections.defaultdict(list)
    for position, task in enumerate(tasks):
        for earlier in task.after:
            readers[earlier].append(position)
    ready = collections.deque(position for position, task in enumerate(tasks) if not task.after)
    unfinished = set(range(len(tasks)))
    while unfinished:
        while ready and pool.try_start(ready[0], tasks[ready[0]], len(ready)):
            ready.popleft()
        ended = list(pool.wait())
        for position, outcome in ended:  # The list grows by the readers of a failed task.
            if position not in unfinished:
                continue
            unfinished.remove(position)
            yield position, outcome
            for reader in readers[position]:
                if outcome.status == "failed":
                    reason = f"it reads an output of the task on {outcome.input}, which failed."
                    ended.append(
                        (reader, Outcome.failure(tasks[reader], reason, wrong_input=outcome.wrong_input))
                    )
                else:
                    waiting_for[reader].remove(position)
                    if not waiting_for[reader]:
                        ready.append(reader)
