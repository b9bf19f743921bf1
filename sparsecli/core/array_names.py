"""FILE:NAME, which picks one of a file's arrays."""

import os
import re
from pathlib import Path


def split_array_name(path: Path) -> tuple[Path, str | None]:
    """The file and the array's name. A file that is really called so is left whole."""
    parts = re.fullmatch(r"(.+\.\w+):([^:]+)", str(path))
    return (path, None) if parts is None or os.path.lexists(path) else (Path(parts[1]), parts[2])
