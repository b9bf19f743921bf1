"""Which build of the kernels runs: the one with the widest vectors that this processor has, or none."""

import importlib
from typing import Any


def usable_builds() -> dict[str, Any]:
    """The installed builds that this processor can run, by instruction set, the fastest last."""
    builds: dict[str, Any] = {}
    try:
        builds["baseline"] = importlib.import_module("sparsecli.kernels._baseline")
        for name in builds["baseline"].instruction_sets():
            builds[name] = importlib.import_module(f"sparsecli.kernels._{name}")
    except ModuleNotFoundError:
        pass  # The install had no compiler, or one too old for the wider vectors.
    return builds


compiled: Any
"""The build in use; None without one."""
_name, compiled = [("", None), *usable_builds().items()][-1]
DESCRIPTION = f"compiled kernels, {_name}" if compiled else "NumPy kernels: installed without a C compiler"
