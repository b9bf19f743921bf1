"""A matrix of features from an array."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.formats.arrays.files import ArrayFile
from sparsecli.formats.machine import require_memory
from sparsecli.formats.tables.features import MATRIX_COPIES, Features, Source

MIN_ROWS = 10


def stored_matrix(file: ArrayFile, *names: str) -> tuple[Array, str]:
    """The array of one of these names, and how messages name it."""
    name = file.find(*names)
    require_memory(8 * MATRIX_COPIES * np.prod(file.arrays[name].shape or 0, dtype=float), file.label(name))
    return file.numbers(name), file.label(name)


def checked_numbers(values: Any, name: str, dimensions: int) -> Array:
    """Real or complex numbers in double precision. A vector may come as a matrix of one row or column."""
    array = np.asarray(values)
    if array.dtype.kind not in "biufc":
        raise InputError(f"{name} does not hold numbers.")
    if dimensions == 1 and array.size == max(array.shape, default=0):
        array = array.ravel()
    if array.ndim != dimensions or not array.size:
        wanted = "one value for each row" if dimensions == 1 else "rows and columns"
        raise InputError(f"{name} has the shape {array.shape}, and must have {wanted}.")
    array = np.asarray(array, complex if array.dtype.kind == "c" else float, order="C")
    if np.isinf(array).any():
        raise InputError(f"{name} has infinite values. Save missing ones as NaN.")
    return array


def array_features(values: Any, name: str, columns: Sequence[str] = ()) -> Features:
    """Without the names of its `columns`, the features are x0, x1, …"""
    x = checked_numbers(values, name, 2)
    names = columns or [f"x{n}" for n in range(x.shape[1])]
    return Features(list(map(Source, names)), x)
