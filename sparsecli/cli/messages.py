"""Everything that is printed: messages on standard error, data on standard output."""

import contextlib
import json
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO, cast

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from sparsecli.core.errors import SparsecliError
from sparsecli.core.result import Report
from sparsecli.core.text import printable


class _StandardStream:
    """Standard output or standard error, with the handling of a failed write."""

    def __init__(self, *, stderr: bool) -> None:
        self._stderr = stderr

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        with self._writing():
            self._stream.write(text)

    def write_bytes(self, content: bytes) -> None:
        with self._writing():
            self._stream.buffer.write(content)

    def flush(self) -> None:
        with self._writing():
            self._stream.flush()

    @property
    def _stream(self) -> TextIO:
        return sys.stderr if self._stderr else sys.stdout

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """The work matters more than its messages, or than a reader who left. Lost data is an error."""
        try:
            yield
        except OSError as error:
            # What is still buffered would fail again when Python exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if not self._stderr and not isinstance(error, BrokenPipeError):
                raise SparsecliError(f"writing to standard output failed: {error.strerror}.") from error


class _TextConsole(Console):
    def render_str(self, text: str, **settings: Any) -> Text:
        """Every plain string that is printed passes here."""
        return super().render_str(printable(text), **settings)


def make_console(*, stderr: bool) -> Console:
    """A console on which users' text stays text, and long paths are not cut into lines."""
    # A stream that was closed before the start is None, which Rich handles itself.
    file = cast(TextIO, _StandardStream(stderr=stderr)) if (sys.stderr if stderr else sys.stdout) else None
    return _TextConsole(file=file, stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


console = make_console(stderr=True)


def print_error(message: str) -> None:
    """Report something that stopped work."""
    console.print(Text.assemble(("error: ", "bold red"), printable(message, keep="\n")))


def print_warning(message: str) -> None:
    """Report something that the user should know about work that went on."""
    console.print(Text.assemble(("warning: ", "bold yellow"), printable(message)))


def print_report(report: Report, written: Sequence[str] = (), *, to: Console = console) -> None:
    """The summary of a job: what was read, assumed, learned and written, and the first rows."""
    parts = {"read": report.read, "assumed": report.assumed, "learned": report.learned, "wrote": written}
    for label, lines in parts.items():
        for number, line in enumerate(lines):
            to.print(Text.assemble((f"  {'' if number else label:<9}", "cyan"), printable(line)))
    if report.preview:
        print_table(report.preview[0], report.preview[1:], to=to)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str | Text]], *, to: Console = console
) -> None:
    """A plain, indented table. Columns of numbers are aligned to the right."""
    rows = list(rows)
    table = Table(box=None, header_style="cyan", pad_edge=False)
    for number, heading in enumerate(headings):
        numeric = all(re.fullmatch(r"[-+\d.,e%]*", str(row[number])) for row in rows)
        table.add_column(heading, justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    # Off a terminal nothing limits the width, and folded cells would be hard to search.
    width = None if to.is_terminal else 1000
    options = to.options.update(width=width) if width else to.options
    for line in to.render_lines(Padding(table, (0, 0, 0, 2), expand=False), options, pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        to.print(text)


def write_data(text: str) -> None:
    """Write to standard output: unchanged for a file or a pipe, and as printable text for a terminal."""
    if not text:
        return
    if sys.stdout is None:
        raise SparsecliError("standard output is closed.")
    stream = _StandardStream(stderr=False)
    shown = printable(text, keep="\n") if stream.isatty() else text
    stream.write_bytes(shown.encode(errors="surrogateescape"))
    stream.flush()


def json_line(record: dict[str, Any]) -> str:
    """One line of JSON, with null for a number that JSON cannot hold."""

    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: finite(item) for key, item in value.items()}
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(finite(record)) + "\n"
