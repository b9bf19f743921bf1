"""Gaussian graphical models: two variables share an edge where the precision matrix Θ is not zero.

The graphical Lasso (Friedman, Hastie and Tibshirani, Biostatistics 9, 2008) proposes graphs, and the least
extended BIC, n·(tr SΘ − ln|Θ|) + penalty·edges, picks one (Foygel and Drton, NeurIPS 2010). Neighbourhood
selection regresses each variable on the others (Meinshausen and Bühlmann, Annals of Statistics 34, 2006).
"""

import math
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress
from sparsecli.regression.data import RegressionData
from sparsecli.regression.methods import Method
from sparsecli.regression.precision import DETERMINED, GraphicalLasso, Refit, refit
from sparsecli.regression.regression import tuned_model
from sparsecli.regression.validation import MIN_PATIENCE

# The path's penalties fall by this factor, until they have passed the best or reach mere chance, 1/√rows.
PATH_STEP = 0.7
# The path only proposes edges, so it is solved loosely. A fixed penalty is solved to the end.
PATH_TOLERANCE, TOLERANCE, MAX_STEPS = 5e-3, 1e-8, 10_000
PRUNING_ROUNDS = 4
FILLING_ROUNDS = 8


@dataclass(frozen=True, eq=False)
class Graph:
    """`precision` is that of the standardised variables, with zeros where there is no edge."""

    precision: Array
    penalty: float | None
    converged: bool

    def edges(self) -> tuple[Array, Array]:
        """The ends [edge, 2] and the partial correlation of each edge, from the strongest."""
        ends, roots = np.argwhere(np.triu(self.precision, 1)), np.sqrt(self.precision.diagonal())
        partial = -self.precision[tuple(ends.T)] / roots[ends].prod(axis=1)
        order = np.argsort(-np.abs(partial), kind="stable")
        return ends[order], partial[order]


def graphical_lasso(x: Array, penalty: float | None = None, progress: Progress = no_progress) -> Graph:
    """Without `penalty`: each graph of a path is refitted and pruned, and the extended BIC picks one."""
    rows, variables = x.shape
    correlations = x.T @ x / rows
    solver = GraphicalLasso(correlations)
    if penalty is not None:
        converged = solver.solve(penalty, TOLERANCE, MAX_STEPS)
        return Graph(solver.precision, penalty, converged)

    edge_penalty = math.log(rows) + 2 * math.log(variables) - 1
    largest = max(np.abs(correlations - np.eye(variables)).max(), 1e-9)
    steps = max(math.ceil(math.log(1 / math.sqrt(rows) / largest, PATH_STEP)), 1)
    best, best_score, best_step = Graph(np.eye(variables), largest, True), rows * variables, 0
    for step in range(1, steps + 1):
        solver.solve(penalty := largest * PATH_STEP**step, PATH_TOLERANCE, MAX_STEPS)
        edges = _edges(solver.precision)
        # A variable with nearly as many neighbours as there are rows would be fitted exactly.
        if step - best_step > MIN_PATIENCE or edges.sum(axis=0).max() > rows / 2:
            break
        fit = _pruned(correlations, refit(correlations, edges, solver.precision), rows, edge_penalty)
        if (score := rows * fit.misfit + edge_penalty * _edges(fit.precision).sum() / 2) < best_score - 1:
            best, best_score, best_step = Graph(fit.precision, penalty, fit.converged), score, step
        progress(step, steps)
    return best


def neighbourhoods(x: Array, method: Method, seed: int, progress: Progress = no_progress) -> Graph:
    """Regress each variable on the others, and keep an edge that both of its ends choose."""
    variables = x.shape[1]
    chosen, groups = np.zeros((variables, variables), bool), np.arange(variables - 1)
    for variable in range(variables):
        others = np.delete(np.arange(variables), variable)
        model = tuned_model(RegressionData(x[:, others], x[:, variable], groups), method, seed)
        chosen[variable, others[model.kept]] = True
        progress(variable + 1, variables)
    fit = refit(x.T @ x / len(x), chosen & chosen.T)
    return Graph(fit.precision, None, fit.converged)


def drawn_into_gaps(x: Array, gaps: Array, seed: int) -> Array:
    """Stochastic EM. Left at their means, the gaps would weaken true edges and make false ones."""
    x, random, (rows, variables) = x.copy(), np.random.default_rng(seed), x.shape
    for _ in range(FILLING_ROUNDS):
        shrinkage = variables / rows
        precision = np.linalg.inv((x.T @ x / rows + shrinkage * np.eye(variables)) / (1 + shrinkage))
        for variable in np.flatnonzero(gaps.any(axis=0)):
            missing, own = gaps[:, variable], precision[variable, variable]
            x[missing, variable] += (
                random.normal(0, own**0.5, missing.sum()) - x[missing] @ precision[variable]
            ) / own
    return x


def _pruned(correlations: Array, fit: Refit, rows: int, edge_penalty: float) -> Refit:
    """The weakest edges go first, as their rivals then grow stronger."""
    for remaining in reversed(range(PRUNING_ROUNDS)):
        edges, deviances = _edges(fit.precision), fit.deviances(rows)
        if (weak := edges & (deviances < edge_penalty / (1 + remaining / 2))).any():
            fit = refit(correlations, edges & ~weak, fit.precision)
    return fit


def _edges(precision: Array) -> Array:
    return np.asarray((precision != 0) & ~np.eye(len(precision), dtype=bool))


def determined_columns(x: Array) -> Array:
    """Which columns take part in a linear identity. With few rows, chance would give some."""
    if len(x) < 2 * x.shape[1]:
        return np.zeros(x.shape[1], bool)
    values, vectors = np.linalg.eigh(x.T @ x / len(x))
    return np.asarray(np.linalg.norm(vectors[:, values < DETERMINED], axis=1) > 0.1)
