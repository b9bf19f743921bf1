"""Paths and globs among symbolic links, which may form loops."""

import errno
import glob
import os
from collections.abc import Iterator
from pathlib import Path

from sparsecli.core.errors import InputError


def real_path(path: Path) -> Path:
    """The absolute path with every link followed. It need not exist."""
    try:
        path.stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise InputError(f"{path} leads into a loop of symbolic links.") from None
    return Path(os.path.realpath(path))


def expand_glob(pattern: Path) -> Iterator[Path]:
    """What a recursive `glob.iglob` finds, but `**` does not go round a loop."""
    parts = pattern.parts
    if "**" not in parts:
        yield from map(Path, glob.iglob(str(pattern)))  # noqa: PTH207
        return
    split = parts.index("**")
    for top in expand_glob(Path(*parts[:split])):
        for folder in _folders_under(top):
            yield from expand_glob(Path(glob.escape(str(folder)), *(parts[split + 1 :] or ["*"])))


def _folders_under(top: Path) -> Iterator[Path]:
    """`top` and the folders in it that are not hidden. Each link is followed once, and never upwards."""
    followed: set[Path] = set()
    for name, subfolders, _ in os.walk(top, followlinks=True):
        yield (folder := Path(name))
        subfolders[:] = sorted(child for child in subfolders if not child.startswith("."))
        for link in [folder / child for child in subfolders if (folder / child).is_symlink()]:
            identity, target = real_path(folder) / link.name, real_path(link)
            on_the_way = (step for step in link.parents if step.is_relative_to(top))
            if identity in followed or any(real_path(step).is_relative_to(target) for step in on_the_way):
                subfolders.remove(link.name)
            else:
                followed.add(identity)
