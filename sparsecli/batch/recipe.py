"""Recipes: the structure of the YAML file, checked key by key."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from sparsecli.batch.job import Job, RecipeSetting
from sparsecli.batch.plan import plan, shard
from sparsecli.batch.task import Task
from sparsecli.batch.yaml_text import LocatedMapping, read_yaml
from sparsecli.core.errors import InputError, suggestion
from sparsecli.core.result import Result
from sparsecli.options.base import SolverOptions
from sparsecli.options.registry import COMMANDS
from sparsecli.options.schema import RECIPE_VERSION

_ANY_OPTION = sorted({key for model in COMMANDS.values() for key in model.model_fields})
_COMMAND_LINE_ONLY = ("json", "quiet", "resume", "force", "timeout", "shard", "scheduler", "dry_run")


@dataclass(frozen=True)
class Recipe:
    """A recipe's jobs, with its defaults already applied to them."""

    jobs: list[Job]
    defaults: dict[str, RecipeSetting]

    def jobs_for(self, model: type[SolverOptions]) -> list[Job]:
        """The jobs of one command; where there is none, a job of the defaults alone."""
        jobs = [job for job in self.jobs if job.model is model]
        return jobs or [Job(model, settings=_applicable(self.defaults, model))]


def plan_recipe(path: Path, share: str | None = None) -> list[Task]:
    """All the tasks of a recipe, or the share of them that is written as `I/N`."""
    if not (jobs := read_recipe(path).jobs):
        raise InputError(f"{path} has no jobs.")
    tasks = plan(jobs)
    return tasks if share is None else shard(tasks, share)


def read_recipe(path: Path) -> Recipe:
    """Read a recipe and check its keys. Values are checked when the jobs are planned."""
    document = read_yaml(path)
    if not isinstance(document, LocatedMapping):
        problem = "is empty" if document is None else "is not a recipe"
        raise InputError(f"{path} {problem}. A recipe is a YAML mapping with a list under 'jobs:'.")
    top = _settings(document, path, allowed=("version", "defaults", "jobs"))
    if "version" in top and top["version"].value != str(RECIPE_VERSION):
        raise top["version"].error(f"this sparsecli reads recipes of version {RECIPE_VERSION}.")

    defaults = _nested(top.get("defaults"), path, allowed=_ANY_OPTION)
    entries = top.get("jobs", RecipeSetting(None, "")).value or []
    if not isinstance(entries, list) or not all(isinstance(entry, LocatedMapping) for entry in entries):
        raise top["jobs"].error("must be a list, in which each job starts as '- command: forecast'.")
    return Recipe([_job(entry, defaults, path) for entry in entries], defaults)


def recipe_text(result: Result, path: Path) -> str:
    """The recipe that makes the result at `path` again."""
    source = result.provenance["inputs"]["input"]["path"]
    if source == "-":
        raise InputError(f"{path} was made from standard input, which a recipe cannot read.")
    options = {key: value for key, value in result.provenance["options"].items() if value not in (None, [])}
    job = {"command": result.command, "input": source, "output": str(path.resolve()), **options}
    recipe = {"version": RECIPE_VERSION, "jobs": [job]}
    return yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True, width=1000)


def _job(entry: LocatedMapping, defaults: dict[str, RecipeSetting], path: Path) -> Job:
    if "command" not in entry:
        _settings(entry, path, ["command", "input", "sweep", *_ANY_OPTION])
        raise InputError(f"{entry.place}: the job has no 'command'.")
    if (command := str(entry["command"])) not in COMMANDS:
        raise InputError(
            f"{entry.places['command']}: command: '{command}' is unknown. {suggestion(command, COMMANDS)}"
        )
    model = COMMANDS[command]
    settings = _settings(entry, path, allowed=["command", "input", "sweep", *model.model_fields])
    del settings["command"]

    sweep = _nested(settings.pop("sweep", None), path, allowed=model.model_fields)
    for key, values in sweep.items():
        if not isinstance(values.value, list) or not values.value:
            raise values.error("a sweep takes a list of values, such as [1, 2].")
        if key in settings:
            raise values.error("is both set and swept.")

    inputs = settings.pop("input", None)
    if inputs is not None:
        patterns = inputs.value if isinstance(inputs.value, list) else [inputs.value]
        if not patterns or not all(pattern and isinstance(pattern, str) for pattern in patterns):
            raise inputs.error("must be a path, a glob or a list of them.")
        inputs = RecipeSetting(patterns, inputs.place, inputs.folder)
    return Job(model, entry.place, inputs, _applicable(defaults, model) | settings, sweep)


def _applicable(defaults: dict[str, RecipeSetting], model: type[SolverOptions]) -> dict[str, RecipeSetting]:
    return {key: setting for key, setting in defaults.items() if key in model.model_fields}


def _nested(setting: RecipeSetting | None, path: Path, allowed: Iterable[str]) -> dict[str, RecipeSetting]:
    value: Any = setting and setting.value
    if setting is None or value is None:
        return {}
    if not isinstance(value, LocatedMapping):
        raise setting.error("must be a mapping of option names to values.")
    return _settings(value, path, allowed)


def _settings(mapping: LocatedMapping, path: Path, allowed: Iterable[str]) -> dict[str, RecipeSetting]:
    allowed = list(allowed)
    for key in mapping:
        if key in _COMMAND_LINE_ONLY:
            raise InputError(
                f"{mapping.places[key]}: '{key}' is about the whole run. "
                f"Give it on the command line, as --{key.replace('_', '-')}."
            )
        if key not in allowed:
            raise InputError(f"{mapping.places[key]}: unknown key '{key}'. {suggestion(key, allowed)}")
    return {
        key: RecipeSetting(value, f"{mapping.places[key]}: {key}", path.parent)
        for key, value in mapping.items()
    }
