"""The priors of the atoms' weights, learned from a panel by empirical Bayes.

The log weights of each series are N(default + offset, width²). Expectation-maximisation moves the offset to
the mean of the fitted log weights. An atom that no series needs then fades from all of them, though one
series alone could not rule it out. No offset is positive: the evidence looks one step ahead, and the larger
slopes that it asks for forecast worse.

A table may mix noisy counts with smooth loads, so series of like roughness have an offset of their own.
"""

import bisect
import collections
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsecli.core.arrays import Floats

# The steps of expectation-maximisation are short, so each is stretched. Above 2 the iteration diverges.
OVERRELAXATION = 2.0
# The prior before a round weighs as much as this many series.
PRIOR_SERIES = 2
# The autocorrelation of a series' steps is −½ for noise, 0 for a random walk, and near 1 for a smooth curve.
ROUGHNESS_EDGES = (-0.25, 0.25)


class WeightMove(NamedTuple):
    """How far one series' log weights lie from the means of their prior."""

    periods: tuple[float, ...]
    roughness: int
    move: Floats
    nats: float
    """The negative log evidence of the fit, with its prior."""


@dataclass(frozen=True, eq=False)
class WeightPrior:
    """What to add to the default mean of each structural atom."""

    offset: Floats


Priors = Mapping[tuple[float, ...], tuple[WeightPrior, ...]]
"""Series with the same periods have the same atoms. They have a prior for each class of roughness."""


def roughness_class(levels: Floats, periods: tuple[float, ...]) -> int:
    """By the autocorrelation of the steps, less those of a season earlier."""
    steps, lag = np.diff(levels), round(min(periods, default=0))
    if 0 < lag < len(steps) / 2:
        steps = steps[lag:] - steps[:-lag]
    return bisect.bisect(ROUGHNESS_EDGES, float(steps[1:] @ steps[:-1]) / (float(steps @ steps) or 1))


def updated_priors(priors: Priors, moves: Iterable[WeightMove]) -> Priors:
    """One round, from series that were fitted under `priors`. A class with few series follows the others."""
    groups = collections.defaultdict(list)
    for move in moves:
        groups[move.periods].append(move)
    updated = dict(priors)
    for periods, group in groups.items():
        if len(group) <= PRIOR_SERIES:
            continue
        steps = np.array([one.move for one in group])
        is_member = np.arange(len(ROUGHNESS_EDGES) + 1)[:, None] == [one.roughness for one in group]
        common = steps.sum(axis=0) / (len(group) + PRIOR_SERIES)
        means = (is_member @ steps + PRIOR_SERIES * common) / (is_member.sum(axis=1)[:, None] + PRIOR_SERIES)
        offsets = OVERRELAXATION * means
        if periods in priors:
            offsets += [prior.offset for prior in priors[periods]]
        updated[periods] = tuple(map(WeightPrior, np.minimum(offsets, 0)))
    return updated
