"""`sparsecli.complete`."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sparsecli.api.arguments import as_table, is_frame, names, needs_table, with_nan, with_zeros
from sparsecli.api.calls import solved
from sparsecli.core.errors import InputError
from sparsecli.core.result import Result
from sparsecli.formats.arrays.cell_tables import table_tensor
from sparsecli.formats.arrays.tensors import array_tensor
from sparsecli.jobs.complete.solve import complete_tensor
from sparsecli.options.complete import CompleteOptions


def complete(
    tensor: ArrayLike,
    *,
    model: str | None = None,
    prior: str = "normal-jeffreys",
    nonnegative: bool = False,
    rank: int | Sequence[int] | None = None,
    max_rank: int | None = None,
    noise: float | None = None,
    transform: str = "auto",
    refine: str = "auto",
    picture: bool = False,
    missing: float | None = None,
    mask: ArrayLike | None = None,
    holdout: float | None = None,
    index: str | Sequence[str] = (),
    value: str | Sequence[str] = (),
    aggregate: str | None = None,
    absent: str | None = None,
    na: str | float | Sequence[str | float] = (),
    categorical: str | Sequence[str] = (),
    seed: int = 0,
    workers: int = 1,
) -> Result:
    """Fill the NaN or masked cells of an array of two or more axes, as `sparsecli complete` does.

    The keywords are the command's flags; `mask` is true where a cell was measured. The result holds the
    datasets of a result file, such as `result["completed"]`, `result["std"]` and `result["factors/0"]`.
    A DataFrame of numbers is a matrix. With text or dates, or with `index` or `value`, it is read as the
    command reads a table. Raises `ValueError` for wrong input.
    """
    options = CompleteOptions.from_values(
        {
            "model": model,
            "prior": prior,
            "nonnegative": nonnegative,
            "rank": None if rank is None else np.atleast_1d(rank).tolist(),
            "max_rank": max_rank,
            "noise": noise,
            "transform": transform,
            "refine": refine,
            "picture": picture,
            "missing": missing,
            "holdout": holdout,
            "index": names(index),
            "value": names(value),
            "aggregate": aggregate,
            "absent": absent,
            "na": na,
            "categorical": names(categorical),
            "seed": seed,
            "workers": workers,
        }
    )
    as_listed = options.index or options.value or options.aggregate or options.absent
    if as_listed or needs_table(tensor, options):
        if mask is not None or picture or not is_frame(tensor):
            raise InputError("the keywords for a table need a DataFrame, and exclude mask and picture.")
        table = as_table(tensor, "The DataFrame", options, with_index=True)
        cells = table_tensor(table, options.index, options.value, counting=options.aggregate == "count")
    else:
        cells = array_tensor(with_nan(tensor), "The tensor")
    measured = None if mask is None else with_zeros(mask)
    return solved(options, functools.partial(complete_tensor, cells, measured, None, options))
