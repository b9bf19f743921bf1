"""What every reader says of a file that is not there, or that its parser cannot make sense of."""

import contextlib
import traceback
from collections.abc import Iterator
from pathlib import Path

from sparsecli.core.errors import InputError

# These modules of NumPy parse files. The rest computes, so its errors are those of its caller.
_NUMPY_PARSERS = ("numpy.lib.format", "numpy.lib._format_impl")


def require_file(path: Path) -> None:
    """Refuse a path that names nothing, or a folder."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")


def damaged(name: Path | str, kind: str, cause: object) -> InputError:
    """The error for a file that breaks the rules of its format."""
    return InputError(f"{name} is not a readable {kind}: it may be truncated or damaged ({cause}).")


@contextlib.contextmanager
def parsing(name: Path | str, kind: str = "file") -> Iterator[None]:
    """Around a library's parser. Damage can make one raise any type of error, so all become one message.

    An error that our own code raises in the block passes unchanged. A reader that finds damage itself
    raises `damaged`.
    """
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except PermissionError as error:
        raise InputError(f"{name} cannot be read: permission denied.") from error
    except Exception as error:
        if not _comes_from_a_parser(error):
            raise
        raise damaged(name, kind, error) from error


def _comes_from_a_parser(error: Exception) -> bool:
    # The first two frames are `parsing` and the block that it guards.
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)][2:]
    for module in (frame.f_globals.get("__name__", "") for frame in reversed(frames)):
        package = module.partition(".")[0]
        if package == "sparsecli":
            break
        if package != "numpy" or module in _NUMPY_PARSERS:
            return True
    # A parser written in C leaves no frame, and is known by the type of its error.
    package = type(error).__module__.partition(".")[0]
    is_about_bytes = isinstance(error, OSError | EOFError | UnicodeError)
    return is_about_bytes or package not in ("builtins", "numpy", "sparsecli")
