"""`sparsecli.complete`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from sparsecli.batch.piece_map import PieceMap
from sparsecli.core.progress import no_progress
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
    values = (
        np.ma.filled(tensor * 1.0, np.nan) if isinstance(tensor, np.ma.MaskedArray) else np.asarray(tensor)
    )
    measured = None if mask is None else np.asarray(mask)
    with threadpool_limits(1), PieceMap(options.workers or 1) as piece_map:
        datasets, report = complete_tensor(
            array_tensor(values, "The tensor"), measured, None, options, piece_map, no_progress
        )
    return Result.of(options.command, datasets, report, {"options": options.settings(), "seed": seed})
