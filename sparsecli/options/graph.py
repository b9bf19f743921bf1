"""Options of `sparsecli graph`."""

from typing import Literal, Self

from pydantic import model_validator

from sparsecli.options.base import flag
from sparsecli.options.table import TableOptions


class GraphOptions(TableOptions):
    """Find which columns depend on each other, once all the other columns are known.

    The edges are chosen by the data, and come with their partial correlations and probabilities.
    """

    command = "graph"
    input_name = "TABLE"
    input_help = "A table in CSV, Excel or Parquet; or an array x in HDF5, .npy, .npz or MATLAB."
    exports = (".csv",)
    examples = (
        "sparsecli graph plant.csv -o edges.csv --plot graph.png",
        "sparsecli graph genes.csv --method neighbourhood --ignore batch",
    )

    ignore: tuple[str, ...] = flag((), "A column to leave out.", metavar="COLUMN", panel="Table")
    method: Literal["glasso", "neighbourhood"] = flag(
        "glasso", "The graphical Lasso, or one sparse regression for each column."
    )
    solver: Literal["ard", "ard-l1", "omp", "lasso", "adaptive-lasso"] | None = flag(
        None,
        "The regressions of neighbourhood: ard, ard-l1, omp, lasso or adaptive-lasso. Without it: ard.",
        metavar="NAME",
    )
    penalty: float | None = flag(
        None, "Fix the penalty of glasso, on standardised columns: scikit-learn's alpha.", gt=0
    )
    transform: Literal["auto", "none", "rank"] = flag(
        "auto", "Replace columns by the normal scores of their ranks: the skewed ones, none, or all."
    )

    @model_validator(mode="after")
    def _fits_the_method(self) -> Self:
        if self.solver and self.method != "neighbourhood":
            raise ValueError("solver needs the method neighbourhood.")
        if self.penalty is not None and self.method != "glasso":
            raise ValueError("penalty needs the method glasso.")
        return self
