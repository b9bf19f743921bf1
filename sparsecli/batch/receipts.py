"""Knowing that a file is whole and up to date.

A task's fingerprint covers the version, the options and the content of its inputs. A result file holds
its own fingerprint. Any other output has a receipt in the hidden folder beside it.
"""

import contextlib
import dataclasses
import functools
import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

from sparsecli.batch.task import Target, Task, is_partitioned_table
from sparsecli.core.array_names import split_array_name
from sparsecli.core.errors import InputError
from sparsecli.core.result import Report
from sparsecli.core.version import __version__
from sparsecli.formats.results.staging import copy_permissions, publish, staged

STATE_FOLDER = ".sparsecli"
# The first line of each command's CSV export.
_CSV_HEADERS = {
    "complete": r".+,std,observed",
    "design": r"step,line,frequency,gain",
    "forecast": r"series,time,forecast,lower_.+",
    "graph": r"from,to,partial_correlation",
    "regress": r"feature,coefficient|.+,prediction(_real)?,prediction_",
}
_MAX_HEADER_BYTES = 1 << 16


def file_hash(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _folder_hash(path: Path) -> str:
    """Of a folder's pictures, with their names. A table's files are hashed one by one."""
    from sparsecli.formats.pictures.files import PICTURE_ENDINGS

    if is_partitioned_table(path):
        return "a folder, whose files follow"
    files = (
        file for file in sorted(path.rglob("*")) if file.suffix.lower() in PICTURE_ENDINGS and file.is_file()
    )
    return hashlib.sha256(
        os.fsencode("\n".join(f"{file_hash(file)} {file.relative_to(path)}" for file in files))
    ).hexdigest()


class Fingerprint:
    """What decides a task's numbers. It hashes on first use, so that a huge input can be refused unread."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._reads = task.reads
        self._stamps = {path: _stamp(path) for path in self._reads.values()}

    @functools.cached_property
    def hashes(self) -> dict[str, str]:
        """Of each file that the task reads, by the key that names it."""
        return {key: self._hash(path) for key, path in self._reads.items()}

    @property
    def value(self) -> str:
        """All of it as one hash. Moving the files does not change it."""
        options = self._task.options
        facts: list[object] = [__version__, options.command, options.settings() | self.hashes]
        # A hash takes the place of a file's path, but not of the array that it picks.
        facts += [
            split_array_name(path)[1] for path in options.file_options().values() if isinstance(path, Path)
        ]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()

    def _hash(self, path: Path) -> str:
        """A file that changed or went during the task has no hash, so that the next run redoes the task."""
        with contextlib.suppress(FileNotFoundError):
            content = _folder_hash(path) if path.is_dir() else file_hash(path)
            if _stamp(path) == self._stamps[path]:
                return content
        return "changed while it was read"


def write_receipt(target: Path, content: Path, fingerprint: Fingerprint, report: Report) -> None:
    """Vouch for `content` before it becomes `target`, so that no kill can leave an output without one."""
    receipt = {
        "fingerprint": fingerprint.value,
        "sha256": file_hash(content),
        "report": dataclasses.asdict(report),
    }
    with staged(target.parent, private=target.exists()) as draft:
        draft.write_text(json.dumps(receipt), encoding="utf-8")
        _receipt_path(target).parent.mkdir(exist_ok=True)
        publish(draft, _receipt_path(target))
    copy_permissions(target, _receipt_path(target))  # The report quotes the output.


def earlier_report(task: Task, fingerprint: Fingerprint) -> Report | None:
    """The report of the run that made this task's outputs, if all of them are whole and up to date."""
    report = None
    for target in task.targets:
        if (report := _report_of(target, fingerprint)) is None:
            break
    return report


def shows_its_writer(target: Target, command: str) -> bool:
    """Whether such an output is known by its content. A picture, an array or a filled table is not."""
    return target.extension == ".h5" or (target.extension == ".csv" and command in _CSV_HEADERS)


def was_written_by_sparsecli(target: Target, command: str) -> bool:
    """Whether the target holds an output of this command from an earlier run, even a stale or damaged one."""
    from sparsecli.formats.results.files import is_marked_as_result, read_provenance

    if target.extension == ".h5":
        return is_marked_as_result(target.path) or read_provenance(target.path, "fingerprint") is not None
    if _receipt_path(target.path).exists():
        return True
    if not shows_its_writer(target, command):
        return False
    with target.path.open("rb") as file:
        header = file.readline(_MAX_HEADER_BYTES)
    return re.match(_CSV_HEADERS[command].encode(), header) is not None


def _report_of(target: Target, fingerprint: Fingerprint) -> Report | None:
    if target.extension == ".h5":
        from sparsecli.formats.results.files import editing_warning, read_provenance

        stored = read_provenance(target.path, "fingerprint", "summary")
        with contextlib.suppress(InputError):
            if stored and stored[0] == fingerprint.value and not editing_warning(target.path):
                return Report(**stored[1])
        return None
    receipt = _valid_receipt(target.path)
    return Report(**receipt["report"]) if receipt and receipt["fingerprint"] == fingerprint.value else None


def _valid_receipt(path: Path) -> dict[str, Any] | None:
    try:
        receipt: dict[str, Any] = json.loads(_receipt_path(path).read_bytes())
        return receipt if receipt["sha256"] == file_hash(path) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _receipt_path(path: Path) -> Path:
    name = hashlib.sha256(path.name.encode(errors="surrogateescape")).hexdigest()[:32]
    return path.parent / STATE_FOLDER / f"{name}.json"


def _stamp(path: Path) -> tuple[int, ...]:
    if path.is_dir():  # Its files have their own stamps, and outputs may be staged in it.
        return ()
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
