"""Files that appear whole or not at all.

A file is written under a hidden name beside its target, and renamed when done. That name holds the writer's
machine and process id, which tell whether it was left by a kill. Locks cannot: under NFS one node may not see
another's, and under SMB or in HDF5 a lock can bar the writer itself.
"""

import contextlib
import functools
import hashlib
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

# Whether a writer on another machine lives is unknown. No task goes this long without writing.
MAX_IDLE_SECONDS = 7 * 24 * 3600
# Release 0.1 named no writer.
_STAGED_NAME = re.compile(r"\.sparsecli-(?:([0-9a-f]{12})-(\d{1,9})-)?[0-9a-f]{16}\.partial")


@contextlib.contextmanager
def staged(folder: Path, *, private: bool = False) -> Iterator[Path]:
    """An empty hidden file in `folder`, removed on leaving unless `publish` has moved it."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f".sparsecli-{_machine()}-{os.getpid()}-{secrets.token_hex(8)}.partial"
    path.touch(0o600 if private else 0o666, exist_ok=False)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def publish(path: Path, target: Path) -> None:
    """Put a staged file in the target's place."""
    publish_together({path: target})


def publish_together(targets: dict[Path, Path]) -> None:
    """Put staged files in their targets' places, once the bytes of all are safe on disk."""
    for path, target in targets.items():
        with path.open("rb") as file:
            os.fsync(file.fileno())  # A network disk may say only now that it is full.
        copy_permissions(target, path)
    for path, target in targets.items():
        path.replace(target)


def copy_permissions(source: Path, path: Path) -> None:
    """Give `path` the group, mode and owner of `source`, as far as this user and the file system may."""
    if not source.exists():
        return
    status = source.stat()
    with contextlib.suppress(OSError):
        os.chown(path, -1, status.st_gid)
    with contextlib.suppress(OSError):
        shutil.copymode(source, path)
        os.chown(path, status.st_uid, -1)


def require_room(path: Path) -> None:
    """Raise the system's error if a staged file cannot grow, in which case it may have been cut short."""
    size = path.stat().st_size
    with path.open("ab", buffering=0) as file:
        file.write(b"\0")
        file.truncate(size)


def remove_abandoned(folder: Path) -> None:
    """Delete the staged files in `folder` whose writers are dead."""
    for path in folder.glob(".sparsecli-*.partial"):
        if name := _STAGED_NAME.fullmatch(path.name):
            with contextlib.suppress(OSError):
                if name[1] == _machine():
                    abandoned = not _is_running(int(name[2]))
                else:
                    abandoned = time.time() - path.stat().st_mtime > MAX_IDLE_SECONDS
                if abandoned:
                    path.unlink()


@functools.cache
def _machine() -> str:
    """A name for the place where this process's id means this process: one host, boot and container."""
    facts = [os.uname().nodename]
    with contextlib.suppress(OSError):  # Only Linux has these.
        facts += [Path("/proc/sys/kernel/random/boot_id").read_text()]
        facts += [str(Path("/proc/self/ns/pid").readlink())]
    return hashlib.sha256(os.fsencode(" ".join(facts))).hexdigest()[:12]


def _is_running(process_id: int) -> bool:
    try:
        os.kill(process_id, 0)
    except ProcessLookupError:
        return False
    # A killed process keeps its id, in the state Z, until its parent has waited for it.
    status = Path(f"/proc/{process_id}/stat")
    return not status.exists() or status.read_bytes().rpartition(b")")[2].split()[:1] != [b"Z"]
