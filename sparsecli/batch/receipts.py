"""Knowing that a file is whole and up to date.

A task's fingerprint covers the version, the options and the content of its inputs. A result file holds
its own fingerprint. Any other output has a receipt in the hidden folder beside it.
"""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

from sparsecli.batch.task import Target, Task
from sparsecli.core.result import Report
from sparsecli.core.version import __version__
from sparsecli.formats.staging import publish, staged

STATE_FOLDER = ".sparsecli"


def file_hash(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def input_hashes(task: Task) -> dict[str, str]:
    """The hash of each file that the task reads, by the key that names it."""
    return {key: file_hash(path) for key, path in task.reads.items()}


def fingerprint(task: Task, hashes: dict[str, str]) -> str:
    """What decides a task's numbers, as one hash. Moving the files does not change it."""
    facts = [__version__, task.options.command, task.options.settings() | hashes]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def write_receipt(target: Path, content: Path, task_fingerprint: str, report: Report) -> None:
    """Vouch for `content` before it becomes `target`, so that no kill can leave an output without one."""
    receipt = {
        "fingerprint": task_fingerprint,
        "sha256": file_hash(content),
        "report": dataclasses.asdict(report),
    }
    with staged(target.parent) as draft:
        draft.write_text(json.dumps(receipt), encoding="utf-8")
        _receipt_path(target).parent.mkdir(exist_ok=True)
        publish(draft, _receipt_path(target))


def earlier_report(task: Task, task_fingerprint: str) -> Report | None:
    """The report of the run that made this task's outputs, if all of them are whole and up to date."""
    report = None
    for target in task.targets:
        if (report := _report_of(target, task_fingerprint)) is None:
            break
    return report


def was_written_by_sparsecli(path: Path) -> bool:
    """Whether a file is an unchanged output of some earlier run."""
    from sparsecli.formats.results import read_provenance

    return _valid_receipt(path) is not None or read_provenance(path, "fingerprint") is not None


def _report_of(target: Target, task_fingerprint: str) -> Report | None:
    if target.extension == ".h5":
        from sparsecli.formats.results import read_provenance

        stored = read_provenance(target.path, "fingerprint", "summary")
        return Report(**stored[1]) if stored and stored[0] == task_fingerprint else None
    receipt = _valid_receipt(target.path)
    return Report(**receipt["report"]) if receipt and receipt["fingerprint"] == task_fingerprint else None


def _valid_receipt(path: Path) -> dict[str, Any] | None:
    try:
        receipt: dict[str, Any] = json.loads(_receipt_path(path).read_bytes())
        return receipt if receipt["sha256"] == file_hash(path) else None
    except (OSError, ValueError, KeyError):
        return None


def _receipt_path(path: Path) -> Path:
    name = hashlib.sha256(path.name.encode(errors="surrogateescape")).hexdigest()[:32]
    return path.parent / STATE_FOLDER / f"{name}.json"
