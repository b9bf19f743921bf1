"""A pandas DataFrame as a table, whether a caller passes it or a Parquet file holds it."""

from pathlib import Path
from typing import Any

import numpy as np

from sparsecli.core.errors import InputError, import_extra
from sparsecli.formats.faults import parsing
from sparsecli.formats.tables.rows import require_table_memory
from sparsecli.formats.tables.table import Column, Table
from sparsecli.formats.tables.workbook import cell_text


def read_parquet(path: Path) -> Table:
    """A Parquet file, or a folder of them that is partitioned as Hive does it."""
    import pandas as pd

    parquet = import_extra("pyarrow.parquet", extra="formats", purpose=f"Reading the Parquet file {path}")
    with parsing(path, "Parquet file"):
        dataset = parquet.ParquetDataset(path.resolve())
        rows = sum(fragment.metadata.num_rows for fragment in dataset.fragments)
        require_table_memory(path, rows, rows * len(dataset.schema))
        frame = pd.read_parquet(path.resolve(), engine="pyarrow", use_threads=False)
    # pandas makes floats of whole numbers beside a blank, and the id 7 would be 7.0.
    whole = {field.name for field in dataset.schema if str(field.type).startswith(("int", "uint"))}
    for name in whole.intersection(frame.select_dtypes(float)):
        frame[name] = frame[name].convert_dtypes()
    return frame_table(frame, str(path))


def frame_table(frame: Any, name: str, *, with_index: bool = True) -> Table:
    """The index comes first, as in the frame's CSV, unless it only numbers the rows."""
    if not frame.size:
        raise InputError(f"{name} has no rows of data.")
    require_table_memory(name, len(frame), frame.size)
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels * with_index)]
    labelled = [(level.name, level) for level in levels if not _numbers_the_rows(level)]
    columns = [
        frame_column(values, label, f"column {number}")
        for number, (label, values) in enumerate([*labelled, *frame.items()], start=1)
    ]
    return Table(name, columns, np.arange(1, len(frame) + 1), index_columns=len(labelled))


def frame_column(values: Any, label: Any, default_name: str) -> Column:
    """A Series or an Index as cells of text. A period stands for its start."""
    import pandas as pd

    array = values.array
    if isinstance(array.dtype, pd.PeriodDtype):
        array = array.to_timestamp(how="start")
    cells = [
        "" if missing else cell_text(value).strip()
        for value, missing in zip(array.astype(object), array.isna(), strict=True)
    ]
    zone = getattr(array, "tz", None)
    name = label_text(label)
    # zoneinfo has the IANA name as `key`, and pytz as `zone`. A fixed offset has neither, and needs none.
    zone_name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return Column(name or default_name, cells, bool(name), zone=zone_name)


def label_text(label: Any) -> str:
    """The label of a row or a column. The levels of one from a MultiIndex are joined with /."""
    return "/".join(filter(None, map(cell_text, label if isinstance(label, tuple) else [label])))


def _numbers_the_rows(index: Any) -> bool:
    """Unnamed whole numbers are what is left of pandas' default, unless they step evenly, as years do."""
    if index.name is not None or index.dtype.kind not in "iu":
        return False
    steps = np.unique(np.diff(index.to_numpy()))
    return bool(index[0] == 0 or len(steps) != 1 or steps[0] <= 0)
