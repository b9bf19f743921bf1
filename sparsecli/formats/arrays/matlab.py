"""The numeric variables of a MATLAB file, each in the class that MATLAB shows."""

import math
import warnings
from collections.abc import Iterator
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
    """The variables, in memory. A struct's field is STRUCT/FIELD, and elements and cells count from 1."""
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
    if nested := [name for name, _, kind in listed if kind in ("struct", "cell")]:
        variables |= _nested_variables(path, nested)
    if not variables:
        held = listing(f"{name} ({'sparse' if kind in _TYPES else kind})" for name, _, kind in listed)
        raise InputError(
            f"{path} has no numeric variable: it holds {held or 'nothing'}. Save a full numeric array."
        )
    return variables


def _nested_variables(path: Path, names: list[str]) -> dict[str, Any]:
    from scipy.io import matlab

    def loaded(**settings: bool) -> dict[str, Any]:
        with parsing(path, "MATLAB file"), warnings.catch_warnings(action="ignore"):
            stored = matlab.loadmat(path, variable_names=names, **settings)
        return {leaf: array for name in names for leaf, array in _leaves(name, stored.get(name))}

    variables = loaded()
    if any(array.dtype.kind in "iu" for array in variables.values()):
        classes = loaded(mat_dtype=True)
        variables |= {name: classes[name] for name, array in variables.items() if array.dtype.kind in "iu"}
    return variables


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if type(value) is not np.ndarray:  # Sparse matrices, objects and functions.
        return
    if value.dtype.kind in "biufc" and value.size:
        yield name, value
    elif value.dtype.hasobject:
        for number, element in enumerate(value.ravel(order="F"), 1):
            if not value.dtype.names:
                yield from _leaves(f"{name}/{number}", element)
            for field in value.dtype.names or ():
                yield from _leaves(
                    f"{name}/{field}" if value.size == 1 else f"{name}/{number}/{field}", element[field]
                )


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
