"""`sparsecli.load`."""

import os
from pathlib import Path

from sparsecli.core.result import Result
from sparsecli.formats.results.files import load_result


def load(path: str | os.PathLike[str]) -> Result:
    """Read a result file into memory.

    Args:
        path: A file that sparsecli wrote.

    Returns:
        A mapping from dataset names to arrays, with `command`, `axes`, `metrics`,
        `warnings` and `provenance`.

    Raises:
        ValueError: The file is damaged, or is no sparsecli result.
    """
    return load_result(Path(path))
