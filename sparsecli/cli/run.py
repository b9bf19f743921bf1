"""`sparsecli run`."""

from pathlib import Path
from typing import Annotated

import typer

from sparsecli.cli.exits import clean_exit
from sparsecli.cli.flags import JsonFlag, QuietFlag, switch, valued
from sparsecli.options.base import SolverOptions

EXAMPLES = (
    "sparsecli run nightly.yaml",
    "sparsecli run nightly.yaml --dry-run",
    "sparsecli run nightly.yaml --shard 3/20 --timeout 600 --json",
)
_WORKERS_HELP = str(SolverOptions.model_fields["workers"].description)


def run(
    recipe: Annotated[Path, typer.Argument(metavar="RECIPE", help="A YAML file of jobs.")],
    dry_run: Annotated[
        bool, switch("--dry-run", help="List the tasks and which are up to date; run none.", panel="Tasks")
    ] = False,
    force: Annotated[bool, switch("--force", help="Redo tasks that are up to date.", panel="Tasks")] = False,
    shard: Annotated[
        str | None, valued(metavar="I/N", help="Run only share I of N, counted from 1.", panel="Tasks")
    ] = None,
    workers: Annotated[int | None, valued(metavar="N", help=_WORKERS_HELP, panel="Running", min=1)] = None,
    timeout: Annotated[
        float | None,
        valued(metavar="SECONDS", help="Fail a task that takes longer.", panel="Running", min=0.001),
    ] = None,
    scheduler: Annotated[
        str | None,
        valued(metavar="ADDRESS", help="Run on a Dask cluster that shares these files.", panel="Running"),
    ] = None,
    as_json: JsonFlag = False,
    quiet: QuietFlag = False,
) -> None:
    """Check a whole recipe, then run the tasks that are not up to date."""
    from sparsecli.batch.recipe import plan_recipe
    from sparsecli.batch.task import RunSettings
    from sparsecli.cli.watch import list_tasks, run_tasks

    with clean_exit():
        tasks = plan_recipe(recipe, shard)
        if dry_run:
            list_tasks(tasks, force=force, as_json=as_json)
            return
        settings = RunSettings(
            workers=workers, resume=True, force=force, timeout=timeout, scheduler=scheduler
        )
        raise typer.Exit(run_tasks(tasks, settings, as_json=as_json, quiet=quiet))
