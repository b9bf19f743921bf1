"""What a low rank leaves of one column: a Bayesian ridge regression on groups of features.

Each group has one prior variance, which MacKay's updates learn (Neural Computation 4, 1992). A group that
explains nothing is switched off, so a table that is of low rank stays as the factors fill it.
"""

import numpy as np

from sparsecli.core.arrays import Array

UPDATES = 8
# The number of hinges is this, or one for so many rows if that is fewer.
MAX_HINGES, ROWS_PER_HINGE = 400, 4
INPUTS_PER_HINGE = 3


def hinges(inputs: Array, relevance: Array, known: int, random: np.random.Generator) -> Array:
    """Ramps along random directions of a few inputs each. They bend at some of the first `known` rows."""
    count = min(MAX_HINGES, known // ROWS_PER_HINGE)
    chosen = random.choice(len(relevance), (INPUTS_PER_HINGE, count), p=relevance / relevance.sum())
    directions = np.zeros((len(relevance), count))
    for number, picks in enumerate(chosen):
        directions[picks, np.arange(count)] += random.normal(size=count) * (
            np.arange(count) % INPUTS_PER_HINGE >= number
        )
    projected = inputs @ (directions / np.linalg.norm(directions, axis=0))
    ramps = np.maximum(projected - projected[random.integers(known, size=count), np.arange(count)], 0)
    return np.asarray(np.minimum(ramps, ramps[:known].max(axis=0)))


def corrections(groups: list[Array], residuals: Array, weights: Array) -> Array:
    """The fit to `residuals` [known row, output], for features [row, feature] that start with those rows.

    A known row gets the fit that leaves it out, so its error is like that of a gap.
    """
    known = len(residuals)
    groups = [group for group in groups if group.shape[1]]
    owners = np.repeat(np.arange(len(groups)), [group.shape[1] for group in groups])
    design, roots = np.hstack(groups), np.sqrt(weights / weights.mean())[:, None]
    design -= np.average(design[:known], axis=0, weights=weights)
    weighted, targets = roots * design[:known], roots * residuals
    gram, moments, energy = weighted.T @ weighted, weighted.T @ targets, np.vdot(targets, targets)
    sizes = np.bincount(owners, gram.diagonal()) + 1e-9
    penalties = 10 * sizes / known
    for _ in range(UPDATES):
        covariance = np.linalg.inv(gram + np.diag(penalties[owners]))
        coefficients = covariance @ moments
        determined = np.bincount(owners, np.maximum(1 - penalties[owners] * covariance.diagonal(), 0))
        misfit = energy + np.vdot(coefficients, gram @ coefficients - 2 * moments)
        noise = max(misfit, 0) / max(known - determined.sum(), 1)
        squares = np.bincount(owners, np.vecdot(coefficients, coefficients)) + 1e-300
        penalties = np.clip(noise * determined / squares, 1e-8 * sizes, 1e4 * sizes)
    fit = design @ coefficients
    leverage = np.minimum(np.vecdot(weighted @ covariance, weighted), 0.99)[:, None]
    fit[:known] = residuals - (residuals - fit[:known]) / (1 - leverage)
    return np.asarray(fit)
