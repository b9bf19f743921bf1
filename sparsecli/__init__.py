"""Sparsity-aware Bayesian learning with nothing to tune.

The names in `__all__` are the public API. Every other module is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

from sparsecli.core.version import __version__ as __version__

if TYPE_CHECKING:
    from sparsecli.api.complete import complete
    from sparsecli.api.design import design
    from sparsecli.api.forecast import forecast
    from sparsecli.api.graph import graph
    from sparsecli.api.impute import impute
    from sparsecli.api.load import load
    from sparsecli.api.prune import prune
    from sparsecli.api.reconstruct import reconstruct
    from sparsecli.api.regress import regress
    from sparsecli.api.restore import restore
    from sparsecli.api.run import run

__all__ = [
    "complete",
    "design",
    "forecast",
    "graph",
    "impute",
    "load",
    "prune",
    "reconstruct",
    "regress",
    "restore",
    "run",
]


def __getattr__(name: str) -> Any:
    # Importing on first use keeps NumPy out of `sparsecli --help`.
    if name in __all__:
        return getattr(importlib.import_module(f"sparsecli.api.{name}"), name)
    raise AttributeError(f"module 'sparsecli' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
