"""The options that every solver command shares, and how a command declares its own."""

import typing
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from sparsecli.core.array_names import split_array_name
from sparsecli.core.errors import InputError, suggestion

DELIVERY_KEYS = frozenset({"output", "plot", "workers"})
"""Options that say where and how fast a result is made, and never change its numbers."""


def flag(default: Any, description: str, *, metavar: str = "", panel: str = "Model", **limits: Any) -> Any:
    """Declare an option. `panel` is its heading in `--help`; `limits` are pydantic's (`ge`, `gt`, ...)."""
    extra: dict[str, Any] = {"metavar": metavar, "panel": panel}
    return Field(default, description=description, json_schema_extra=extra, **limits)


class OptionError(InputError):
    """A wrong option, kept apart from its name so that a flag and a recipe key each get their spelling."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}" if key else problem)
        self.key = key
        self.problem = problem


class SolverOptions(BaseModel):
    """Base of each command's model. The model's docstring is the command's help.

    A field of type `tuple[X, ...]` is a flag that repeats. A `Path` names a file that the job reads: it is
    hashed and never overwritten. In a flag that repeats it may be a glob.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    command: ClassVar[str]
    input_name: ClassVar[str]
    input_help: ClassVar[str]
    reads_folders: ClassVar[bool] = False
    """Whether one input may be a whole folder."""
    exports: ClassVar[tuple[str, ...]] = ()
    """The extensions that `-o` takes beside `.h5`."""
    default_exports: ClassVar[tuple[str, ...]] = ()
    """Those of them that are written beside a result that has the default name."""
    examples: ClassVar[tuple[str, ...]] = ()

    output: tuple[str, ...] = flag(
        (),
        "Where to write; the extension picks the format. May be a folder, or hold {stem}. "
        "Without it: STEM.COMMAND.h5 in the current folder.",
        metavar="FILE",
        panel="Output",
    )
    plot: str | None = flag(None, "Draw the result: .png, .pdf or .svg.", metavar="FILE", panel="Output")
    seed: int = flag(0, "Seed of every random choice.", panel="Running", ge=0, lt=2**63)
    workers: int | None = flag(
        None, "Cores to use. Without it: all that the machine and its memory allow.", panel="Running", ge=1
    )

    @field_validator("*", mode="before")
    @classmethod
    def _one_value_is_a_list_of_one(cls, value: Any, info: ValidationInfo) -> Any:
        single = isinstance(value, str | int | float | Path)
        return [value] if single and cls.repeats(str(info.field_name)) else value

    @classmethod
    def repeats(cls, key: str) -> bool:
        """Whether the option takes several values."""
        return typing.get_origin(cls.model_fields[key].annotation) is tuple

    @classmethod
    def from_values(cls, values: dict[str, Any]) -> Self:
        """Check the values of flags, recipe keys or keywords. None stands for the default."""
        try:
            return cls.model_validate({key: value for key, value in values.items() if value is not None})
        except ValidationError as invalid:
            error = invalid.errors()[0]
            key = str(error["loc"][0]) if error["loc"] else ""
            if error["type"] == "extra_forbidden":
                problem = f"{cls.command} has no such option. {suggestion(key, cls.model_fields)}"
            elif error["type"] == "value_error":
                problem = str(error["ctx"]["error"])
            else:
                problem = f"{error['msg'].replace('Input should', 'must')}, not {error['input']!r:.60}."
            raise OptionError(key, problem) from None

    def file_options(self) -> dict[str, Path | tuple[Path, ...]]:
        """The options that name files for the job to read beside its input."""
        return {
            key: value
            for key, value in vars(self).items()
            if isinstance(value[0] if isinstance(value, tuple) and value else value, Path)
        }

    def data_files(self) -> dict[str, Path]:
        """Those files, by option. The files of a repeated option are numbered, as in 'frame 1'."""
        files: dict[str, Path] = {}
        for key, value in self.file_options().items():
            files |= (
                {key: value} if isinstance(value, Path) else {f"{key} {n}": p for n, p in enumerate(value, 1)}
            )
        return {key: split_array_name(path)[0] for key, path in files.items()}

    def settings(self) -> dict[str, Any]:
        """Every option that can change the numbers, as JSON values."""
        absolute = {
            key: str(value.resolve()) if isinstance(value, Path) else [str(path.resolve()) for path in value]
            for key, value in self.file_options().items()
        }
        return self.model_dump(mode="json", exclude=set(DELIVERY_KEYS)) | absolute

    def memory_per_worker(self, input_bytes: int) -> int:
        """A generous guess, in bytes, from which the default number of workers follows."""
        return 300_000_000 + 4 * input_bytes
