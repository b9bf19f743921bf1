"""What every reader says of a file that is not there, or that its parser cannot make sense of."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from sparsecli.core.errors import InputError


def require_file(path: Path) -> None:
    """Refuse a path that names nothing, or a folder."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")


@contextlib.contextmanager
def parsing(name: Path | str, kind: str = "file") -> Iterator[None]:
    """Around a library's parser. Damage can make one raise any type of error, so all become one message."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{name} is not a readable {kind}: it may be truncated or damaged ({error})."
        ) from error
