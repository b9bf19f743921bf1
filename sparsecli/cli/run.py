"""`sparsecli run`."""

from pathlib import Path
from typing import Annotated

import typer

from sparsecli.cli.exits import clean_exit
from sparsecli.cli.flags import JsonFlag, QuietFlag
from sparsecli.options.base import SolverOptions

EXAMPLES = (
    "sparsecli run nightly.yaml",
    "sparsecli run nightly.yaml --dry-run",
    "sparsecli run nightly.yaml --shard 3/20 --timeout 600 --json",
)


def run(
    recipe: Annotated[Path, typer.Argument(metavar="RECIPE", help="A YAML file of jobs.")],
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help=SolverOptions.model_fields["workers"].description)
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(min=0.001, metavar="SECONDS", help="Fail a task that takes longer.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the tasks and which are up to date; run none.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Redo tasks that are up to date.")] = False,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Run only share I of N, counted from 1.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on a Dask cluster that shares these files.")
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
