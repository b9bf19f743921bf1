"""The unit of work, one input under one set of options, and how it ended."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from sparsecli.core.result import Report
from sparsecli.options.base import SolverOptions

STANDARD_STREAM = Path("-")

PARTNERS = {".cfl": ".hdr", ".hdr": ".cfl"}
"""Formats that keep one array in two files of the same stem."""

TaskProgress = Callable[[int, int, int], None]
"""Called with a running task's position in the plan, its units done and their total."""


@dataclass(frozen=True)
class RunSettings:
    """How to run, whatever the tasks are."""

    workers: int | None = None
    resume: bool = False
    """Keep receipts, and skip what is up to date unless `force` is set."""
    force: bool = False
    timeout: float | None = None
    scheduler: str | None = None
    folder: Path = field(default_factory=Path.cwd)
    """What the tasks' paths are relative to."""


@dataclass(frozen=True)
class Target:
    """A file to write, or standard output."""

    path: Path
    extension: str
    is_plot: bool = False
    named_by_default: bool = False
    may_be_input: bool = False
    """The inputs match this file too, and nothing shows who wrote it. Only the same bytes may replace it."""


@dataclass(frozen=True)
class Task:
    """All that a worker needs."""

    source: Path
    options: SolverOptions
    targets: tuple[Target, ...]
    after: tuple[int, ...] = ()
    """Positions in the plan of the tasks whose outputs this one reads."""
    piped: bool = False
    """Whether `source` is a copy of standard input."""
    warnings: tuple[str, ...] = ()
    """What planning found, to be reported with this task."""

    @property
    def input_name(self) -> str:
        """The input as messages name it."""
        return "standard input" if self.piped else str(self.source)

    @property
    def input_identity(self) -> str:
        """The input as a result's provenance names it."""
        return "-" if self.piped else str(self.source.resolve())

    @property
    def reads(self) -> dict[str, Path]:
        """Every file that the task reads, by the key that names it."""
        named = {"input": self.source} | self.options.data_files()
        return named | {key + tag: part for key, path in named.items() for tag, part in _parts(path).items()}

    @property
    def writes(self) -> list[Path]:
        """Every file that the task writes."""
        return [target.path for target in self.targets if target.path != STANDARD_STREAM]


def is_partitioned_table(path: Path) -> bool:
    """Whether it is a folder that holds one Parquet table, and so counts as one input."""
    return path.suffix.lower() == ".parquet" and path.is_dir()


def _parts(path: Path) -> dict[str, Path]:
    """The other files that belong to this one, by a tag that does not change when they all move."""
    if path.suffix in PARTNERS:
        return {PARTNERS[path.suffix]: path.with_suffix(PARTNERS[path.suffix])}
    if is_partitioned_table(path):
        # Readers of Parquet skip names that start with a dot or an underscore.
        names = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
        return {f":{name}": path / name for name in names if not any(part[0] in "._" for part in name.parts)}
    if path.suffix.lower() == ".onnx":
        from sparsecli.formats.onnx.file import weight_files

        return {f":{name}": path.parent / name for name in weight_files(path)}
    return {}


@dataclass(frozen=True)
class Outcome:
    """How a task ended. `partial` means that it was written, but some of its series failed."""

    command: str
    input: str
    status: Literal["done", "partial", "up_to_date", "failed", "pending"]
    outputs: list[str] = field(default_factory=list)
    report: Report = field(default_factory=Report)
    seconds: float = 0.0
    error: str | None = None
    wrong_input: bool = False
    standard_output: str = ""

    @classmethod
    def failure(cls, task: Task, error: str, *, seconds: float = 0.0, wrong_input: bool = False) -> "Outcome":
        """The outcome of a task that wrote nothing."""
        return cls(
            task.options.command,
            task.input_name,
            "failed",
            seconds=seconds,
            error=error,
            wrong_input=wrong_input,
        )

    def record(self) -> dict[str, Any]:
        """The form that `--json` and `sparsecli.run` give."""
        return {
            "command": self.command,
            "input": self.input,
            "status": self.status,
            "outputs": self.outputs,
            "metrics": self.report.metrics,
            "warnings": self.report.warnings,
            "seconds": round(self.seconds, 3),
            "error": self.error,
        }
