"""Which cells of a tensor count as observed, and with what values."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.errors import InputError, counted, listing
from sparsecli.formats.masks import fitted_mask
from sparsecli.formats.tensors import TensorFile
from sparsecli.options.complete import CompleteOptions
from sparsecli.tensor.cells import Array, Cells, distinct_columns

# From this share of exact zeros on, they may be gaps that were saved as 0.
MANY_ZEROS = 0.02
LEAST_CELLS = 4


@dataclass(frozen=True, eq=False)
class Observed:
    """The cells, and the positions [mode, cell] of a list's entries that have no value."""

    cells: Cells
    blanks: Array
    notes: list[str]
    warnings: list[str]


def observe(tensor: TensorFile, mask: Array | None, options: CompleteOptions) -> Observed:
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
            notes.append(f"cells without a row are {'zeros' if cells.rest_is_zero else 'missing'} (--absent)")
    if cells.count < LEAST_CELLS:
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
    return Observed(cells, blanks, notes, warnings)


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
        notes.append(f"{counted(repeats, 'repeated entry', 'repeated entries')} taken once (--aggregate)")
    return Cells(entries.shape, index, values)


def _clash(tensor: TensorFile, entries: Cells, rows: Array) -> str:
    place = "" if tensor.lines is None else f", lines {listing(tensor.lines[rows])}"
    labels = (mode.label(at) for mode, at in zip(tensor.modes, entries.index[:, rows[0]], strict=True))
    return (
        f"{tensor.name}{place}: the cell ({', '.join(labels)}) has different values. "
        "Combine them with --aggregate sum, mean or count, or name a further --index."
    )
