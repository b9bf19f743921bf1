"""`sparsecli.prune`."""

import os
from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike

from sparsecli.api.arguments import (
    as_column,
    as_table,
    column_names,
    in_order_of,
    names,
    needs_table,
    with_nan,
)
from sparsecli.api.calls import solved
from sparsecli.core.errors import InputError
from sparsecli.core.result import Result
from sparsecli.formats.arrays.example_tables import table_examples
from sparsecli.formats.arrays.examples import checked
from sparsecli.formats.tables.table import Column, Table
from sparsecli.jobs.prune.solve import prune_examples
from sparsecli.options.prune import PruneOptions


def prune(
    x: ArrayLike | Mapping[str, ArrayLike],
    y: ArrayLike | None = None,
    *,
    x_test: ArrayLike | Mapping[str, ArrayLike] | None = None,
    y_test: ArrayLike | None = None,
    network: str | os.PathLike[str] | None = None,
    hidden: str | int | Sequence[int] | None = None,
    channels: str | int | Sequence[int] | None = None,
    task: str | None = None,
    prior: str = "normal-jeffreys",
    keep: float | None = None,
    budget: str = "parameters",
    epochs: int | None = None,
    round: int | None = None,
    freeze: str | Sequence[str] = (),
    adversarial: float | None = None,
    na: str | float | Sequence[str | float] = (),
    categorical: str | Sequence[str] = (),
    seed: int = 0,
) -> Result:
    """Make a neural network smaller, as `sparsecli prune` does.

    Args:
        x: Inputs [row, ...], without gaps. A DataFrame with text or dates is read as the command reads a
            table. For a network of several inputs, a dictionary of arrays by their names.
        y: Their labels or numbers. Without them, the targets are the outputs of `network`.
        x_test: Test inputs. Without them, some rows of `x` are held out.
        y_test: The targets of `x_test`.
        network: The path of a trained network in ONNX. Without it, one is trained.
        hidden: Train a network with hidden layers of these widths. Without it or `network`: 300,100.
        channels: For pictures: put convolutional blocks of these widths before the hidden layers. Each halves
            the sides.
        task: Without it: told from the targets and the network.
        prior: normal-jeffreys, student-t, laplace, generalised-hyperbolic or horseshoe remove nodes; ibp
            removes links.
        keep: The share of the dense network's parameters to keep. Without it: the data decides.
        budget: What pruning saves, and what `keep` is a share of.
        epochs: Passes over the data in dense training, and again in pruning; 0 refits `network` by regression
            alone. Without it: more for less data, and none for a large network.
        round: Keep widths at multiples of this. Without it: 8 for convolutions, else 1.
        freeze: Leave these layers of `network` as they are: names in its file, globs, or numbers.
        adversarial: Train and score against PGD attacks that move each input by up to EPS, in the data's
            units.
        na: Texts or numbers that mark a missing value in a table.
        categorical: Columns that hold categories, even if they look like numbers.
        seed: The seed of every random choice.

    Returns:
        The datasets of a result file. `result["onnx"].tobytes()` is the pruned network's file.

    Raises:
        ValueError: The input or a keyword is wrong.
    """
    options = PruneOptions.from_values(
        {
            "network": network,
            "hidden": hidden,
            "channels": channels,
            "task": task,
            "prior": prior,
            "keep": keep,
            "budget": budget,
            "epochs": epochs,
            "round": round,
            "freeze": names(freeze),
            "adversarial": adversarial,
            "na": na,
            "categorical": names(categorical),
            "seed": seed,
        }
    )
    if y is None and network is None:
        raise InputError("give the targets y, or a network to learn from.")
    if isinstance(x, Mapping) or isinstance(x_test, Mapping):
        examples = checked(x, y, x_test, y_test)
    elif needs_table(x, options):
        test = None if x_test is None else _with_targets(x_test, y_test, "_test", options)
        examples = table_examples(*_with_targets(x, y, "", options), test)
    else:
        if set(column_names(x)) == set(column_names(x_test)):
            x_test = in_order_of(x, x_test, "The test rows")
        examples = checked(*(None if part is None else with_nan(part) for part in (x, y, x_test, y_test)))
    return solved(options, lambda _, progress: prune_examples(examples, options, progress))


def _with_targets(
    x: ArrayLike, y: ArrayLike | None, suffix: str, options: PruneOptions
) -> tuple[Table, Column | None]:
    table = as_table(x, f"x{suffix}", options)
    return table, None if y is None else as_column(y, f"y{suffix}", table, options)
