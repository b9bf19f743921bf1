"""A job as a recipe or a command line states it, before it is expanded into tasks."""

import dataclasses
import itertools
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sparsecli.batch.links import real_path
from sparsecli.core.errors import InputError
from sparsecli.options.base import OptionError, SolverOptions

MAX_TASKS = 100_000


@dataclass(frozen=True)
class RecipeSetting:
    """A value, with where it was written."""

    value: Any
    place: str
    """How a message names it: a flag, or a recipe's file, line and key."""
    folder: Path = Path()
    """What a path in it is relative to."""

    def error(self, problem: str) -> InputError:
        """An error that points at this setting."""
        return InputError(f"{self.place}: {problem}" if self.place else problem)

    def path(self, text: str | Path) -> Path:
        """Where a path written in this setting leads."""
        if "\0" in str(text):
            raise self.error("a path cannot hold a NUL character.")
        path = self.folder / (Path(text).expanduser() if str(text).startswith("~/") else text)
        # Messages read better without 'recipes/../', unless a link makes that another place.
        short = Path(os.path.normpath(path))
        try:
            return short if real_path(path) == Path(os.path.realpath(short)) else path
        except InputError as error:
            raise self.error(str(error)) from None


@dataclass(frozen=True)
class Job:
    """One command with its inputs and options."""

    model: type[SolverOptions]
    place: str = ""
    inputs: RecipeSetting | None = None
    settings: dict[str, RecipeSetting] = field(default_factory=dict)
    sweep: dict[str, RecipeSetting] = field(default_factory=dict)

    def overridden(self, inputs: list[str], flags: dict[str, Any]) -> "Job":
        """This job, with what the command line gives in place of what the recipe gave."""
        given = {key: RecipeSetting(value, "--" + key.replace("_", "-")) for key, value in flags.items()}
        return dataclasses.replace(
            self,
            inputs=RecipeSetting(inputs, "") if inputs else self.inputs,
            settings=self.settings | given,
            sweep={key: values for key, values in self.sweep.items() if key not in given},
        )

    def setting(self, key: str) -> RecipeSetting:
        """Where an option was set; the job itself if it was not."""
        return self.sweep.get(key) or self.settings.get(key) or RecipeSetting(None, self.place)

    def sweep_size(self) -> int:
        """How many tasks each input gives."""
        return math.prod(len(values.value) for values in self.sweep.values())

    def variants(self) -> Iterator[SolverOptions]:
        """The checked options for each combination of the sweep."""
        fixed = {key: setting.value for key, setting in self.settings.items()}
        for combination in itertools.product(*(values.value for values in self.sweep.values())):
            try:
                yield self.model.from_values(fixed | dict(zip(self.sweep, combination, strict=True)))
            except OptionError as error:
                raise self.setting(error.key).error(error.problem) from None
