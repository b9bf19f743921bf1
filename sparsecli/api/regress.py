"""`sparsecli.regress`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sparsecli.api.calls import solved
from sparsecli.core.result import Result
from sparsecli.jobs.regress.job import regress_sample
from sparsecli.jobs.regress.sample import array_sample
from sparsecli.options.regress import RegressOptions


def regress(
    x: ArrayLike,
    y: ArrayLike,
    *,
    predict: ArrayLike | None = None,
    method: str = "auto",
    prior: str | None = None,
    penalty: float | None = None,
    group: Sequence[Sequence[int | str] | str] = (),
    task: str | None = None,
    no_intercept: bool = False,
    level: float | Sequence[float] = 95,
    seed: int = 0,
) -> Result:
    """Regress `y` [row] on `x` [row, feature], with NaN at gaps, as `sparsecli regress` does.

    The keywords are the command's flags. `predict` holds new rows of `x`. Each `group` lists its features by
    number or by name; a pandas table's are its columns, and others are x0, x1, … The result holds the
    datasets of a result file, such as `result["coefficient"]`. Raises `ValueError` for wrong input.
    """

    def named(feature: int | str) -> str:
        if isinstance(feature, str):
            return feature
        return str(x.columns[feature]) if hasattr(x, "columns") else f"x{feature}"

    options = RegressOptions.from_values(
        {
            "method": method,
            "prior": prior,
            "penalty": penalty,
            "group": [
                members if isinstance(members, str) else ",".join(map(named, members)) for members in group
            ],
            "task": task,
            "no_intercept": no_intercept,
            "level": np.atleast_1d(level).tolist(),
            "seed": seed,
        }
    )
    sample = array_sample("the call", x, y, predict, None, options)
    return solved(options, lambda _, progress: regress_sample(sample, options, progress))
