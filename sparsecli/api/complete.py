"""`sparsecli.complete`."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sparsecli.api.calls import solved, with_nan
from sparsecli.core.result import Result
from sparsecli.formats.tensors import array_tensor
from sparsecli.jobs.complete.job import complete_tensor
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
    seed: int = 0,
    workers: int = 1,
) -> Result:
    """Fill the NaN or masked cells of an array of two or more axes, as `sparsecli complete` does.

    The keywords are the command's flags; `mask` is true where a cell was measured. The result holds the
    datasets of a result file, such as `result["completed"]`, `result["std"]` and `result["factors/0"]`.
    Raises `ValueError` for wrong input.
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
            "seed": seed,
            "workers": workers,
        }
    )
    cells, measured = array_tensor(with_nan(tensor), "The tensor"), None if mask is None else np.asarray(mask)
    return solved(options, functools.partial(complete_tensor, cells, measured, None, options))
