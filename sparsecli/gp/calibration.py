"""Corrections to what a stationary Gaussian model predicts, for the ways real series differ from one."""

import math

import numpy as np

from sparsecli.core.arrays import Flags, Floats
from sparsecli.gp.anomalies import NEIGHBOURHOOD
from sparsecli.gp.evidence import EvidenceTerms

# Errors have heavier tails than the Gaussian. Fewer degrees of freedom narrow 80% and widen 99% intervals.
TAIL_DEGREES = 4.5
# A fit takes its weights as known. The variance is raised by this over n for that.
WIDENING_POINTS = 21.0
# Volatility changes, so the variance follows the last neighbourhood's residuals, within these bounds.
VOLATILITY_RANGE = (0.5, 3.0)
# Slopes last less long than the model believes. The trend's move is shrunk by up to this share, less once
# it stands out by these standard deviations, so a clean line is left alone. The cut counts as error.
MAX_DAMPING = 0.3
DAMPING_STDS = 2.0
# A holiday or an event differs from year to year. Its standard deviation is this share of its effect.
EVENT_VARIATION = 0.15
# So many spikes or shifts are taken for accidents. Further ones show a series that will have more.
ACCIDENTS = 2


def student_scale(points: int) -> float:
    """The scale of the predictive Student's t, in the model's standard deviations."""
    return math.sqrt((1 - 2 / TAIL_DEGREES) * (1 + WIDENING_POINTS / points))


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


def damping(move: Floats, variance: Floats) -> Floats:
    """What to take off the trend's move since the last point."""
    threshold = DAMPING_STDS**2 * variance
    return MAX_DAMPING * move * threshold / (threshold + move * move + 1e-300)


def shock_variance(spikes: Floats, shifts: Floats, points: int, steps: Floats) -> Floats:
    """What shocks like those that were set aside add so many steps ahead, if they come as often as they did.

    The largest are left out as accidents. A spike passes, while shifts add up as a random walk.
    """
    passing, lasting = (np.sort(np.square(sizes))[:-ACCIDENTS].sum() / points for sizes in (spikes, shifts))
    result: Floats = passing + lasting * steps
    return result
