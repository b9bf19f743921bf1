"""Doing one task: solve into a staged file, export from it, then publish everything together."""

import contextlib
import dataclasses
import errno
import filecmp
import hashlib
import importlib
import os
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sparsecli.batch import receipts
from sparsecli.batch.links import real_path
from sparsecli.batch.piece_map import PieceMap
from sparsecli.batch.task import STANDARD_STREAM, Outcome, RunSettings, Target, Task
from sparsecli.batch.worker import send_progress
from sparsecli.core.errors import InputError, SparsecliError
from sparsecli.core.result import Report
from sparsecli.core.version import __version__
from sparsecli.formats.results.staging import publish_together, require_room, staged

_RECORDED_LIBRARIES = ("numpy", "scipy", "h5py")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def perform(task: Task, cores: int, settings: RunSettings) -> Outcome:
    """Run a task in this worker process."""
    start = time.perf_counter()
    try:
        os.chdir(settings.folder)
        with _naming_full_disk(_whole_result(task) or task.targets[0]):
            outcome = _perform(task, cores, settings)
    except Exception as error:
        message = describe_error(error).replace(str(task.source), task.input_name)
        outcome = Outcome.failure(task, message, wrong_input=isinstance(error, InputError))
    report = dataclasses.replace(outcome.report, warnings=[*task.warnings, *outcome.report.warnings])
    return dataclasses.replace(outcome, report=report, seconds=time.perf_counter() - start)


def describe_error(error: Exception) -> str:
    """An exception as one message for the user."""
    if os.environ.get("SPARSECLI_DEBUG"):
        return "".join(traceback.format_exception(error))
    if isinstance(error, SparsecliError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there was not enough memory. Try fewer --workers."
    return f"internal error, {type(error).__name__}: {error}. SPARSECLI_DEBUG=1 shows where."


def stage_exports(
    result_file: Path, targets: Sequence[Target], stack: contextlib.ExitStack
) -> tuple[dict[Path, Path], list[str]]:
    """Write each target as a staged file that lives as long as `stack`. Gives those files, and warnings."""
    from sparsecli.jobs.export import export, plot

    drafts, warnings = {}, []
    for target in targets:
        with _naming_full_disk(target):
            draft = drafts[target.path] = stack.enter_context(_staged_for(target))
            try:
                if target.is_plot:
                    plot(result_file, target.extension, draft)
                else:
                    warnings += export(result_file, target.extension, draft)
            finally:
                require_room(draft)  # Some libraries report a short write in their own words, or not at all.
    return drafts, list(dict.fromkeys(warnings))


def publish_all(drafts: dict[Path, Path]) -> str:
    """Move staged files into place, and return the text that is meant for standard output."""
    publish_together({draft: real_path(path) for path, draft in drafts.items() if path != STANDARD_STREAM})
    return drafts[STANDARD_STREAM].read_text(encoding="utf-8") if STANDARD_STREAM in drafts else ""


def _perform(task: Task, cores: int, settings: RunSettings) -> Outcome:
    command, outputs = task.options.command, [str(target.path) for target in task.targets]
    fingerprint = receipts.Fingerprint(task)
    if settings.resume and not settings.force and (report := receipts.earlier_report(task, fingerprint)):
        return Outcome(command, task.input_name, "up_to_date", outputs, report)

    whole = _whole_result(task)
    with contextlib.ExitStack() as stack:
        result_file = stack.enter_context(_staged_for(whole or task.targets[0]))
        checkpoints = stack.enter_context(_checkpoints(task, result_file.parent, settings))
        report = _solve(task, cores, settings, result_file, checkpoints, fingerprint)
        exports = [target for target in task.targets if target is not whole]
        drafts, warnings = stage_exports(result_file, exports, stack)
        report = dataclasses.replace(report, warnings=report.warnings + warnings)
        for target in exports:
            if target.may_be_input and not filecmp.cmp(drafts[target.path], target.path, shallow=False):
                raise InputError(
                    f"{target.path} is also an input, and inputs are never overwritten. "
                    "If it is the output of an earlier run, delete it."
                )
        for target in exports:
            if settings.resume and target.extension != ".h5" and target.path != STANDARD_STREAM:
                with _naming_full_disk(target):
                    receipts.write_receipt(target.path, drafts[target.path], fingerprint, report)
        text = publish_all(drafts | ({whole.path: result_file} if whole else {}))
    status: Any = "partial" if report.failures else "done"
    return Outcome(command, task.input_name, status, outputs, report, standard_output=text)


@contextlib.contextmanager
def _checkpoints(task: Task, folder: Path, settings: RunSettings) -> Iterator[Path]:
    """The task's folder for checkpoints. It stays only after a stop, or a failure from outside."""
    identity = os.fsencode(task.input_identity + task.targets[0].path.name)
    path = folder / f".sparsecli-{hashlib.sha256(identity).hexdigest()[:16]}.checkpoints"
    if settings.force:
        shutil.rmtree(path, ignore_errors=True)
    try:
        yield path
    except SparsecliError:
        shutil.rmtree(path, ignore_errors=True)
        raise
    shutil.rmtree(path, ignore_errors=True)


def _solve(
    task: Task,
    cores: int,
    settings: RunSettings,
    result_file: Path,
    checkpoints: Path,
    fingerprint: receipts.Fingerprint,
) -> Report:
    from sparsecli.formats.results.files import create_result, refuse_damaged_result
    from sparsecli.jobs.context import JobContext

    for path in task.reads.values():
        refuse_damaged_result(path)
    options = task.options
    job = importlib.import_module(f"sparsecli.jobs.{options.command}")
    paths = {key: str(path.resolve()) for key, path in task.reads.items()} | {"input": task.input_identity}
    with create_result(result_file) as writer, _piece_map(cores, settings) as piece_map:
        context = JobContext(writer, piece_map, cores, send_progress, lambda: checkpoints / fingerprint.value)
        report: Report = job.run(task.source, options, context)
        versions = {name: importlib.import_module(name).__version__ for name in _RECORDED_LIBRARIES}
        provenance = {
            "options": options.settings(),
            "inputs": {
                key: {"path": paths[key], "sha256": value} for key, value in fingerprint.hashes.items()
            },
            "seed": options.seed,
            "versions": {"sparsecli": __version__, "python": sys.version.split()[0], **versions},
            "fingerprint": fingerprint.value,
        }
        writer.finish(options.command, report, provenance)
    return report


def _piece_map(cores: int, settings: RunSettings) -> PieceMap:
    if settings.scheduler is None:
        return PieceMap(cores)
    from sparsecli.batch.dask_map import ClusterMap

    return ClusterMap(cores, settings)


def _whole_result(task: Task) -> Target | None:
    return next((target for target in task.targets if target.extension == ".h5"), None)


def _staged_for(target: Target) -> contextlib.AbstractContextManager[Path]:
    """What replaces a file is private until it takes that file's permissions."""
    return staged(_staging_folder(target), private=target.path == STANDARD_STREAM or target.path.exists())


def _staging_folder(target: Target) -> Path:
    return Path(tempfile.gettempdir()) if target.path == STANDARD_STREAM else real_path(target.path).parent


@contextlib.contextmanager
def _naming_full_disk(target: Target) -> Iterator[None]:
    """The system's message names no file, or a staged one that means nothing to the user."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        place = (
            f"a temporary file in {tempfile.gettempdir()}" if target.path == STANDARD_STREAM else target.path
        )
        raise OSError(f"{place} cannot be written: {os.strerror(error.errno)}.") from error
