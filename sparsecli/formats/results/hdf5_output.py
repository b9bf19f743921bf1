"""The file that HDF5 writes to. HDF5 can crash after a failed write, so it is never told of one."""

import io
import os
from typing import Any


class DeferredErrorFile(io.FileIO):
    """A file that keeps its first write error for `check`, and from then on writes to memory."""

    _error: OSError | None = None
    _unwritten: list[tuple[int, bytes]]

    def check(self) -> None:
        """Raise the error, if there was one. Call it after each step, so that little gathers in memory."""
        if self._error is not None:
            raise self._error

    def write(self, content: Any) -> int:
        rest = view = memoryview(content).cast("B")
        while rest and self._error is None:
            try:
                rest = rest[super().write(rest) :]
            except OSError as error:
                self._fail(error)
        if rest:
            self._unwritten.append((self.tell(), bytes(rest)))
            self.seek(len(rest), os.SEEK_CUR)
        return len(view)

    def readinto(self, buffer: Any) -> int:
        start, view = self.tell(), memoryview(buffer).cast("B")
        count = super().readinto(view) or 0
        view[count:] = bytes(len(view) - count)
        if self._error is not None:
            for offset, content in self._unwritten:
                first, last = max(start, offset), min(start + len(view), offset + len(content))
                if first < last:
                    view[first - start : last - start] = content[first - offset : last - offset]
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        if self._error is None:
            try:
                return super().truncate(size)
            except OSError as error:
                self._fail(error)
        return size or 0

    def _fail(self, error: OSError) -> None:
        # The traceback would keep a view of HDF5's buffer, which HDF5 is about to free.
        self._error, self._unwritten = error.with_traceback(None), []
