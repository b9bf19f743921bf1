"""`sparsecli.load`."""

import os
from pathlib import Path

from sparsecli.core.result import Result
from sparsecli.formats.results.files import load_result


def load(path: str | os.PathLike[str]) -> Result:
    """Read a result file into memory.

    The result maps dataset names to arrays, and has `command`, `axes`, `metrics` and `provenance`.
    Raises `ValueError` if the file is not a sparsecli result.
    """
    return load_result(Path(path))
