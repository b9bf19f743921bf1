"""`sparsecli.complete`."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sparsecli.api.arguments import as_table, is_frame, names, needs_table, with_nan, with_zeros
from sparsecli.api.calls import solved
from sparsecli.core.errors import InputError
from sparsecli.core.result import Result
from sparsecli.formats.arrays.tensors import array_tensor
from sparsecli.jobs.complete.read import tensor_of_table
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
    likelihood: str = "auto",
    min: float | None = None,
    max: float | None = None,
    seed: int = 0,
    workers: int = 1,
) -> Result:
    """Fill the gaps of a tensor and decompose it, as `sparsecli complete` does.

    Args:
        tensor: An array of two or more axes, with NaN at gaps. A DataFrame of numbers is a matrix. With
            text or dates, or with `index` or `value`, it is read as the command reads a table.
        model: CP, Tucker or tensor train. Without it: cp, and for a picture a smooth tt.
        prior: On the components: normal-jeffreys, student-t, laplace, generalised-hyperbolic or horseshoe.
        nonnegative: Keep CP's factors from being negative, so that they read as groups.
        rank: Fix the rank; or one for each of Tucker's modes or the train's bonds, as in 4,5,6.
        max_rank: The highest rank to try. Without it: 100 for cp, 40 for tucker, 24 for tt.
        noise: Fix the noise's standard deviation, in the units that are fitted.
        transform: Fit the values, their square roots or log(1 + value). auto tries the first two on hidden
            cells.
        refine: Average several fits, and correct them from neighbouring cells. auto: if the residuals ask
            for it.
        picture: Take an array for a picture: rows, columns and perhaps channels.
        missing: Cells of this value are missing, as NaN is.
        mask: True where measured.
        holdout: First hide this share of the cells, and score the fill.
        index: The columns of a table that are modes.
        value: The columns of a table that hold values.
        aggregate: How to combine the rows of one cell. count needs no values.
        absent: What a cell without a row means: unknown, or zero. Without it: gap, but zero for counts.
        na: Texts or numbers that mark a missing value in a table.
        categorical: Columns that hold categories, even if they look like numbers.
        likelihood: gaussian or counts. auto: counts for whole numbers that are often 0 or 1.
        min: No fill lies below this value.
        max: No fill lies above this value.
        seed: The seed of every random choice.
        workers: The processes to use.

    Returns:
        The datasets of a result file. `result["completed"]` and `result["std"]` have the tensor's shape.

    Raises:
        ValueError: The input or a keyword is wrong.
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
            "likelihood": likelihood,
            "min": min,
            "max": max,
            "seed": seed,
            "workers": workers,
        }
    )
    as_listed = options.index or options.value or options.aggregate or options.absent
    if as_listed or needs_table(tensor, options):
        if mask is not None or picture or not is_frame(tensor):
            raise InputError("the keywords for a table need a DataFrame, and exclude mask and picture.")
        table = as_table(tensor, "The DataFrame", options, with_index=True)
        cells = tensor_of_table(table, options)
    else:
        cells = array_tensor(with_nan(tensor), "The tensor")
    measured = None if mask is None else with_zeros(mask)
    return solved(options, functools.partial(complete_tensor, cells, measured, None, options))
