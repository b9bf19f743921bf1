"""Variational inference under any scale-mixture prior, whose scale is learned from the same bound.

It takes turns between the Gaussian posterior of covariance (xᴴx + Γ⁻¹)⁻¹, and each group's 1/γ = E[1/γ] at
its expected squared norm (Palmer, Wipf, Kreutz-Delgado and Rao, NeurIPS 2005).
"""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.priors import Prior
from sparsecli.regression.posterior import CoefficientPosterior
from sparsecli.regression.problem import MAX_ROUNDS, RegressionFit, RegressionProblem, squared_norm
from sparsecli.regression.relevance import noise_variance, sequential

INNER_STEPS = 10
# It has settled when the fitted values move by less than this share of the noise.
TOLERANCE = 3e-3
# A feature is dropped when its prior variance is under this share of its standard error's square.
NEGLIGIBLE = 0.02


def variational(
    prior: Prior, problem: RegressionProblem, penalty: float, start: RegressionFit | None = None
) -> RegressionFit:
    """A group's precision comes from its posterior mean square. The noise is that of a sparse fit."""
    sparse = sequential(problem, penalty)
    noise, groups = noise_variance(problem, sparse), problem.groups
    variances = np.maximum(sparse.variances, NEGLIGIBLE / problem.x.rows)
    sizes, fitted = problem.parts * np.bincount(groups), np.zeros_like(problem.y)
    scale, converged = float(np.median(variances)), False
    for _ in range(MAX_ROUNDS):
        posterior = CoefficientPosterior(problem, variances)
        before, fitted = fitted, problem.x.apply(posterior.mean)
        if converged := squared_norm(fitted - before) / problem.x.rows < TOLERANCE**2 * noise:
            break
        # What the rest of the model says of each coefficient stays fixed, while its own variance moves.
        posterior_variances = np.maximum(posterior.variances(), 1e-12 * variances)
        evidence, natural_means = (
            np.maximum(1 / posterior_variances - 1 / variances, 0),
            np.abs(posterior.mean) / posterior_variances,
        )
        for _ in range(INNER_STEPS):
            posterior_variances = 1 / (evidence + 1 / variances)
            energies = problem.parts * np.bincount(
                groups, (natural_means * posterior_variances) ** 2 / noise + posterior_variances
            )
            precisions = _precisions(prior, energies / scale, sizes) / scale
            scale *= precisions @ energies / sizes.sum()
            variances = np.minimum(1 / precisions[groups], problem.likelihood.max_effect_variance)
    variances[variances < NEGLIGIBLE / problem.x.norms] = 0
    return RegressionFit(CoefficientPosterior(problem, variances).mean, variances, bool(converged))


def _precisions(prior: Prior, energies: Array, sizes: Array) -> Array:
    precisions = np.empty(len(sizes))
    for size in np.unique(sizes).tolist():
        precisions[sizes == size] = prior.precision(energies[sizes == size], size)
    return precisions
