"""What the array-level functions share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import threadpool_limits

from sparsecli.batch.piece_map import PieceMap
from sparsecli.core.progress import Progress, no_progress
from sparsecli.core.result import Datasets, Report, Result
from sparsecli.jobs.context import OrderedMap
from sparsecli.options.base import SolverOptions


def solved(
    options: SolverOptions, solve: Callable[[OrderedMap, Progress], tuple[Datasets, Report]]
) -> Result:
    """Run a job in this process, on one BLAS thread as a worker would, so that the bits are the same."""
    with threadpool_limits(1), PieceMap(options.workers or 1) as piece_map:
        datasets, report = solve(piece_map, no_progress)
    return Result.of(options.command, datasets, report, {"options": options.settings(), "seed": options.seed})


def with_nan(values: ArrayLike) -> NDArray[Any]:
    """A plain array, in which what a masked array hid is NaN."""
    return np.ma.filled(values * 1.0, np.nan) if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
