"""`sparsecli.impute`."""

import functools
from collections.abc import Sequence

from numpy.typing import ArrayLike

from sparsecli.api.arguments import as_table, category_names, names
from sparsecli.api.calls import solved
from sparsecli.core.result import Result
from sparsecli.jobs.impute.solve import impute_table
from sparsecli.options.impute import ImputeOptions


def impute(
    table: ArrayLike,
    *,
    holdout: float = 0.1,
    samples: int = 0,
    time: str | None = None,
    id: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    missing: str | float | Sequence[str | float] = (),
    na: str | float | Sequence[str | float] = (),
    categorical: str | Sequence[str] = (),
    seed: int = 0,
    workers: int = 1,
) -> Result:
    """Fill the blanks of a table, as `sparsecli impute` does.

    Args:
        table: A DataFrame, or an array [row, column] with NaN at gaps. An index that does more than number
            the rows comes first among the columns.
        holdout: Check the fill on this share of the cells, hidden like the real gaps. 0 skips the check.
        samples: Draw this many tables for multiple imputation.
        time: The column that orders the rows. Without it: one of dates, or else the table's order.
        id: Columns that tell whose rows are neighbours, such as a patient.
        ignore: Columns to neither use nor fill.
        missing: Cells of these values are missing too, as with `na`.
        na: Texts or numbers that mark a missing value.
        categorical: Columns that hold categories, even if they look like numbers.
        seed: The seed of every random choice.
        workers: The processes to use.

    Returns:
        The datasets of a result file. `result["table"]` has every cell as text, `result["completed"]` the
        numbers, and `result["std"]` or `result["probability"]` says how sure each fill is.

    Raises:
        ValueError: The input or a keyword is wrong.
    """
    options = ImputeOptions.from_values(
        {
            "holdout": holdout,
            "samples": samples,
            "time": time,
            "id": names(id),
            "ignore": names(ignore),
            "missing": missing,
            "na": na,
            "categorical": names(categorical) + category_names(table),
            "seed": seed,
            "workers": workers,
        }
    )
    cells = as_table(table, "The table", options, with_index=True)
    return solved(options, functools.partial(impute_table, cells, None, options))
