"""The rows that a network learns from, as a file or a caller gives them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, counted, listing
from sparsecli.core.rows import RowSource
from sparsecli.formats.arrays.files import ArrayFile, open_arrays
from sparsecli.formats.arrays.hdf5 import read_dataset
from sparsecli.formats.machine import require_memory

MIN_ROWS = 20
# Training holds the inputs as they came, in float32, standardised, and split.
BYTES_PER_VALUE = 16
# Beyond this, squares overflow float32.
MAX_VALUE = 1e18


@dataclass(frozen=True)
class Examples:
    """Inputs [row, ...] with their targets, if any, and perhaps test rows of the same form."""

    x: RowSource
    """For a network of several inputs, records with a field named after each."""
    y: Array | None = None
    x_test: RowSource | None = None
    y_test: Array | None = None
    features: tuple[str, ...] = ()
    """The name of each input, if they come from a table."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_example_arrays(
    path: Path, *, dataset: str | None, target: str | None, input_names: Sequence[str]
) -> Examples:
    """The examples in a file of arrays. `input_names` are a given network's, which needs no targets."""
    with open_arrays(path) as file:
        if len(input_names) > 1 and (missing := [name for name in input_names if name not in file.arrays]):
            raise InputError(
                f"The network has the inputs {listing(input_names)}, and {path} lacks {listing(missing)}."
            )
        inputs = (
            list(input_names)
            if len(input_names) > 1
            else [file.find("x", "X", "x_train", "X_train", *input_names, chosen=dataset)]
        )
        targets = _usual(file, "y", "Y", "y_train", "Y_train")
        if target is not None or (targets is None and not input_names):
            targets = file.find("y", chosen=target)
        if targets in inputs:
            raise InputError(f"{path} holds inputs but no targets. Add the dataset y, or give --network.")
        tests = [_usual(file, f"{name.removesuffix('_train')}_test", "x_test", "X_test") for name in inputs]
        test_targets = _usual(file, f"{(targets or 'y').removesuffix('_train')}_test", "y_test", "Y_test")
        if any(tests) and len(set(filter(None, tests))) < len(inputs):
            raise InputError(
                f"{path} needs test rows for all inputs or for none: "
                f"{listing(f'{name}_test' for name in inputs)}."
            )
        x, x_test = (
            {own: _read(file, name) for own, name in zip(inputs, names, strict=True) if name is not None}
            for names in (inputs, tests)
        )
        y, y_test = (None if name is None else _read(file, name) for name in (targets, test_targets))
        unread = [name for name in file.arrays if name not in (*inputs, targets, *tests, test_targets)]
    notes = [f"Skipped the arrays {listing(unread)} (--dataset, --target)."] if unread else []
    return checked(x, y, x_test or None, y_test, where=f" in {path}", notes=file.notes + notes)


def checked(
    x: Any, y: Any, x_test: Any, y_test: Any, *, where: str = "", notes: list[str] | None = None
) -> Examples:
    """Examples whose inputs are finite float32, and whose targets are finite numbers or text."""
    x, y = _pair(x, y, "", where)
    if len(x) < MIN_ROWS:
        raise InputError(f"x{where} has {counted(len(x), 'row')}; pruning needs at least {MIN_ROWS}.")
    if x_test is None and y_test is not None:
        raise InputError(f"there is y_test{where}, but no x_test.")
    if x_test is None:
        return Examples(x, y, notes=notes or [])
    if (y is None) != (y_test is None):
        raise InputError(f"y and y_test{where} go together when there is x_test: give both, or neither.")
    x_test, y_test = _pair(x_test, y_test, "_test", where)
    for name, one, other in ("x", x, x_test), ("y", y, y_test):
        if one is not None and (one.shape[1:], one.dtype.kind == "U", one.dtype.fields) != (
            other.shape[1:],
            other.dtype.kind == "U",
            other.dtype.fields,
        ):
            raise InputError(
                f"the rows of {name} and {name}_test{where} differ: {one.dtype} of shape {one.shape}, "
                f"and {other.dtype} of shape {other.shape}."
            )
    return Examples(x, y, x_test, y_test, notes=notes or [])


def _pair(x: Any, y: Any, suffix: str, where: str) -> tuple[Array, Any]:
    label = f"x{suffix}{where}"
    if isinstance(x, Mapping) and len(x) > 1:
        inputs = _records({name: np.asarray(values) for name, values in x.items()}, f"{suffix}{where}")
    else:
        _check_numbers(
            inputs := np.asarray(next(iter(x.values())) if isinstance(x, Mapping) and x else x), label
        )
        inputs = (inputs[:, None] if inputs.ndim == 1 else inputs).astype(np.float32, order="C", copy=False)
    if y is None:
        return inputs, None
    targets = np.asarray(y)
    if targets.ndim == 2 and 1 in targets.shape and targets.size == len(inputs):
        targets = targets.ravel()
    if targets.dtype == object:  # HDF5 gives its text so.
        targets = np.array(targets.tolist())
    if targets.dtype.kind == "S":
        targets = np.char.decode(targets, errors="replace")
    if targets.dtype.kind != "U":
        _check_numbers(targets, f"y{suffix}{where}")
    elif len(rows := np.flatnonzero(targets == "")):
        raise InputError(
            f"y{suffix}{where} has no label in {counted(len(rows), 'row')} ({listing(rows)}). "
            "Fill them in, or remove those rows."
        )
    if targets.shape[:1] != inputs.shape[:1] or targets.ndim > (1 if targets.dtype.kind == "U" else 2):
        raise InputError(
            f"{label} has the shape {inputs.shape}, and y{suffix} has {targets.shape}. Rows come first, and "
            "each needs one label or one vector of numbers."
        )
    return inputs, targets


def _records(arrays: dict[str, Array], where: str) -> Array:
    for name, values in arrays.items():
        _check_numbers(values, f"{name}{where}")
    if len(counts := {len(values) for values in arrays.values()}) > 1:
        raise InputError(f"The inputs {listing(arrays)}{where} have different numbers of rows.")
    records = np.empty(
        counts.pop(), [(name, values.dtype, values.shape[1:]) for name, values in arrays.items()]
    )
    for name, values in arrays.items():
        records[name] = values
    return records


def _check_numbers(values: Array, label: str) -> None:
    if values.dtype.kind not in "biuf" or values.ndim == 0:
        raise InputError(
            f"{label} must be an array of real numbers, not {values.dtype} of shape {values.shape}."
        )
    if values.size == 0:
        raise InputError(f"{label} is empty.")
    if values.dtype.kind == "f" and not max(-float(values.min()), float(values.max())) < MAX_VALUE:
        rows = np.flatnonzero(~(np.abs(values, dtype=float) < MAX_VALUE).reshape(len(values), -1).all(axis=1))
        raise InputError(
            f"{label} has values that are NaN, infinite or beyond {MAX_VALUE:g} in "
            f"{counted(len(rows), 'row')} ({listing(rows)}). Fill them in, or remove those rows."
        )


def _usual(file: ArrayFile, *names: str) -> str | None:
    return next((name for name in names if name in file.arrays), None)


def _read(file: ArrayFile, name: str) -> Any:
    stored = file.arrays[name]
    require_memory(
        BYTES_PER_VALUE * math.prod(stored.shape or ()), f"{file.label(name)}, of shape {stored.shape},"
    )
    return read_dataset(stored) if isinstance(stored, h5py.Dataset) else np.array(stored[()])
