"""The stick-breaking Indian buffet process: block k keeps a link with probability πₖ = u₁·…·uₖ.

The prior is u ~ Beta(α, 1), and the posterior of each u is Kumaraswamy(a, b).
"""

import numpy as np
from scipy.special import digamma, polygamma

from sparsecli.core.arrays import Array

# Keeps u away from 0 and 1, where the gates' KL term has poles.
EDGE = 1e-9


def break_sticks(
    log_shapes: Array, uniform: Array, opened: Array, links: int, concentration: float
) -> tuple[Array, float, Array]:
    """One draw of the log-odds of π, the KL terms that depend on the sticks, and their gradient.

    `log_shapes` is (log a, log b) by block. Of each block's `links` gates, `opened` are expected to be open.
    """
    a, b = np.exp(log_shapes)
    log_rest = np.log(np.clip(uniform, EDGE, 1 - EDGE)) / b
    log_base = np.log(-np.expm1(log_rest))
    log_sticks = log_base / a
    log_open = np.cumsum(log_sticks) - EDGE
    log_shut = np.log(-np.expm1(log_open))
    log_odds = log_open - log_shut

    cross_entropy = -(opened * log_open + (links - opened) * log_shut).sum()
    of_log_sticks = np.cumsum(((links - opened) * np.exp(log_odds) - opened)[::-1])[::-1]
    of_log_a = -of_log_sticks * log_sticks
    of_log_b = of_log_sticks / a * log_rest * np.exp(log_rest - log_base)

    harmonic = np.euler_gamma + digamma(b + 1)
    divergence = (concentration / a - 1) * harmonic + np.log(a * b / concentration) - 1 + 1 / b
    of_log_a += 1 - concentration / a * harmonic
    of_log_b += (concentration / a - 1) * b * polygamma(1, b + 1) + 1 - 1 / b
    return log_odds, float(cross_entropy + divergence.sum()), np.stack([of_log_a, of_log_b])
