"""Everything that is printed: messages on standard error, data on standard output."""

import json
import math
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from sparsecli.core.result import Report


class _ForgivingConsole(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit; the work matters more than a reader who left."""
        self.quiet = True
        _discard_further_output(self.file.fileno())


def make_console(*, stderr: bool) -> Console:
    """A console on which users' text stays text, and long paths are not cut into lines."""
    return _ForgivingConsole(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


console = make_console(stderr=True)


def print_error(message: str) -> None:
    """Report something that stopped work."""
    console.print(Text.assemble(("error: ", "bold red"), _printable(message)))


def print_warning(message: str) -> None:
    """Report something that the user should know about work that went on."""
    console.print(Text.assemble(("warning: ", "bold yellow"), _printable(message)))


def print_report(report: Report, written: Sequence[str] = (), *, to: Console = console) -> None:
    """The summary of a job: what was read, assumed, learned and written, and the first rows."""
    parts = {"read": report.read, "assumed": report.assumed, "learned": report.learned, "wrote": written}
    for label, lines in parts.items():
        for number, line in enumerate(lines):
            to.print(Text.assemble((f"  {'' if number else label:<9}", "cyan"), _printable(line)))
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
        table.add_row(*(cell if isinstance(cell, Text) else Text(_printable(cell)) for cell in row))
    # Off a terminal nothing limits the width, and folded cells would be hard to search.
    width = None if to.is_terminal else 1000
    options = to.options.update(width=width) if width else to.options
    for line in to.render_lines(Padding(table, (0, 0, 0, 2), expand=False), options, pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        to.print(text)


def write_data(text: str) -> None:
    """Write to standard output. A closed pipe is not an error."""
    try:
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        _discard_further_output(sys.stdout.fileno())


def json_line(record: dict[str, Any]) -> str:
    """One line of JSON, with null for a number that JSON cannot hold."""

    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: finite(item) for key, item in value.items()}
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(finite(record)) + "\n"


def _discard_further_output(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _printable(text: str) -> str:
    """Control characters from a user's file must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)
