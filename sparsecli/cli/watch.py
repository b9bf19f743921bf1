"""Running tasks in front of the user: progress, each task's summary, and the closing table."""

import collections
import contextlib
from collections.abc import Sequence

from rich.text import Text

from sparsecli.batch.execute import execute, preview
from sparsecli.batch.task import STANDARD_STREAM, Outcome, RunSettings, Task
from sparsecli.cli import messages
from sparsecli.cli.bars import Bars
from sparsecli.cli.exits import exit_code
from sparsecli.cli.messages import console
from sparsecli.core.errors import InputError, counted
from sparsecli.core.text import printable

# Beyond this many tasks each gets one line, and the closing table lists only those with trouble.
_MAX_FULL_SUMMARIES = 20
# In the order of the closing table.
_STATUS_STYLES = {"up_to_date": "dim", "pending": "", "done": "green", "partial": "yellow", "failed": "red"}


def run_tasks(tasks: list[Task], settings: RunSettings, *, as_json: bool, quiet: bool) -> int:
    """Run the tasks, report them as they end, and return the exit code."""
    if as_json and any(target.path == STANDARD_STREAM for task in tasks for target in task.targets):
        raise InputError("--json and -o - cannot share standard output.")
    outcomes: dict[int, Outcome] = {}
    with (
        Bars(tasks, shown=console.is_terminal and not quiet) as bars,
        contextlib.closing(execute(tasks, settings, bars.report)) as ending,
    ):
        for position, outcome in ending:
            outcomes[position] = outcome
            bars.finish(position)
            if as_json or outcome.standard_output:
                with bars.paused():
                    messages.write_data(
                        messages.json_line(outcome.record()) if as_json else outcome.standard_output
                    )
            _print_outcome(outcome, quiet=quiet, in_full=len(tasks) <= _MAX_FULL_SUMMARIES)
    in_order = [outcomes[position] for position in sorted(outcomes)]
    if len(tasks) != 1 and not quiet:
        _print_closing_table(in_order)
    return exit_code(in_order)


def list_tasks(tasks: list[Task], *, force: bool, as_json: bool) -> None:
    """What a run would do."""
    for outcome in preview(tasks, force=force):
        if as_json:
            messages.write_data(messages.json_line(outcome.record()))
        else:
            state = "up to date" if outcome.status == "up_to_date" else "to do"
            line = f"{state:<11} {outcome.command} {outcome.input} -> {', '.join(outcome.outputs)}"
            messages.write_data(printable(line) + "\n")


def _status(outcome: Outcome) -> Text:
    return Text(outcome.status.replace("_", " "), _STATUS_STYLES[outcome.status])


def _print_outcome(outcome: Outcome, *, quiet: bool, in_full: bool) -> None:
    if outcome.error is not None:
        named = outcome.input in outcome.error
        messages.print_error(outcome.error if named else f"{outcome.input}: {outcome.error}")
        return
    skipped = outcome.status == "up_to_date"
    if not quiet and (in_full or not skipped):
        timing = "" if skipped else f" in {outcome.seconds:.1f} s"
        title = printable(f"{outcome.command} {outcome.input}")
        console.print(Text.assemble((title, "bold"), ": ", _status(outcome), timing))
        if in_full and not skipped:
            written = ["standard output" if name == "-" else name for name in outcome.outputs]
            messages.print_report(outcome.report, [", ".join(written)])
    if not skipped or outcome.report.failures:
        for warning in outcome.report.warnings:
            messages.print_warning(warning if in_full and not quiet else f"{outcome.input}: {warning}")


def _print_closing_table(outcomes: Sequence[Outcome]) -> None:
    ordered = sorted(outcomes, key=lambda outcome: list(_STATUS_STYLES).index(outcome.status))
    counts = collections.Counter(outcome.status.replace("_", " ") for outcome in ordered)
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    console.print(Text(f"\n{counted(len(ordered), 'task')}{': ' if tally else ''}{tally}", "bold"))
    if len(ordered) > _MAX_FULL_SUMMARIES:
        ordered = [outcome for outcome in ordered if outcome.status in ("partial", "failed")]
    if ordered:
        rows = (
            (_status(o), o.command, o.input, f"{o.seconds:.1f}", o.error or ", ".join(o.outputs))
            for o in ordered
        )
        messages.print_table(["status", "command", "input", "seconds", "outputs or error"], rows)
