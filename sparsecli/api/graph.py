"""`sparsecli.graph`."""

from numpy.typing import ArrayLike

from sparsecli.api.calls import solved
from sparsecli.core.result import Result
from sparsecli.jobs.graph import graph_of
from sparsecli.jobs.matrices import array_features
from sparsecli.options.graph import GraphOptions


def graph(
    x: ArrayLike,
    *,
    method: str = "glasso",
    solver: str | None = None,
    penalty: float | None = None,
    seed: int = 0,
) -> Result:
    """Find the graph of the columns of `x` [row, variable], with NaN at gaps, as `sparsecli graph` does.

    The keywords are the command's flags. The result holds the datasets of a result file, such as
    `result["precision"]` and `result["edges"]`. Raises `ValueError` for wrong input.
    """
    options = GraphOptions.from_values({"method": method, "solver": solver, "penalty": penalty, "seed": seed})
    return solved(options, lambda _, progress: graph_of("x", array_features(x, "x"), options, progress))
