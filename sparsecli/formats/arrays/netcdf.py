"""netCDF's conventions for packed and missing values, and its classic files. netCDF-4 files are HDF5."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError, counted
from sparsecli.formats.faults import parsing
from sparsecli.formats.machine import require_memory

CLASSIC_SIGNATURES = (b"CDF\x01", b"CDF\x02")
# What netCDF leaves in floats that were never written, where the variable names no _FillValue.
DEFAULT_FILL = 9.969209968386869e36
_PACKING = ("scale_factor", "add_offset")
_MARKERS = ("_FillValue", "missing_value")
_LIMITS = ("valid_range", "valid_min", "valid_max")
_ATTRIBUTES = (*_PACKING, *_MARKERS, *_LIMITS, "_Unsigned")


class UnpackedView:
    """A variable as its attributes define it: stored × scale_factor + add_offset, with NaN in its gaps."""

    def __init__(self, stored: Any, attributes: Mapping[str, Any], name: str) -> None:
        self._stored, self._attributes, self._name = stored, attributes, name
        unsigned = np.ravel(attributes.get("_Unsigned", "")).astype(bytes).tobytes().lower()
        kind = {(b"true", "i"): "u", (b"false", "u"): "i"}.get((unsigned, stored.dtype.kind))
        self._packed_type = np.dtype(f"{kind or stored.dtype.kind}{stored.dtype.itemsize}")
        self.shape, self.dtype = tuple(stored.shape), self._packed_type
        if self._has(_PACKING):
            self.dtype = np.dtype(float)
        elif self._has(_MARKERS + _LIMITS):
            self.dtype = np.result_type(self._packed_type, np.float32)

    def __getitem__(self, where: tuple[Any, ...]) -> NDArray[Any]:
        return self.read(where)[0]

    def read(self, where: tuple[Any, ...]) -> tuple[NDArray[Any], list[str]]:
        """The values, and a note on each attribute that changed some."""
        packed = np.asarray(self._stored[where]).astype(self._packed_type)
        values, notes = packed.astype(self.dtype, copy=False), []
        if packed.dtype.kind != self._stored.dtype.kind:
            notes.append(f"read as {packed.dtype} (_Unsigned)")
        if self._has(_PACKING):
            scale, offset = self._number("scale_factor", 1), self._number("add_offset", 0)
            values = np.asarray(values * scale + offset)
            if (scale, offset) != (1, 0):
                notes.append(f"unpacked with scale_factor {scale:g} and add_offset {offset:g}")
        for attribute in self._has(_MARKERS + _LIMITS):
            gaps = self._gaps(attribute, packed, values) & ~np.isnan(values)
            if count := np.count_nonzero(gaps):
                values[gaps] = np.nan
                notes.append(f"{counted(int(count), 'value')} missing ({attribute})")
        return values, notes

    def _gaps(self, attribute: str, packed: NDArray[Any], values: NDArray[Any]) -> NDArray[np.bool_]:
        numbers = self._numbers(attribute, {"valid_range": 2, "valid_min": 1, "valid_max": 1}.get(attribute))
        if attribute in _LIMITS and numbers.dtype.kind == "f" and packed.dtype.kind != "f":
            packed = values  # Limits in floating point on packed integers are in the unpacked units.
        elif packed.dtype.kind == "f" or numbers.dtype == self._stored.dtype.newbyteorder("="):
            # A double rounds as the stored floats did, and an integer follows _Unsigned.
            with np.errstate(over="ignore"):
                numbers = numbers.astype(packed.dtype)
        if attribute in _MARKERS:
            return np.isin(packed, numbers)
        too_low = attribute != "valid_max" and packed < numbers[0]
        too_high = attribute != "valid_min" and packed > numbers[-1]
        return np.asarray(too_low | too_high)

    def _has(self, attributes: tuple[str, ...]) -> list[str]:
        return [attribute for attribute in attributes if attribute in self._attributes]

    def _number(self, attribute: str, default: float) -> float:
        return float(self._numbers(attribute, 1)[0]) if attribute in self._attributes else default

    def _numbers(self, attribute: str, count: int | None) -> NDArray[Any]:
        numbers = np.ravel(self._attributes[attribute])
        try:
            numbers = numbers.astype(numbers.dtype.name if numbers.dtype.kind in "iuf" else float)
            return numbers.reshape(count or numbers.size)
        except (TypeError, ValueError):
            wanted = counted(count, "number") if count else "numbers"
            raise InputError(
                f"The {attribute} of {self._name} must be {wanted}, and is {numbers.tolist()}."
            ) from None


def unpacked(stored: Any, attributes: Mapping[str, Any], name: str, *, is_netcdf: bool) -> Any:
    """A view that applies the attributes, or the array itself if it has none of them."""
    if stored.dtype.kind not in "iuf" or stored.shape is None:
        return stored
    found = {attribute: attributes[attribute] for attribute in _ATTRIBUTES if attribute in attributes}
    if is_netcdf and stored.dtype.kind == "f":
        found.setdefault("_FillValue", DEFAULT_FILL)
    return UnpackedView(stored, found, name) if found else stored


class ClassicFile:
    """A netCDF-3 file in memory. `arrays` holds its variables, apart from the coordinates."""

    def __init__(self, path: Path) -> None:
        from scipy.io import netcdf_file

        require_memory(3 * path.stat().st_size, str(path))
        # Read from memory, a damaged header cannot ask for more bytes than the file has.
        with parsing(path, "netCDF file"), netcdf_file(io.BytesIO(path.read_bytes())) as file:
            variables = dict(file.variables)
        self._axes = {name: variable.dimensions for name, variable in variables.items()}
        self.arrays = {
            name: unpacked(variable.data, vars(variable), f"'{name}' in {path}", is_netcdf=True)
            for name, variable in variables.items()
        }
        self._coordinates = {
            name: self.arrays.pop(name) for name, axes in self._axes.items() if axes[:1] == (name,)
        }

    def read_labels(self, name: str, axis: int) -> tuple[str, Any]:
        """An axis's name, and its coordinate or None."""
        dimension = self._axes[name][axis]
        if dimension not in self._coordinates:
            return dimension, None
        labels = self._coordinates[dimension][(...,)]
        if labels.dtype.kind == "S":  # Text is stored as characters along a further axis.
            return dimension, np.array([row.tobytes().decode(errors="replace") for row in labels])
        return dimension, labels.astype(labels.dtype.name) if labels.ndim == 1 else None
