"""A tensor from any file, which of its cells count as observed, and the model that suits it."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, counted, listing
from sparsecli.formats.arrays.cell_tables import table_cells, table_tensor
from sparsecli.formats.arrays.files import is_array_file
from sparsecli.formats.arrays.frostt import is_frostt, read_frostt, read_frostt_cells
from sparsecli.formats.arrays.masks import fitted_mask
from sparsecli.formats.arrays.tensors import (
    BYTES_PER_CELL,
    TensorFile,
    WantedCells,
    read_array_tensor,
    read_picture_tensor,
)
from sparsecli.formats.machine import require_memory
from sparsecli.formats.pictures.files import is_picture
from sparsecli.formats.tables.numbers import MISSING
from sparsecli.formats.tables.table import Table
from sparsecli.jobs.tables import table_of
from sparsecli.options.complete import CompleteOptions
from sparsecli.tensor.cells import Cells, distinct_columns
from sparsecli.tensor.counts import are_counts, look_like_counts
from sparsecli.tensor.settings import TensorSettings

# An array is taken for a colour picture from this side on, if next pixels correlate at least this much.
MIN_GUESSED_SIDE, PICTURE_CORRELATION = 32, 0.6
# From this share of exact zeros on, they may be gaps that were saved as 0.
MANY_ZEROS = 0.02
MIN_CELLS = 4
# A list of cells gets a dense result up to this many cells, which then takes 500 MB.
DENSE_CELLS = 30_000_000
MIN_PICTURE_SIDE, MAX_CHANNELS = 8, 16


def read_tensor(path: Path, options: CompleteOptions) -> TensorFile:
    """Read a file of any kind, and refuse the flags that are for another kind."""
    if is_picture(path):
        tensor = read_picture_tensor(path)
    elif is_frostt(path):
        tensor = read_frostt(path, options.encoding)
    elif is_array_file(path):
        tensor = read_array_tensor(path, options.dataset)
    else:
        table = table_of(path, options)
        tensor = tensor_of_table(table, options)
    unfit = ["mask", "picture", "dataset"] if tensor.index is not None else ["aggregate", "absent"]
    if tensor.format != "table":
        unfit += ["index", "value"]
    for name in unfit:
        if getattr(options, name):
            raise InputError(f"--{name} does not apply to {path}, which is read as {tensor.format}.")
    return tensor


def tensor_of_table(table: Table, options: CompleteOptions) -> TensorFile:
    """A table with a row for each case is pointed to `impute`, whether or not it also makes a tensor."""
    gappy = [column for column in table.columns if not MISSING.isdisjoint(column.distinct)]
    has_flags = options.index or options.value or options.aggregate
    hint = f"To fill its blanks and keep its rows and columns, use: sparsecli impute {table.name}"
    try:
        tensor = table_tensor(table, options.index, options.value, counting=options.aggregate == "count")
    except InputError as error:
        if has_flags or not gappy:
            raise
        raise InputError(f"{error} {hint}") from None
    if not has_flags and tensor.column_mode is not None and (gappy or options.missing is not None):
        tensor.warnings.append(f"If the columns are different variables, this is no tensor. {hint}")
    return tensor


def read_wanted_cells(path: Path, tensor: TensorFile, options: CompleteOptions) -> WantedCells:
    """The cells that a file lists."""
    if is_frostt(path):
        return read_frostt_cells(path, options.encoding, tensor.shape)
    return table_cells(table_of(path, options, is_input=False), tensor.modes)


def _is_picture(tensor: TensorFile, cells: Cells) -> bool:
    shape = tensor.shape
    if tensor.is_picture:
        return min(shape[:2]) >= MIN_PICTURE_SIDE
    if tensor.index is not None or shape[2:] != (3,) or min(shape[:2]) < MIN_GUESSED_SIDE:
        return False
    values = np.abs(cells.dense()) / (np.nanmax(np.abs(cells.values), initial=0) or 1)
    steps = [np.diff(values, axis=axis) ** 2 / 2 for axis in (0, 1)]
    variance = np.nanvar(values)
    return cells.values.dtype.kind != "c" and all(
        np.nansum(step) < (1 - PICTURE_CORRELATION) * variance * np.isfinite(step).sum() for step in steps
    )


@dataclass(frozen=True, eq=False)
class ObservedCells:
    """The cells, and the positions [mode, cell] of a list's entries that have no value."""

    cells: Cells
    blanks: Array
    notes: list[str]
    warnings: list[str]


def observe(tensor: TensorFile, mask: Array | None, options: CompleteOptions) -> ObservedCells:
    """Apply `--missing`, the mask, `--aggregate` and `--absent`."""
    values = tensor.values.astype(complex if tensor.values.dtype.kind == "c" else float, order="C")
    notes: list[str] = []
    warnings = list(tensor.warnings)
    if options.missing is not None:
        with np.errstate(over="ignore"):
            marked = tensor.values == options.missing
        values[marked] = np.nan
        if not marked.any():
            warnings.append(f"No cell of {tensor.name} is {options.missing:g}, the value of --missing.")
    for measured in (tensor.measured, mask):
        if measured is not None:
            values[~fitted_mask(measured, tensor.shape, str(options.mask or "The mask"))] = np.nan
    if infinite := int(np.isinf(values).sum()):
        raise InputError(
            f"{tensor.name} has {counted(infinite, 'infinite value')}. Save missing cells as NaN."
        )

    if tensor.index is None:
        cells, blanks = Cells.of(values), np.zeros((values.ndim, 0), np.int32)
    else:
        listed = _merged(tensor, Cells(tensor.shape, tensor.index, values), options.aggregate, notes)
        gaps = np.isnan(listed.values)
        blanks = listed.index[:, gaps]
        if (options.absent or ("zero" if options.aggregate == "count" else "gap")) == "zero":
            cells = Cells(listed.shape, listed.index, listed.values, rest_is_zero=True)
        else:
            cells = listed.take(~gaps) if gaps.any() else listed
        if not options.absent and len(listed.values) < listed.size:
            notes.append(
                f"Cells without a row are {'zeros' if cells.rest_is_zero else 'missing'} (--absent)."
            )
    if cells.count < MIN_CELLS:
        raise InputError(f"{tensor.name} has {counted(cells.count, 'observed cell')}, too few to learn from.")

    zeros = np.count_nonzero(values == 0)
    if (
        cells.count == cells.size == values.size
        and options.missing is None
        and zeros >= MANY_ZEROS * values.size
    ):
        warnings.append(
            f"No cell is missing, and {zeros / values.size:.0%} are exactly 0. "
            "If those are gaps, add --missing 0."
        )
    return ObservedCells(cells, blanks, notes, warnings)


