"""`sparsecli.prune`."""

import os
from collections.abc import Sequence

from numpy.typing import ArrayLike

from sparsecli.api.calls import solved
from sparsecli.core.errors import InputError
from sparsecli.core.result import Result
from sparsecli.jobs.prune.examples import checked
from sparsecli.jobs.prune.job import prune_examples
from sparsecli.options.prune import PruneOptions


def prune(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    x_test: ArrayLike | None = None,
    y_test: ArrayLike | None = None,
    network: str | os.PathLike[str] | None = None,
    hidden: str | int | Sequence[int] | None = None,
    task: str | None = None,
    prior: str = "normal-jeffreys",
    keep: float | None = None,
    budget: str = "parameters",
    epochs: int | None = None,
    adversarial: float | None = None,
    seed: int = 0,
) -> Result:
    """Prune a network on inputs [row, ...] and their targets, as `sparsecli prune` does.

    The keywords are the command's flags; `network` is the path of an ONNX file. The result holds the datasets
    of a result file, and `result["onnx"].tobytes()` is the pruned network's file. Raises `ValueError` for
    wrong input.
    """
    options = PruneOptions.from_values(
        {
            "network": network,
            "hidden": hidden,
            "task": task,
            "prior": prior,
            "keep": keep,
            "budget": budget,
            "epochs": epochs,
            "adversarial": adversarial,
            "seed": seed,
        }
    )
    if y is None and network is None:
        raise InputError("give the targets y, or a network to learn from.")
    return solved(
        options, lambda _, progress: prune_examples(checked(x, y, x_test, y_test), options, progress)
    )
