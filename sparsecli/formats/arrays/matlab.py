"""The numeric variables of a MATLAB file, each in the class that MATLAB shows."""

import math
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sparsecli.core.errors import InputError, listing
from sparsecli.formats.arrays.views import ReversedView, with_fields_joined
from sparsecli.formats.faults import parsing
from sparsecli.formats.machine import require_memory

_TYPES = {"double": "float64", "single": "float32", "logical": "bool"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def read_version_5(path: Path) -> dict[str, Any]:
    """The variables outside structs and cells, in memory."""
    from scipy.io import matlab

    with parsing(path, "MATLAB file"):
        listed = matlab.whosmat(path)
        numeric = {name: (shape, kind) for name, shape, kind in listed if kind in _TYPES}
        require_memory(16 * sum(math.prod(shape) for shape, _ in numeric.values()), str(path))
        # Whole doubles are stored as small integers. `mat_dtype` undoes that, but drops imaginary parts.
        loaded = matlab.loadmat(path, variable_names=list(numeric))
    variables = {
        name: array.astype(_type_of(array, kind), copy=False)
        for name, (_, kind) in numeric.items()
        if isinstance(array := loaded.get(name), np.ndarray)
    }
    if not variables:
        held = listing(f"{name} ({'sparse' if kind in _TYPES else kind})" for name, _, kind in listed)
        raise InputError(
            f"{path} has no numeric variable: it holds {held or 'nothing'}. "
            "Save a full array, outside any struct or cell array."
        )
    return variables


def version_7_3_variables(datasets: dict[str, h5py.Dataset]) -> dict[str, Any]:
    """Text, objects, empty arrays and the parts of sparse ones are stored as integers too, and left out."""
    variables = {}
    for name, dataset in datasets.items():
        kind = np.ravel(dataset.attrs.get("MATLAB_class", "")).astype(bytes).tobytes().strip(b"\0").decode()
        is_part = name.startswith("#") or "MATLAB_sparse" in dataset.parent.attrs
        if dataset.shape and kind in ("", *_TYPES) and not is_part and "MATLAB_empty" not in dataset.attrs:
            array = with_fields_joined(dataset)
            variables[name] = ReversedView(array, _type_of(array, kind))
    return variables


def _type_of(array: Any, matlab_class: str) -> np.dtype[Any]:
    wanted = np.dtype(_TYPES.get(matlab_class, array.dtype))
    return np.result_type(wanted, np.complex64) if array.dtype.kind == "c" else wanted
