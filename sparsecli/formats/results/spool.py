"""A stream that waits on disk until all of it is known."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import TypeVar

Item = TypeVar("Item")


def spooled(items: Iterator[Item]) -> Iterator[Item]:
    """Take in all items now, and give them back one by one. The file has no name, so only we can write it."""
    file, count = tempfile.TemporaryFile(), 0  # noqa: SIM115
    try:
        for item in items:
            pickle.dump(item, file, pickle.HIGHEST_PROTOCOL)
            count += 1
    except BaseException:
        file.close()
        raise

    def replayed() -> Iterator[Item]:
        with file:
            file.seek(0)
            for _ in range(count):
                yield pickle.load(file)

    return replayed()
