"""Spikes and level shifts: what the fitted model finds far too surprising."""

import numpy as np

from sparsecli.gp.arrays import Flags, Floats
from sparsecli.gp.evidence import Evidence

# Robust standard deviations beyond which a point is set aside. Lower cleans more, and narrows the intervals
# until they no longer cover the surprises to come.
SPIKE_THRESHOLD = 5.0
SHIFT_THRESHOLD = 6.0
# An effect below this share of a typical step is rounding, however exact the rest of the series is.
SMALLEST_EFFECT = 0.05
# Steps on each side that one anomaly can disturb, and that tell how restless the series is around it.
NEIGHBOURHOOD = 12
# A spike with a twin of this relative size one season away belongs to the season.
TWIN_SHARE = 0.5


def find_anomalies(
    evidence: Evidence, observed: Flags, periods: tuple[float, ...]
) -> tuple[list[int], list[int]]:
    """The steps of spikes, and the first steps of new levels, in a model of differences.

    An effect d on the modelled vector scores dᵀβ / √(dᵀPd). A shift is one difference; a spike is two
    of opposite sign. At either end of the series the two coincide, and count as a spike.
    """
    dual, explained = evidence.dual[0], evidence.explained[0]
    diagonal, beside = (band[0] for band in evidence.precision.bands())
    diagonal = diagonal - np.square(explained).sum(axis=0)
    beside = beside - (explained[:, :-1] * explained[:, 1:]).sum(axis=0)

    count = len(observed)
    fits, information = np.zeros((2, count)), np.zeros((2, count))
    fits[:, 1:], information[:, 1:] = dual, diagonal
    fits[0, :-1] -= dual
    information[0, :-1] += diagonal
    information[0, 1:-1] -= 2 * beside
    information[1, [1, -1]] = 0
    testable = observed & (information > 1e-6 * diagonal.max())
    information[~testable] = np.inf
    scores = fits / np.sqrt(information)

    thresholds = np.array([[SPIKE_THRESHOLD], [SHIFT_THRESHOLD]])
    sizes = np.abs(scores)
    spread = _spread(sizes[testable])
    suspects = np.argwhere((sizes > thresholds * spread) & (np.abs(fits) > SMALLEST_EFFECT * information))
    found: tuple[list[int], list[int]] = ([], [])
    for kind, step in suspects.tolist():
        near = slice(max(0, step - NEIGHBOURHOOD), step + NEIGHBOURHOOD + 1)
        size = sizes[kind, step]
        if (
            size < sizes[:, near].max()
            or size < thresholds[kind, 0] * _median(sizes[:, near][testable[:, near]]) * 1.48
        ):
            continue
        if not _recurs(scores[kind], step, periods):
            found[kind].append(step)
    # The strongest anomaly bends the whole fit, so far weaker ones wait for the next round.
    strongest = max((sizes[kind, step] for kind in (0, 1) for step in found[kind]), default=0)
    spikes, shifts = ([step for step in found[kind] if sizes[kind, step] > strongest / 2] for kind in (0, 1))
    return spikes, shifts


def _spread(sizes: Floats) -> float:
    """A standard deviation from the upper quintile, which holds for counts that are mostly alike."""
    rank = int(0.8 * len(sizes))
    return float(np.partition(sizes, rank)[rank]) / 1.28


def _median(sizes: Floats) -> float:
    return float(np.sort(sizes)[len(sizes) // 2])


def _recurs(scores: Floats, step: int, periods: tuple[float, ...]) -> bool:
    """Whether the same surprise comes on two other occasions of a season, or on all that there are."""
    for period in periods:
        others = [round(step + turns * period) for turns in (-2, -1, 1, 2)]
        twins = [scores[other] / scores[step] > TWIN_SHARE for other in others if 0 <= other < len(scores)]
        if twins and sum(twins) >= min(2, len(twins)):
            return True
    return False
