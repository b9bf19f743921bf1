"""The solver commands. Each has a module of its name in `options`, `jobs`, `plots` and `api`."""

from sparsecli.options.base import SolverOptions
from sparsecli.options.complete import CompleteOptions
from sparsecli.options.design import DesignOptions
from sparsecli.options.forecast import ForecastOptions
from sparsecli.options.graph import GraphOptions
from sparsecli.options.impute import ImputeOptions
from sparsecli.options.prune import PruneOptions
from sparsecli.options.reconstruct import ReconstructOptions
from sparsecli.options.regress import RegressOptions
from sparsecli.options.restore import RestoreOptions

_MODELS: list[type[SolverOptions]] = [
    ForecastOptions,
    ReconstructOptions,
    DesignOptions,
    RestoreOptions,
    RegressOptions,
    GraphOptions,
    CompleteOptions,
    ImputeOptions,
    PruneOptions,
]

COMMANDS = {model.command: model for model in _MODELS}
