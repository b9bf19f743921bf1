"""What a job is given. A job's module has `run(source, options, context) -> Report` and `EXPORTERS`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import ArrayLike, NDArray

from sparsecli.core.progress import OrderedMap, Progress
from sparsecli.core.result import Result
from sparsecli.formats.results.files import ResultWriter

Exporter = Callable[[Result, Path], list[str] | None]
"""Writes a result to a path whose own extension means nothing, and returns any warnings."""


class Writer(Protocol):
    """Where the datasets go: a result file, or memory."""

    def put(self, name: str, values: ArrayLike, axes: tuple[str, ...]) -> None:
        """Write a whole dataset."""

    def append(self, name: str, block: ArrayLike, axes: tuple[str, ...]) -> None:
        """Extend a dataset along its first axis."""

    def place(
        self,
        name: str,
        index: tuple[int, ...],
        block: NDArray[Any],
        counts: tuple[int, ...],
        axes: tuple[str, ...],
    ) -> None:
        """Write one block of a dataset, whose first axes have the lengths `counts` and run over blocks."""


@dataclass(frozen=True)
class JobContext:
    """The job's way to the result file, the cores and the progress bar."""

    writer: ResultWriter
    map: OrderedMap
    threads: int
    """The cores behind `map`. A job with a single piece may use them as threads instead."""
    progress: Progress
    checkpoints: Callable[[], Path]
    """Names a folder, not yet made, that outlives a kill and serves the next run of the same task."""
