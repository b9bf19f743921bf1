"""Score tests on a linear model's residuals, for what it misses. They cost far less than a fit of kernels."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from sparsecli.core.arrays import Array
from sparsecli.regression.data import RegressionData, by_score
from sparsecli.regression.model import RegressionModel

MAX_ROWS = 20_000
# A feature is cut into this many equal bins, within so many standard deviations of its mean.
BINS, REACH = 12, 2.5
MAX_PAIRED_FEATURES = 60
BLOCK_VALUES = 100_000
# A pattern must be less likely than this, even after it has explained so much of the residuals' variance. A
# larger chance finds weaker curves, and spends more time on straight lines.
MAX_CHANCE, MIN_SHARE = 0.01, 1e-3


@dataclass(frozen=True, eq=False)
class Screen:
    """For each feature, the chance of residuals as patterned as these if the model were right.

    Each is multiplied by the number of its kind of test, as Bonferroni's bound has it.
    """

    curves: Array
    products: Array
    rows: int

    @property
    def shows_a_pattern(self) -> bool:
        """Whether one is both unlikely by chance and large enough to matter."""
        chance = min(self.curves.min(), self.products.min())
        return bool(chance < MAX_CHANCE * np.exp(-self.rows * MIN_SHARE / 2))


def screened(rows: RegressionData, model: RegressionModel) -> Screen:
    """The residuals against each feature's square and its bins, and against products of two features."""
    some = slice(None, None, -(-len(rows.y) // MAX_ROWS))
    x = rows.x[some]
    scores = model.scores(x)
    responses, weights = rows.likelihood.working_response(scores, rows.y[some])
    gradients = by_score(weights * (responses - scores))
    gradients = gradients - gradients.mean(axis=1, keepdims=True)
    # Squared residuals allow for uneven noise. The model's own variances stand in where events are rare.
    variances = (gradients**2 + model.noise * by_score(weights)) / 2
    curves, products = np.ones(x.shape[1]), np.ones(x.shape[1])
    width = max(BLOCK_VALUES // len(x), 8)
    for first in range(0, x.shape[1], width):
        curves[first : first + width] = _curve_chances(x[:, first : first + width], gradients, variances)
    strengths = np.abs(by_score(model.coefficients)).max(axis=0)
    paired = np.lexsort((curves, -strengths))[:MAX_PAIRED_FEATURES]
    products[paired] = _product_chances(x[:, paired], gradients, variances)
    return Screen(
        2 * len(curves) * curves, np.where(products < 1, len(paired) ** 2 / 2 * products, np.inf), len(x)
    )


def _curve_chances(x: Array, gradients: Array, variances: Array) -> Array:
    x, count = np.clip(x, -REACH, REACH), x.shape[1]
    bins = ((x + REACH) * (BINS / (2 * REACH + 1e-9))).astype(np.intp) + BINS * np.arange(count)
    squares = x * x
    squares -= squares.mean(axis=0)
    bends = np.sum((gradients @ squares) ** 2 / (variances @ squares**2 + 1e-300), axis=0)
    steps, filled = np.zeros(count), np.zeros(count)
    for pair in zip(gradients, variances, strict=True):
        sums, totals = (
            np.bincount(bins.ravel(), np.repeat(values, count), BINS * count).reshape(count, BINS)
            for values in pair
        )
        steps += np.sum(sums**2 / (totals + 1e-300), axis=1)
        filled += np.count_nonzero(totals, axis=1)
    return np.asarray(np.minimum(chdtrc(len(gradients), bends), chdtrc(np.maximum(filled, 1), steps)))


def _product_chances(x: Array, gradients: Array, variances: Array) -> Array:
    x = np.clip(x, -REACH, REACH).astype(np.float32)
    squares, statistics = x * x, np.zeros((x.shape[1], x.shape[1]))
    for gradient, variance in zip(gradients, variances, strict=True):
        unit = variance.mean()  # Single precision has a short range.
        sums = (x * (gradient / unit**0.5).astype(np.float32)[:, None]).T @ x
        statistics += sums**2 / (
            (squares * (variance / unit).astype(np.float32)[:, None]).T @ squares + 1e-30
        )
    np.fill_diagonal(statistics, 0)
    return np.asarray(chdtrc(len(gradients), statistics.max(axis=1)))
