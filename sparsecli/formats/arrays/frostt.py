"""FROSTT's .tns: one cell on each line, as indices from 1 and then a value."""

import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError
from sparsecli.formats.arrays.tensors import Mode, TensorFile, WantedCells
from sparsecli.formats.machine import require_memory

MAX_MODE_LENGTH = 50_000_000
_MEMORY_PER_BYTE = 6


def is_frostt(path: Path) -> bool:
    """The format has no signature, so the name decides."""
    return path.name.lower().endswith((".tns", ".tns.gz"))


def read_frostt(path: Path, encoding: str) -> TensorFile:
    """Each mode is as long as its largest index."""
    rows = _rows(path, encoding)
    index = _indices(path, rows[:, :-1])
    modes = [
        Mode(f"mode_{n}", last + 1, np.arange(1, last + 2))
        for n, last in enumerate(index.max(axis=1).tolist())
    ]
    return TensorFile(str(path), "FROSTT", modes, rows[:, -1].copy(), index)


def read_frostt_cells(path: Path, encoding: str, shape: tuple[int, ...]) -> WantedCells:
    """The cells that a file lists in a tensor of this shape. Any values are left out."""
    rows = _rows(path, encoding)
    if rows.shape[1] - len(shape) not in (0, 1):
        raise InputError(
            f"{path} has {rows.shape[1]} numbers on a line, and the tensor has {len(shape)} modes."
        )
    index = _indices(path, rows[:, : len(shape)])
    return WantedCells(np.where(np.transpose(shape > index.T), index, -1), (index + 1).astype(str))


def _rows(path: Path, encoding: str) -> NDArray[Any]:
    require_memory(_MEMORY_PER_BYTE * path.stat().st_size, f"Reading {path}")
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            rows = np.loadtxt(path, ndmin=2, encoding=encoding)
    except (OSError, ValueError, EOFError, zlib.error) as error:
        reason = str(error).split(";")[0].rstrip(".")
        raise InputError(
            f"{path} is truncated, or not a FROSTT file of indices and values ({reason})."
        ) from error
    if not rows.size:
        raise InputError(f"{path} is empty.")
    return rows


def _indices(path: Path, columns: NDArray[Any]) -> NDArray[np.int32]:
    if len(
        wrong := columns[~((columns >= 1) & (columns <= MAX_MODE_LENGTH) & (columns == np.floor(columns)))]
    ):
        raise InputError(
            f"{path} has the index {wrong[0]:g}. "
            f"FROSTT's indices are whole numbers from 1, here up to {MAX_MODE_LENGTH:,}."
        )
    return np.ascontiguousarray(columns.T, np.int32) - 1
