"""Counts whose score is the log of their mean μ, with the variance dispersion·μ·(1 + overdispersion·μ).

Without overdispersion this is the quasi-Poisson model, and at a dispersion of 1 the usual negative binomial
(McCullagh and Nelder, Generalized Linear Models, 1989).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.likelihoods.base import checked_threshold
from sparsecli.likelihoods.negative_binomial import NegativeBinomial

# In log rates, squared. It is finite because a category may have only zeros.
MAX_EFFECT_VARIANCE = 25.0
# Log rates are held within this range, in which a float still counts by ones.
MIN_SCORE, MAX_SCORE = -20.0, 36.0
# So many rows settle the two numbers of the variance.
MAX_VARIANCE_ROWS = 5000


@dataclass(frozen=True, eq=False)
class CountPrediction(NegativeBinomial):
    """A `Prediction` whose intervals held-out rows may correct: whole bounds cover more than they say."""

    held_out_shares: Array | None = None
    """For each such row, the coverage of the narrowest central interval that holds its count."""

    def checked_by(self, held_out: Self, counts: Array) -> Self:
        """With the shares of these held-out predictions."""
        below, above = held_out.cumulative(counts - 1), 1 - held_out.cumulative(counts)
        return replace(self, held_out_shares=np.clip(2 * np.maximum(below, above) - 1, 1e-9, 1 - 1e-9))

    def interval(self, levels: tuple[float, ...]) -> tuple[Array, Array]:
        shares = (checked_threshold(level / 100, level / 100, self.held_out_shares) for level in levels)
        return super().interval(tuple(100 * share for share in shares))


@dataclass(frozen=True)
class CountLikelihood:
    """A `LinearLikelihood`. It estimates the dispersion, which is at least Poisson's."""

    overdispersion: float = 0.0

    is_quadratic = False
    max_effect_variance = MAX_EFFECT_VARIANCE

    def mean(self, scores: Array) -> Array:
        return np.asarray(np.exp(np.clip(scores, MIN_SCORE, MAX_SCORE)))

    def deviance(self, scores: Array, targets: Array) -> Array:
        from scipy.special import xlogy

        means, excess = self.mean(scores), self.overdispersion
        if not excess:
            return np.asarray(xlogy(targets, targets / means) - targets + means)
        log_ratio = np.log1p(excess * targets) - np.log1p(excess * means)
        return np.asarray(xlogy(targets, targets / means) - (targets + 1 / excess) * log_ratio)

    def starting_score(self, targets: Array) -> float:
        return float(np.log((targets.sum() + 0.5) / len(targets)))

    def working_response(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        means = self.mean(scores)
        return scores + targets / means - 1, means / (1 + self.overdispersion * means)

    def dispersion(self, estimate: float) -> float:
        return max(estimate, 1.0)

    def profile_deviance(self, misfit: Array | float, degrees_of_freedom: float) -> Array:
        dispersion = np.maximum(misfit / degrees_of_freedom, 1)
        return np.asarray(misfit / dispersion + degrees_of_freedom * np.log(dispersion))

    def response_std(self, mean_square: float) -> float:
        return 1.0

    def strata(self, targets: Array) -> Array:
        return targets > 0

    def adapted(self, scores: Array, targets: Array) -> "CountLikelihood":
        """With the overdispersion that, beside a free dispersion, makes the targets most likely."""
        from scipy.optimize import minimize

        some = slice(None, None, 1 + len(targets) // MAX_VARIANCE_ROWS)
        means, counts = self.mean(scores[some]), targets[some]
        typical = float(means.mean())

        def cost(logs: Array) -> float:
            dispersions = np.exp(logs[0]) * (1 + np.expm1(logs[1]) * means / typical)
            return -float(NegativeBinomial(means, dispersions).log_density(counts).mean())

        half = np.log(max(np.sum((counts - means) ** 2) / means.sum(), 2)) / 2
        options = {"eps": 1e-4, "gtol": 1e-3}  # Large counts leave the cost too few digits for a finer step.
        found = minimize(cost, [half, half], method="L-BFGS-B", bounds=[(0, MAX_SCORE)] * 2, options=options)
        return CountLikelihood(float(np.expm1(found.x[1])) / typical)

    def predictive(
        self, scores: Array, variances: Array, *, dispersion: float, degrees_of_freedom: int
    ) -> CountPrediction:
        means = self.mean(scores)
        return CountPrediction(means, dispersion * (1 + (self.overdispersion + variances) * means))
