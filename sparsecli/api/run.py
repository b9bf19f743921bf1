"""`sparsecli.run`."""

import os
import warnings
from pathlib import Path
from typing import Any

from sparsecli.batch.execute import execute, preview
from sparsecli.batch.recipe import plan_recipe
from sparsecli.batch.task import RunSettings
from sparsecli.core.errors import InputError


def run(
    recipe: str | os.PathLike[str],
    *,
    workers: int | None = None,
    timeout: float | None = None,
    dry_run: bool = False,
    force: bool = False,
    shard: str | None = None,
    scheduler: str | None = None,
) -> list[dict[str, Any]]:
    """Run a recipe as `sparsecli run` does, and return what `--json` would print, in the recipe's order.

    A wrong recipe raises `ValueError` before any work. A task that fails raises nothing: see its `status`.
    """
    if (workers is not None and workers < 1) or (timeout is not None and not timeout > 0):
        raise InputError("workers and timeout must be above 0.")
    tasks = plan_recipe(Path(recipe), shard)
    if dry_run:
        return [outcome.record() for outcome in preview(tasks, force=force)]
    settings = RunSettings(workers=workers, resume=True, force=force, timeout=timeout, scheduler=scheduler)
    outcomes = dict(execute(tasks, settings, lambda position, done, total: None))
    ordered = [outcomes[position] for position in range(len(tasks))]
    for outcome in ordered:
        for message in outcome.report.warnings:
            warnings.warn(f"{outcome.input}: {message}", UserWarning, stacklevel=2)
    return [outcome.record() for outcome in ordered]
