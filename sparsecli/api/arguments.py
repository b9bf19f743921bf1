"""A caller's arrays, masked arrays and pandas objects, as the plain arrays and tables that jobs take."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError, listing
from sparsecli.formats.tables.frames import frame_column, frame_table, label_text
from sparsecli.formats.tables.reading import with_types
from sparsecli.formats.tables.table import Column, Table
from sparsecli.options.table import TableOptions


def is_pandas(values: Any) -> bool:
    """Whether it is a Series or a DataFrame, without the cost of importing pandas."""
    return hasattr(values, "iloc")


def is_frame(values: Any) -> bool:
    """Whether it is a DataFrame."""
    return is_pandas(values) and values.ndim == 2


def is_numeric(values: Any) -> bool:
    """Whether a pandas object holds numbers and truth values alone, under any dtype."""
    kinds = {dtype.kind for dtype in (values.dtypes if values.ndim == 2 else [values.dtype])}
    return kinds <= set("biufc") or (not kinds & set("mM") and with_nan(values).dtype.kind in "biufc")


def with_nan(values: Any) -> NDArray[Any]:
    """A plain array, with NaN for what is masked, None or pandas' NA. In text those are empty."""
    if is_pandas(values):
        dtypes = values.dtypes if values.ndim == 2 else [values.dtype]
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biufc" for dtype in dtypes):
            return np.asarray(values.to_numpy(np.result_type(*set(dtypes), bool)))
        array = np.ma.array(values.to_numpy(object), mask=values.isna().to_numpy())
    else:
        array = np.ma.asarray(values)
    if array.dtype == object:
        array = _typed(array)
    if not np.ma.is_masked(array):
        return np.asarray(array)
    return np.asarray(array.filled("") if array.dtype.kind in "US" else np.ma.filled(array * 1.0, np.nan))


def with_zeros(values: Any) -> NDArray[Any]:
    """A mask or k-space, in which a masked or missing entry is 0: not measured."""
    if isinstance(values, np.ma.MaskedArray):
        return np.asarray(values.filled(0))
    return np.nan_to_num(with_nan(values)) if is_pandas(values) else np.asarray(values)


def column_names(values: Any) -> list[str]:
    """Of a DataFrame; none for anything else."""
    return list(map(label_text, values.columns)) if is_frame(values) else []


def category_names(values: Any) -> list[str]:
    """The columns of a DataFrame whose dtype says that they are categories."""
    dtypes = values.dtypes.items() if is_frame(values) else ()
    return [label_text(label) for label, dtype in dtypes if dtype.name == "category"]


def in_order_of(frame: Any, other: Any, name: str) -> Any:
    """The columns of `other` in the order of the frame's, if both are DataFrames."""
    if not (is_frame(frame) and is_frame(other)) or frame.columns.equals(other.columns):
        return other
    if absent := [column for column in frame.columns if column not in other.columns]:
        raise InputError(f"{name} lack the columns {listing(absent)}.")
    return other[frame.columns]


def needs_table(values: Any, options: TableOptions) -> bool:
    """Whether an argument is read as the command reads a table, because it is more than numbers."""
    return bool(options.na or options.categorical) or (is_frame(values) and not is_numeric(values))


def as_table(values: Any, name: str, options: TableOptions, *, with_index: bool = False) -> Table:
    """A DataFrame, or an array [row, column] whose columns are then x0, x1, …"""
    if not is_pandas(values):
        import pandas as pd

        array = with_nan(values)
        if array.ndim != 2:
            raise InputError(f"{name} has the shape {array.shape}, and must have rows and columns.")
        values = pd.DataFrame(array).add_prefix("x")
    table = frame_table(values if values.ndim == 2 else values.to_frame(), name, with_index=with_index)
    return with_types(table, na=options.na, categorical=options.categorical)


def as_column(values: Any, name: str, table: Table, options: TableOptions) -> Column:
    """One value for each of the table's rows, in their order."""
    import pandas as pd

    array = with_nan(values).ravel()
    if len(array) != len(table.lines):
        raise InputError(f"{table.name} has {len(table.lines):,} rows, and {name} has {len(array):,} values.")
    column = frame_column(pd.Series(array.astype(str) if array.dtype.kind == "S" else array), name, name)
    return with_types(Table(name, [column], table.lines), na=options.na, categorical=()).columns[0]


def names(values: str | int | Sequence[str | int]) -> list[str]:
    """The value of a keyword that names one column or several."""
    return [str(values)] if isinstance(values, str | int) else list(map(str, values))


def _typed(array: Any) -> Any:
    """Objects as the numbers or the text that they are."""
    cells = array.filled(np.nan).ravel().tolist()
    missing = np.array([cell is None or (isinstance(cell, float) and cell != cell) for cell in cells], bool)
    present = np.array([cell for cell, gap in zip(cells, missing, strict=True) if not gap])
    if present.dtype == object:  # Such as decimals, which are numbers, or dates, which are not.
        try:
            present = present.astype(float)
        except (TypeError, ValueError):
            present = present.astype(str)
    typed = np.zeros(len(cells), present.dtype)
    typed[~missing] = present
    return np.ma.array(typed, mask=missing).reshape(array.shape)
