"""ℓ₁ penalties: minimise ‖y − xβ‖²/2n + penalty·Σ weight·‖β of a group‖, by an active set.

These are the Lasso (Tibshirani, JRSS B 58, 1996), the elastic net (Zou and Hastie, JRSS B 67, 2005), the
group Lasso (Yuan and Lin, JRSS B 68, 2006) and the adaptive Lasso (Zou, JASA 101, 2006).
"""

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.optimize import minimize

from sparsecli.core.arrays import Array
from sparsecli.regression.problem import MAX_ROUNDS, RegressionFit, RegressionProblem

# The path falls by this factor from one penalty to the next, and so many times: to 1e-8 of the first.
PATH_STEP, PATH_LENGTH = 0.8, 84
# The elastic net's ridge over its ℓ₁ penalty, for a standardised target. More keeps more features.
RIDGE = 3.0
# Each round admits this many groups, and a tenth of those that it has.
ADMITTED = 5
# The optimality conditions may be off by this share of the penalty: for single real features, and otherwise.
EXACT_SLACK, SLACK = 1e-7, 1e-3
# Keeps a Gram matrix of more features than rows invertible.
_JITTER = 1e-12


def lasso(problem: RegressionProblem, penalty: float, start: RegressionFit | None = None) -> RegressionFit:
    """Every feature on its own."""
    return weighted_lasso(problem, np.full(problem.x.features, penalty * problem.x.rows), start)


def group_lasso(
    problem: RegressionProblem, penalty: float, start: RegressionFit | None = None
) -> RegressionFit:
    """A group's weight is the root of its size."""
    return _by_variances(
        problem, problem.groups, penalty * problem.x.rows * np.sqrt(np.bincount(problem.groups)), start
    )


def elastic_net(
    problem: RegressionProblem, penalty: float, start: RegressionFit | None = None
) -> RegressionFit:
    """The Lasso plus a ridge, which lets correlated features share an effect."""
    threshold = penalty * problem.x.rows
    std = problem.likelihood.response_std(problem.energy / problem.x.rows)
    return weighted_lasso(problem, np.full(problem.x.features, threshold), start, RIDGE * threshold / std)


def adaptive_lasso(
    problem: RegressionProblem, penalty: float, start: RegressionFit | None = None
) -> RegressionFit:
    """The Lasso, and then again with weights inverse to its coefficients."""
    first = lasso(problem, penalty, start)
    thresholds = np.full(len(first.coefficients), np.inf)
    thresholds[first.kept] = problem.x.rows * 2 * penalty**2 / np.abs(first.coefficients[first.kept])
    return weighted_lasso(problem, thresholds, first)


def lasso_penalties(problem: RegressionProblem) -> Array:
    """From the least that keeps no feature, to the widest Laplace prior that the likelihood allows."""
    thresholds = (np.abs(problem.correlations).max() or 1) * PATH_STEP ** np.arange(PATH_LENGTH)
    weakest = np.sqrt(2 / problem.likelihood.max_effect_variance)
    return np.asarray(np.maximum(thresholds, weakest) / problem.x.rows)


def weighted_lasso(
    problem: RegressionProblem, thresholds: Array, start: RegressionFit | None, ridge: float = 0
) -> RegressionFit:
    """Minimise ‖y − xβ‖²/2 + Σ threshold·|β| + ridge·‖β‖²/2."""
    if problem.parts == 2:
        return _by_variances(problem, np.arange(len(thresholds)), thresholds, start, ridge)
    coefficients = np.zeros(len(thresholds)) if start is None else start.coefficients.copy()
    converged = False
    for turn in range(MAX_ROUNDS):
        gradient, kept = problem.x.correlate(problem.residual(coefficients)), np.flatnonzero(coefficients)
        admitted = _most_violating(np.abs(gradient) / thresholds, kept, EXACT_SLACK)
        if converged := turn > 0 and not len(admitted):
            break
        working = np.append(kept, admitted)
        signs = np.sign(np.append(coefficients[kept], gradient[admitted]))
        x = problem.x.columns(working)
        target = problem.correlations[working] - signs * thresholds[working]
        coefficients[working] = _with_signs(
            x.T @ x + ridge * np.eye(len(working)), target, signs, coefficients[working]
        )
    kept = np.flatnonzero(coefficients)
    return RegressionFit.of(
        problem,
        kept,
        coefficients[kept],
        1 / (ridge + thresholds[kept] / np.abs(coefficients[kept])),
        converged,
    )


