"""`sparsecli.run`."""

import os
from pathlib import Path
from typing import Any

from sparsecli.batch.execute import RunSettings, execute, preview
from sparsecli.batch.recipe import plan_recipe


def run(
    recipe: str | os.PathLike[str],
    *,
    workers: int | None = None,
    timeout: float | None = None,
    dry_run: bool = False,
    force: bool = False,
    shard: str | None = None,
) -> list[dict[str, Any]]:
    """Run a recipe as `sparsecli run` does, and return what `--json` would print, in the recipe's order.

    A wrong recipe raises `ValueError` before any work. A task that fails raises nothing: see its `status`.
    """
    tasks = plan_recipe(Path(recipe), shard)
    if dry_run:
        return [outcome.record() for outcome in preview(tasks, force=force)]
    settings = RunSettings(workers=workers, resume=True, force=force, timeout=timeout)
    outcomes = dict(execute(tasks, settings, lambda position, done, total: None))
    return [outcomes[position].record() for position in range(len(tasks))]
