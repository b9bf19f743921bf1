"""`sparsecli.graph`."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from sparsecli.api.arguments import as_table, category_names, column_names, names, needs_table, with_nan
from sparsecli.api.calls import solved
from sparsecli.core.result import Result
from sparsecli.formats.arrays.matrices import array_features
from sparsecli.jobs.graph.read import table_variables
from sparsecli.jobs.graph.solve import graph_of
from sparsecli.options.graph import GraphOptions


def graph(
    x: ArrayLike,
    *,
    method: str = "glasso",
    solver: str | None = None,
    penalty: float | None = None,
    transform: str = "auto",
    ignore: str | Sequence[str] = (),
    na: str | float | Sequence[str | float] = (),
    categorical: str | Sequence[str] = (),
    seed: int = 0,
) -> Result:
    """Find which columns depend on each other, as `sparsecli graph` does.

    Args:
        x: [row, variable], with NaN at gaps. A DataFrame with text or dates is read as the command reads a
            table.
        method: The graphical Lasso, or one sparse regression for each column.
        solver: The regressions of neighbourhood: ard, ard-l1, omp, lasso or adaptive-lasso. Without it:
            ard.
        penalty: Fix the penalty of glasso, on standardised columns: scikit-learn's alpha.
        transform: Replace columns by the normal scores of their ranks: the skewed ones, none, or all (rank).
        ignore: Columns to leave out.
        na: Texts or numbers that mark a missing value in a table.
        categorical: Columns that hold categories, even if they look like numbers.
        seed: The seed of every random choice.

    Returns:
        The datasets of a result file. `result["edges"]` lists the pairs, from the strongest.

    Raises:
        ValueError: The input or a keyword is wrong.
    """
    options = GraphOptions.from_values(
        {
            "method": method,
            "solver": solver,
            "penalty": penalty,
            "transform": transform,
            "ignore": names(ignore),
            "na": na,
            "categorical": names(categorical) + category_names(x),
            "seed": seed,
        }
    )
    if options.ignore or needs_table(x, options):
        features = table_variables(as_table(x, "x", options), options)
    else:
        features = array_features(with_nan(x), "x", column_names(x))
    return solved(options, lambda _, progress: graph_of("x", features, options, progress))