def _with_signs(gram: Array, target: Array, signs: Array, values: Array) -> Array:
    """Head for the solution of gram·β = target, and drop each coefficient that would change its sign."""
    gram[np.diag_indices_from(gram)] *= 1 + _JITTER
    free = np.arange(len(values))
    while len(free):
        # These systems are so small that SciPy's wrappers would take longer than LAPACK does.
        _, goal, failed = dposv(gram[free][:, free], target[free])
        if failed:
            raise np.linalg.LinAlgError("The Gram matrix is not positive definite.")
        crossing = goal * signs[free] < 0
        if not crossing.any():
            values[free] = goal
            break
        reach = np.divide(values[free], values[free] - goal, out=np.full(len(free), np.inf), where=crossing)
        values[free] += reach.min() * (goal - values[free])
        values[free[reach == reach.min()]] = 0
        free = free[reach > reach.min()]
    return values


def _by_variances(
    problem: RegressionProblem,
    groups: Array,
    thresholds: Array,
    start: RegressionFit | None,
    ridge: float = 0,
) -> RegressionFit:
    """As t·‖β‖ = min over γ of (‖β‖²/γ + t²γ)/2, the problem is smooth and convex in the variances γ ≥ 0."""
    variances, coefficients = np.zeros(len(thresholds)), np.zeros(len(groups), problem.x.dtype)
    if start is not None:
        coefficients = start.coefficients.copy()
        variances = np.sqrt(np.bincount(groups, np.abs(coefficients) ** 2)) / thresholds
    converged = False
    for turn in range(MAX_ROUNDS):
        gradient = np.sqrt(
            np.bincount(groups, np.abs(problem.x.correlate(problem.residual(coefficients))) ** 2)
        )
        kept = np.flatnonzero(variances)
        admitted = _most_violating(gradient / thresholds, kept, SLACK)
        if converged := not len(admitted) and (turn > 0 or not len(kept)):
            break
        working = np.sort(np.append(kept, admitted))
        features = np.flatnonzero(np.isin(groups, working))
        members = np.searchsorted(working, groups[features])
        variances[working], coefficients[features] = _best_variances(
            problem, features, members, thresholds[working], variances[working], ridge
        )
        if converged := len(admitted) > 0 and turn > 0 and not variances[admitted].any():
            break
    return RegressionFit(coefficients, (variances / (1 + ridge * variances))[groups], converged)


def _best_variances(
    problem: RegressionProblem, features: Array, members: Array, thresholds: Array, start: Array, ridge: float
) -> tuple[Array, Array]:
    x, target = problem.x.columns(features), problem.correlations[features]
    gram = x.T.conj() @ x + ridge * np.eye(len(features))
    # In these units the cost curves about equally along every variance.
    curvatures = np.bincount(members, gram.diagonal().real) / np.bincount(members)
    units = np.sqrt((start + 1 / curvatures) / thresholds**2)
    units *= np.mean(start + 1 / curvatures) / np.mean(units)
    size = np.mean(thresholds**2 * units)

    def solve(variances: Array) -> Array:
        roots = np.sqrt(variances)[members]
        return np.asarray(
            roots * np.linalg.solve(roots[:, None] * gram * roots + np.eye(len(gram)), roots * target)
        )

    def cost(scaled: Array) -> tuple[float, Array]:
        variances = scaled * units
        coefficients = solve(variances)
        gradient = np.bincount(members, np.abs(target - gram @ coefficients) ** 2)
        value = thresholds**2 @ variances - np.vdot(target, coefficients).real
        return value / size, (thresholds**2 - gradient) * units / size

    options = {"maxiter": 200, "ftol": 1e-15, "gtol": SLACK / 2}
    found = minimize(
        cost, start / units, (), "L-BFGS-B", True, bounds=[(0, None)] * len(start), options=options
    )
    return found.x * units, solve(found.x * units)


def _most_violating(ratios: Array, kept: Array, slack: float) -> Array:
    ratios[kept] = 0
    violating = np.flatnonzero(ratios > 1 + slack)
    return np.asarray(violating[np.argsort(-ratios[violating], kind="stable")[: ADMITTED + len(kept) // 10]])
