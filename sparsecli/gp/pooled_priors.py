"""The priors of the atoms' weights, learned from a panel by empirical Bayes.

The log weights of each series are N(default + offset, width²). Expectation-maximisation moves the offset to
the mean of the fitted log weights. An atom that no series needs then fades from all of them, though one
series alone could not rule it out. No offset is positive: the evidence looks one step ahead, and the larger
slopes that it asks for forecast worse.
"""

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


class WeightMove(NamedTuple):
    """How far one series' log weights lie from the means of their prior."""

    periods: tuple[float, ...]
    move: Floats
    nats: float
    """The negative log evidence of the fit, with its prior."""


@dataclass(frozen=True, eq=False)
class WeightPrior:
    """What to add to the default mean of each structural atom."""

    offset: Floats


Priors = Mapping[tuple[float, ...], WeightPrior]
"""Series with the same periods have the same atoms, and share a prior."""


def updated_priors(priors: Priors, moves: Iterable[WeightMove]) -> Priors:
    """One round, from series that were fitted under `priors`."""
    groups = collections.defaultdict(list)
    for periods, move, _ in moves:
        groups[periods].append(move)
    updated = dict(priors)
    for periods, group in groups.items():
        if len(group) > PRIOR_SERIES:
            step = OVERRELAXATION * np.sum(group, axis=0) / (len(group) + PRIOR_SERIES)
            updated[periods] = WeightPrior(
                np.minimum(step + (priors[periods].offset if periods in priors else 0), 0)
            )
    return updated