def _merged(tensor: TensorFile, entries: Cells, aggregate: str | None, notes: list[str]) -> Cells:
    """One entry for each cell, in an order that does not depend on the file's."""
    index, cell = distinct_columns(entries.index)
    filled = ~np.isnan(entries.values)
    values = np.full(index.shape[1], np.nan)
    values[cell[filled]] = entries.values[filled]
    if aggregate == "count":
        values = np.bincount(cell).astype(float)
    elif aggregate:
        counts, sums = (np.bincount(cell[filled], w, len(values)) for w in (None, entries.values[filled]))
        np.divide(sums, counts if aggregate == "mean" else 1, out=values, where=counts > 0)
    elif repeats := len(cell) - len(values):
        if len(clashing := np.flatnonzero(filled & (entries.values != values[cell]))):
            raise InputError(_clash(tensor, entries, np.flatnonzero(cell == cell[clashing[0]])))
        notes.append(f"Counted {counted(repeats, 'repeated entry', 'repeated entries')} once (--aggregate).")
    return Cells(entries.shape, index, values)


def _clash(tensor: TensorFile, entries: Cells, rows: Array) -> str:
    place = "" if tensor.lines is None else f", lines {listing(tensor.lines[rows])}"
    labels = (mode.label(at) for mode, at in zip(tensor.modes, entries.index[:, rows[0]], strict=True))
    return (
        f"{tensor.name}{place}: the cell ({', '.join(labels)}) has different values. "
        "Combine them with --aggregate sum, mean or count, or name a further --index. "
        "If each row is a case of its own, use sparsecli impute."
    )


def is_dense(tensor: TensorFile) -> bool:
    """Whether the result holds every cell."""
    return tensor.index is None or math.prod(tensor.shape) <= DENSE_CELLS


def choose_settings(tensor: TensorFile, cells: Cells, options: CompleteOptions) -> TensorSettings:
    """Refuses what the model does not support, and what would not fit in memory."""
    model: str = options.model or "cp"
    if options.picture or (
        options.model in (None, "tt")
        and not options.needs_cp
        and options.prior == "normal-jeffreys"
        and _is_picture(tensor, cells)
    ):
        model = "picture"
        if (
            len(cells.shape) > 3
            or min(cells.shape[:2]) < MIN_PICTURE_SIDE
            or sum(cells.shape[2:]) > MAX_CHANNELS
        ):
            raise InputError(
                f"{tensor.name} has the shape {cells.shape}. A picture needs {MIN_PICTURE_SIDE} rows "
                f"and columns or more, and then at most {MAX_CHANNELS} channels. Use --model cp."
            )
    if cells.values.dtype.kind == "c":
        plain = model == "cp" and not options.nonnegative and options.transform in ("auto", "none")
        if not plain or options.refine == "always" or options.min is not None or options.max is not None:
            raise InputError(
                f"{tensor.name} is complex, which needs --model cp "
                "without --nonnegative, --transform, --refine, --min or --max."
            )
    elif options.transform in ("sqrt", "log") and (lowest := np.nanmin(cells.values, initial=0)) < 0:
        raise InputError(
            f"--transform {options.transform} needs values of 0 or more, and {tensor.name} has {lowest:g}."
        )
    if not is_dense(tensor) and (model != "cp" or options.refine == "always"):
        raise InputError(
            f"{tensor.name} has {cells.size:,} cells. "
            f"Beyond {DENSE_CELLS:,}, only --model cp works, without --refine."
        )

    settings = TensorSettings(
        model,
        options.prior,
        options.nonnegative,
        options.rank,
        options.max_rank,
        options.noise,
        _has_counts(tensor, cells, model, options),
    )
    if len(options.rank) not in (0, 1, needed := len(settings.full_ranks(cells.shape))):
        raise InputError(
            f"--rank has {len(options.rank)} numbers, and this model of {len(cells.shape)} modes takes "
            f"{counted(needed, 'rank')}."
        )
    needed_bytes = settings.memory(cells) + BYTES_PER_CELL * cells.size * is_dense(tensor)
    ranks = "×".join(map(str, settings.starting_ranks(cells)))
    require_memory(needed_bytes, f"Fitting {tensor.name} from rank {ranks} (--max-rank)")
    return settings


def _has_counts(tensor: TensorFile, cells: Cells, model: str, options: CompleteOptions) -> bool:
    if options.likelihood == "auto":
        is_free = model == "cp" and options.transform == "auto" and options.refine != "always"
        takes_prior = options.prior in ("normal-jeffreys", "generalised-hyperbolic")
        return is_free and takes_prior and not options.wants_plain_factors and look_like_counts(cells)
    if options.likelihood == "counts" and not are_counts(cells):
        raise InputError(f"--likelihood counts needs whole numbers from 0, and {tensor.name} has others.")
    return options.likelihood == "counts"
