"""Files that appear whole or not at all.

A file is written under a hidden name beside its target, and renamed when done. Its writer holds a lock
on it, so a hidden file without a lock was left by a process that was killed.
"""

import contextlib
import fcntl
import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path

_STAGED_NAME = re.compile(r"\.sparsecli-[0-9a-f]{16}\.partial")
_held: set[int] = set()


@contextlib.contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """An empty hidden file in `folder`, removed on leaving unless `publish` has moved it."""
    folder.mkdir(parents=True, exist_ok=True)
    while True:
        path = folder / f".sparsecli-{secrets.token_hex(8)}.partial"
        descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666)
        # Some cluster file systems have no locks; `remove_abandoned` then leaves every file alone.
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        if path.exists():
            break
        os.close(descriptor)  # Another run swept it away before the lock was taken.
    _held.add(descriptor)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)
        _held.discard(descriptor)
        os.close(descriptor)


def publish(path: Path, target: Path) -> None:
    """Put a staged file in the target's place, once its bytes are safe on disk."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
    path.replace(target)


def remove_abandoned(folder: Path) -> None:
    """Delete the staged files in `folder` whose writers are dead."""
    for path in folder.glob(".sparsecli-*.partial"):
        if _STAGED_NAME.fullmatch(path.name):
            with contextlib.suppress(OSError), path.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()


def _drop_inherited_locks() -> None:
    # A forked worker would otherwise keep its parent's files looking alive.
    while _held:
        os.close(_held.pop())


os.register_at_fork(after_in_child=_drop_inherited_locks)
