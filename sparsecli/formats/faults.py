"""What every reader says of a file that is not there, or that its parser cannot make sense of."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from sparsecli.core.errors import InputError


def require_file(path: Path) -> None:
    """Refuse a path that names nothing, or a folder."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")


def damaged(name: Path | str, kind: str, cause: object) -> InputError:
    """The error for a file that breaks the rules of its format."""
    return InputError(f"{name} is not a readable {kind}: it may be truncated or damaged ({cause}).")


@contextlib.contextmanager
def parsing(name: Path | str, kind: str = "file") -> Iterator[None]:
    """Around a library's parser. Damage can make one raise any type of error, so all become one message."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise damaged(name, kind, error) from error
