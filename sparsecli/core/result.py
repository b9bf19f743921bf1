"""What a job leaves behind: named arrays, and a report on how they came about."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

Scalar = bool | int | float | str
Datasets = dict[str, tuple[Any, tuple[str, ...]]]
"""Arrays by name, each with the names of its axes."""


@dataclass(frozen=True)
class Report:
    """The closing summary of a job. It is stored in the result, so that `show` can repeat it."""

    read: list[str] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)
    learned: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    preview: list[list[str]] = field(default_factory=list)
    """A few rows of the answer, under a row of headings."""
    metrics: dict[str, Scalar] = field(default_factory=dict)
    failures: int = 0
    """Parts of the input, such as series, that have no answer although the rest was written."""

    def __post_init__(self) -> None:
        # NumPy's scalars become Python's, which JSON takes.
        plain = {
            key: value.item() if hasattr(value, "item") else value for key, value in self.metrics.items()
        }
        object.__setattr__(self, "metrics", plain)


@dataclass(frozen=True, eq=False, repr=False)
class Result(Mapping[str, Any]):
    """A result's datasets by name, such as `result["forecast"]` or `result["history/value"]`.

    Text comes as `str` arrays. Inside `open_result` numbers stay on disk until they are sliced.
    """

    command: str
    datasets: Mapping[str, Any]
    axes: Mapping[str, tuple[str, ...]]
    report: Report
    provenance: Mapping[str, Any]

    @classmethod
    def of(cls, command: str, datasets: Datasets, report: Report, provenance: Mapping[str, Any]) -> "Result":
        """A result that never was in a file."""
        arrays = {name: values for name, (values, _) in datasets.items()}
        return cls(command, arrays, {name: axes for name, (_, axes) in datasets.items()}, report, provenance)

    @property
    def metrics(self) -> dict[str, Scalar]:
        """The scalars that describe the run."""
        return self.report.metrics

    @property
    def warnings(self) -> list[str]:
        """What the command warned of."""
        return self.report.warnings

    def __getitem__(self, name: str) -> Any:
        return self.datasets[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.datasets)

    def __len__(self) -> int:
        return len(self.datasets)

    def __repr__(self) -> str:
        return f"<{self.command} result: {', '.join(self)}>"
