"""`sparsecli show`."""

import contextlib
from pathlib import Path
from typing import Annotated, Any

import typer

from sparsecli.cli.exits import clean_exit
from sparsecli.cli.flags import switch, valued
from sparsecli.core.array_names import split_array_name
from sparsecli.core.errors import InputError, listing
from sparsecli.core.result import Result
from sparsecli.options.registry import COMMANDS

EXAMPLES = (
    "sparsecli show sales.forecast.h5",
    "sparsecli show sales.forecast.h5 -o forecast.csv --plot forecast.png",
    "sparsecli show scan.mrd",
    "sparsecli show sales.forecast.h5 --as-recipe > again.yaml",
)


def show(
    path: Annotated[Path, typer.Argument(metavar="RESULT", help="A result file, or a raw MRI scan.")],
    output: Annotated[
        list[str] | None,
        valued(
            "--output",
            "-o",
            metavar="FILE",
            help="Export; the extension picks the format. Repeats.",
            panel="Output",
        ),
    ] = None,
    plot: Annotated[
        str | None, valued(metavar="FILE", help="Draw the result: .png, .pdf or .svg.", panel="Output")
    ] = None,
    as_json: Annotated[bool, switch("--json", help="Describe the result as JSON.", panel="Output")] = False,
    as_recipe: Annotated[
        bool, switch("--as-recipe", help="Print the recipe that repeats it.", panel="Output")
    ] = False,
    dataset: Annotated[
        str | None, valued(metavar="NAME", help="The dataset or variable that holds k-space.", panel="Scan")
    ] = None,
    axes: Annotated[
        str | None,
        valued(metavar="NAMES", help="The order of its axes, such as coil,readout,phase.", panel="Scan"),
    ] = None,
) -> None:
    """Summarise, plot or export a result file, or tell what reconstruct would see in a raw scan."""
    from sparsecli.batch.recipe import recipe_text
    from sparsecli.cli import messages
    from sparsecli.formats.results.files import editing_warning, open_result

    outputs, (path, picked) = output or [], split_array_name(path)
    with clean_exit():
        if not _is_result(path):
            if outputs or plot or as_recipe:
                raise InputError(f"{path} is not a sparsecli result, so it has no export, plot or recipe.")
            _show_scan(path, picked or dataset, axes, as_json)
            return
    with clean_exit(), open_result(path) as result:
        if as_json + as_recipe + ("-" in outputs) > 1:
            raise InputError("--json, --as-recipe and -o - cannot share standard output.")
        if result.command not in COMMANDS:
            raise InputError(f"{path} is a result of '{result.command}'. Open it with a newer sparsecli.")
        if warning := editing_warning(path):
            messages.print_warning(warning)
        if outputs or plot:
            _export(path, result, outputs, plot)
        if as_json:
            messages.write_data(messages.json_line(_description(result)))
        elif as_recipe:
            messages.write_data(recipe_text(result, path))
        elif not outputs and not plot:
            _print_summary(path, result)


def _is_result(path: Path) -> bool:
    """Whether the file claims to be one. A file that is missing, or is damaged HDF5, is refused here."""
    import h5py

    from sparsecli.formats.arrays.hdf5 import open_hdf5
    from sparsecli.formats.results.files import is_marked_as_result

    if is_marked_as_result(path):
        return True
    if path.is_file() and not h5py.is_hdf5(path):
        return False
    with open_hdf5(path) as file:
        return {"format_version", "command"} <= set(file.attrs)


def _show_scan(path: Path, dataset: str | None, axes: str | None, as_json: bool) -> None:
    from sparsecli.cli import messages
    from sparsecli.formats.scans.survey import survey
    from sparsecli.options.reconstruct import ReconstructOptions

    options = ReconstructOptions.from_values({"dataset": dataset, "axes": axes})
    try:
        report = survey(path, dataset=options.dataset, axes=options.axes)
    except InputError as error:
        raise InputError(f"{path} is not a sparsecli result, nor a scan that can be read. {error}") from error
    if as_json:
        summary = {"read": report.read, "assumed": report.assumed}
        messages.write_data(messages.json_line({**report.metrics, "summary": summary}))
    else:
        console = messages.make_console(stderr=False)
        console.print(f"{path}: a raw scan, for sparsecli reconstruct", style="bold")
        messages.print_report(report, to=console)


def _export(path: Path, result: Result, outputs: list[str], plot: str | None) -> None:
    from sparsecli.batch.perform import publish_all, stage_exports
    from sparsecli.batch.targets import export_targets
    from sparsecli.batch.task import STANDARD_STREAM
    from sparsecli.cli import messages
    from sparsecli.core.result import Report

    targets = export_targets(path, result, outputs, plot)
    with contextlib.ExitStack() as stack:
        drafts, warnings = stage_exports(path, targets, stack)
        messages.write_data(publish_all(drafts))
    messages.print_report(Report(), [str(path) for path in drafts if path != STANDARD_STREAM])
    for warning in warnings:
        messages.print_warning(warning)


def _description(result: Result) -> dict[str, Any]:
    from sparsecli.core.version import FORMAT_VERSION

    report = result.report
    return {
        "command": result.command,
        "format_version": FORMAT_VERSION,
        "datasets": {name: {"shape": data.shape, "axes": result.axes[name]} for name, data in result.items()},
        "metrics": result.metrics,
        "summary": {"read": report.read, "assumed": report.assumed, "learned": report.learned},
        "warnings": report.warnings,
        "provenance": dict(result.provenance),
    }


def _print_summary(path: Path, result: Result) -> None:
    from sparsecli.cli import messages

    console = messages.make_console(stderr=False)
    source, version = result.provenance["inputs"]["input"]["path"], result.provenance["versions"]["sparsecli"]
    console.print(f"{path}: {result.command} of {source}, by sparsecli {version}", style="bold")
    messages.print_report(result.report, to=console)
    console.print()
    messages.print_table(["axes", "datasets"], _contents(result).items(), to=console)
    for warning in result.report.warnings:
        messages.print_warning(warning)


def _contents(result: Result) -> dict[str, str]:
    """The datasets by their shape. Labels of axes and each group take one row, so that it fits a screen."""
    by_shape: dict[str, list[str]] = {}
    groups: dict[str, dict[str, None]] = {}
    for name, data in result.items():
        if "/" in name:
            group, member, *_ = name.split("/")
            groups.setdefault(f"{group}/", {})[member] = None
        elif result.axes[name] == (name,):
            groups.setdefault("labels", {})[name] = None
        else:
            axes = zip(result.axes[name], data.shape, strict=True)
            by_shape.setdefault(" × ".join(f"{n:,} {axis}" for axis, n in axes) or "none", []).append(name)
    return {key: listing(names, limit=12) for key, names in (by_shape | groups).items()}
