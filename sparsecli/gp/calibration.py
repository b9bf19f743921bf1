"""Corrections to what a stationary Gaussian model predicts, for the ways real series differ from one."""

import functools
import math

import numpy as np
from scipy.special import stdtrit

from sparsecli.core.arrays import Flags, Floats
from sparsecli.gp.anomalies import NEIGHBOURHOOD
from sparsecli.gp.evidence import EvidenceTerms

# Errors have heavier tails than the Gaussian. Fewer degrees of freedom narrow 80% and widen 99% intervals.
TAIL_DEGREES = 4.5
# A fit takes its weights as known. The variance is raised by this over n for that.
WIDENING_POINTS = 21.0
# Volatility changes, so the variance follows the last neighbourhood's residuals, within these bounds.
VOLATILITY_RANGE = (0.25, 3.0)
# Slopes last less long than the model believes. The trend's move is shrunk by up to this share, less once
# it stands out by these standard deviations, so a clean line is left alone. The cut counts as error.
MAX_DAMPING = 0.3
DAMPING_STDS = 2.0


def interval_widths(levels: tuple[float, ...], points: int) -> Floats:
    """The half-width of each interval, in the model's standard deviations."""
    return _unit_quantiles(levels) * math.sqrt(1 + WIDENING_POINTS / points)


def recent_volatility(
    terms: EvidenceTerms, observed: Flags, periods: tuple[float, ...], horizon: int
) -> float:
    """The mean squared leave-one-out residual of the latest steps, over that of all steps."""
    squares = (np.square(terms.dual) / np.maximum(terms.diagonal, 1e-300))[observed[1:]]
    # A whole season, or the calm of a night would be taken for the series' own.
    memory = max(NEIGHBOURHOOD, horizon / 2, min(periods, default=0))
    weights = np.exp(np.arange(1 - len(squares), 1) / memory)
    ratio = (weights @ squares / weights.sum()) / max(squares.sum() / len(squares), 1e-300)
    return float(min(max(ratio, VOLATILITY_RANGE[0]), VOLATILITY_RANGE[1]))


def damping(move: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """What to take off the trend's move since the last point, and what to add to the variance."""
    threshold = DAMPING_STDS**2 * variance
    taken = MAX_DAMPING * move * threshold / (threshold + move * move + 1e-300)
    return taken, np.square(taken)


@functools.cache
def _unit_quantiles(levels: tuple[float, ...]) -> Floats:
    """Quantiles of a Student's t of variance 1."""
    quantiles: Floats = stdtrit(TAIL_DEGREES, 0.5 + np.array(levels) / 200)
    return quantiles * math.sqrt(1 - 2 / TAIL_DEGREES)
