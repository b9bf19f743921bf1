"""Views of an array that stays on disk. Each is indexed with a tuple that names every axis."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# The fields of a complex number as MATLAB, h5py and other writers name them.
_PART_NAMES = (("real", "imag"), ("r", "i"), ("re", "im"), ("real", "imaginary"))


class ComplexView:
    """Complex numbers that are stored as two fields, or along a last axis of two."""

    def __init__(self, stored: Any) -> None:
        self._stored = stored
        self._fields = _part_fields(stored.dtype)
        self.shape = tuple(stored.shape if self._fields else stored.shape[:-1])
        parts = [stored.dtype[field] for field in self._fields]
        self.dtype = np.dtype(np.complex128 if np.dtype(float) in parts else np.complex64)

    def __getitem__(self, where: tuple[Any, ...]) -> NDArray[Any]:
        stored = np.asarray(self._stored[where])
        parts = [stored[field] for field in self._fields] if self._fields else np.moveaxis(stored, -1, 0)
        values = np.empty(parts[0].shape, self.dtype)
        with np.errstate(over="ignore"):
            values.real, values.imag = parts
        return values


class ReversedView:
    """A column-major array that was stored as a row-major one, as MATLAB 7.3 does."""

    def __init__(self, stored: Any, dtype: np.dtype[Any]) -> None:
        self._stored = stored
        self.shape, self.dtype = tuple(stored.shape[::-1]), dtype

    def __getitem__(self, where: tuple[Any, ...]) -> NDArray[Any]:
        return np.asarray(self._stored[where[::-1]], self.dtype).T


def with_fields_joined(stored: Any) -> Any:
    """A compound of real and imaginary parts as complex numbers; any other array as it is."""
    return ComplexView(stored) if stored.shape and _part_fields(stored.dtype) else stored


def with_pairs_joined(stored: Any) -> Any:
    """Real numbers with a last axis of two as complex numbers; any other array as it is."""
    shape = list(stored.shape or ())
    is_paired = stored.dtype.kind in "fi" and len(shape) > 2 and shape[-1] == 2
    return ComplexView(stored) if is_paired else with_fields_joined(stored)


def _part_fields(dtype: np.dtype[Any]) -> tuple[str, ...]:
    fields = {name.lower(): name for name in dtype.names or () if dtype[name].kind in "fi"}
    for parts in _PART_NAMES:
        if set(parts) == set(fields):
            return tuple(fields[part] for part in parts)
    return ()
