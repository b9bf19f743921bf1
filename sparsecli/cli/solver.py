"""A solver command: a recipe of one job, written as flags."""

import contextlib
import inspect
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from sparsecli.cli.exits import clean_exit
from sparsecli.cli.flags import JsonFlag, QuietFlag, model_flags, switch, valued
from sparsecli.options.base import SolverOptions

_RecipeFlag = Annotated[
    Path | None, valued(metavar="FILE", help="Take options from a recipe; flags win.", panel="Running")
]
_ResumeFlag = Annotated[
    bool, switch("--resume", help="Skip inputs whose outputs are up to date.", panel="Running")
]


def solver_command(model: type[SolverOptions]) -> Callable[..., None]:
    """The function that Typer turns into the model's command."""

    def command(
        *,
        inputs: list[str] | None = None,
        as_json: JsonFlag = False,
        quiet: QuietFlag = False,
        recipe: _RecipeFlag = None,
        resume: _ResumeFlag = False,
        **flags: Any,
    ) -> None:
        from sparsecli.batch.job import Job
        from sparsecli.batch.plan import plan
        from sparsecli.batch.task import RunSettings
        from sparsecli.cli.watch import run_tasks

        given = {key: value for key, value in flags.items() if value not in (None, False, [])}
        with clean_exit(), _standard_input(wanted="-" in (inputs or ())) as piped:
            jobs = [Job(model)]
            if recipe is not None:
                from sparsecli.batch.recipe import read_recipe

                jobs = read_recipe(recipe).jobs_for(model)
            tasks = plan([job.overridden(inputs or [], given) for job in jobs], piped)
            raise typer.Exit(run_tasks(tasks, RunSettings(resume=resume), as_json=as_json, quiet=quiet))

    inputs, *shared, _ = inspect.signature(command).parameters.values()
    argument = typer.Argument(metavar=model.input_name, help=model.input_help, show_default=False)
    inputs = inputs.replace(annotation=Annotated[list[str] | None, argument])
    parameters = [inputs, *model_flags(model), *shared]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


@contextlib.contextmanager
def _standard_input(*, wanted: bool) -> Iterator[Path | None]:
    """Standard input as a file, which a worker can hash and read like any other."""
    if not wanted:
        yield None
        return
    with tempfile.NamedTemporaryFile(prefix="sparsecli-") as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        copy.flush()
        yield Path(copy.name)
