"""The checksum of a result: a last line with the SHA-256 of every byte before it.

HDF5's own checksums leave out its heaps, which hold all text, and it can loop forever on a damaged heap.
So the whole file is checked before HDF5 sees it. HDF5 ignores what follows its data when it reads, and cuts
it off when it edits.
"""

import hashlib
import os
from pathlib import Path
from typing import BinaryIO

from sparsecli.core.errors import InputError

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_LABEL = b"\nsparsecli sha256 "
_LINE_BYTES = len(_LABEL) + 2 * hashlib.sha256().digest_size + 1
_BLOCK_BYTES = 1 << 20
# Where HDF5's superblock has its version, and where version 0 has the length of the data.
_VERSION = 8
_DATA_LENGTH = slice(40, 48)


def append_checksum(path: Path) -> None:
    """Close a finished HDF5 file with its checksum."""
    with path.open("r+b") as file:
        file.write(_checksum_line(file, path.stat().st_size))


def has_checksum(path: Path) -> bool:
    """Whether the file ends in a checksum, be that right or wrong."""
    with path.open("rb") as file:
        return _last_line(file).startswith(_LABEL)


def verify_checksum(path: Path) -> None:
    """Refuse a damaged result. One without a checksum passes if it ends exactly where HDF5's data ends."""
    with path.open("rb") as file:
        size, superblock = os.fstat(file.fileno()).st_size, file.read(_DATA_LENGTH.stop)
        if (stored := _last_line(file)).startswith(_LABEL):
            cause = None if stored == _checksum_line(file, size - _LINE_BYTES) else "fails its checksum"
        elif superblock[_VERSION : _VERSION + 1] != b"\0":  # Another program has rewritten it.
            cause = None
        elif size < (length := int.from_bytes(superblock[_DATA_LENGTH], "little")):
            cause = "is truncated"
        else:
            cause = None if size == length else "has lost its checksum"
    if cause:
        raise InputError(f"{path} is a damaged result: it {cause}. Make it again, or restore it from a copy.")


def _last_line(file: BinaryIO) -> bytes:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _LINE_BYTES))
    return file.read()


def _checksum_line(file: BinaryIO, length: int) -> bytes:
    digest = hashlib.sha256()
    file.seek(0)
    for start in range(0, length, _BLOCK_BYTES):
        digest.update(file.read(min(_BLOCK_BYTES, length - start)))
    return _LABEL + digest.hexdigest().encode() + b"\n"
