"""Spikes and level shifts: what the fitted model finds far too surprising.

An effect d on the modelled vector has the estimate dᵀβ / dᵀPd and the score dᵀβ / √(dᵀPd). On differences
a shift is one entry, and a spike is two of opposite sign. At either end they coincide, and count as a spike.
"""

import numpy as np

from sparsecli.core.arrays import Flags, Floats
from sparsecli.gp.design import SeriesDesign
from sparsecli.gp.evidence import EvidenceTerms

SPIKE, SHIFT = 0, 1
# Robust standard deviations beyond which a spike or a shift is set aside. Lower cleans more, and narrows
# the intervals until they no longer cover the surprises to come.
THRESHOLDS = np.array([5.0, 6.0])
# An effect below this share of a typical step is rounding, however exact the rest of the series is.
MIN_EFFECT = 0.05
# Steps on each side that one anomaly can disturb, and that tell how restless the series is around it.
NEIGHBOURHOOD = 12
# Two effects match if the smaller is this share of the larger.
MATCHING_SHARE = 0.5
# A shift must have been seen to last: for so many steps, and for this share of a season. The longer a
# series has kept its level the likelier an outage is, so also for this share of the series, up to a season.
MIN_LASTING_STEPS = 3
LASTING_SHARE = 0.2
LASTING_SERIES_SHARE = 0.01


def find_anomalies(
    design: SeriesDesign, terms: EvidenceTerms, periods: tuple[float, ...]
) -> tuple[list[int], list[int]]:
    """The modelled steps that are spikes, and those at which a new level starts."""
    observed = design.sampling.observed
    scores, effects = _scores(terms, observed)
    sizes = np.abs(scores)
    # The upper quintile gives a standard deviation even for counts that are mostly alike.
    robust_std = _quantile(sizes[:, observed], 0.8) / 1.28
    suspects = (sizes > THRESHOLDS[:, None] * robust_std) & (np.abs(effects) > MIN_EFFECT)
    if not suspects.any():
        return [], []

    found: list[tuple[float, int, range]] = []
    for kind, step in np.argwhere(suspects).tolist():
        near = slice(max(0, step - NEIGHBOURHOOD), step + NEIGHBOURHOOD + 1)
        local_std = _quantile(sizes[SPIKE, near][observed[near]], 0.5) / 0.67
        size = sizes[kind, step]
        if size < max(sizes[:, near].max(), THRESHOLDS[kind] * local_std) or _recurs(
            effects[kind], step, periods
        ):
            continue
        if kind == SHIFT and (back := _return(effects[SHIFT], step, near)) is not None:
            found.append((size, SPIKE, range(min(step, back), max(step, back))))
        elif kind == SPIKE or _lasts(design.levels, step, effects[SHIFT, step] * design.scale, periods):
            found.append((size, kind, range(step, step + 1)))

    # The strongest anomaly bends the whole fit, so far weaker ones wait for the next round.
    strong = [(kind, steps) for size, kind, steps in found if size > max(entry[0] for entry in found) / 2]
    spikes, shifts = (
        {s for k, steps in strong if k == kind for s in steps if observed[s]} for kind in (SPIKE, SHIFT)
    )
    return sorted(spikes), sorted(shifts)


def _scores(terms: EvidenceTerms, observed: Flags) -> tuple[Floats, Floats]:
    """Scores and estimates [kind, step]; zero where there is nothing to test."""
    dual, _, diagonal, beside = terms
    fits, information = np.zeros((2, len(observed))), np.zeros((2, len(observed)))
    fits[:, 1:], information[:, 1:] = dual, diagonal
    fits[SPIKE, :-1] -= dual
    information[SPIKE, :-1] += diagonal
    information[SPIKE, 1:-1] -= 2 * beside
    information[SHIFT, 1] = information[SHIFT, -1] = 0
    information[~observed | (information < 1e-6 * diagonal.max())] = np.inf
    return fits / np.sqrt(information), fits / information


def _quantile(sizes: Floats, share: float) -> float:
    rank = int(share * sizes.size)
    return float(np.partition(sizes.ravel(), rank)[rank])


def _recurs(effects: Floats, step: int, periods: tuple[float, ...]) -> bool:
    """Whether the same surprise comes in two other turns of a season, or in the only other one."""
    for period in periods:
        others = [round(step + turns * period) for turns in (-2, -1, 1, 2)]
        twins = [
            effects[other] / effects[step] > MATCHING_SHARE for other in others if 0 <= other < len(effects)
        ]
        if twins and sum(twins) >= min(2, len(twins)):
            return True
    return False


def _return(jumps: Floats, step: int, near: slice) -> int | None:
    """The step nearby whose jump undoes this one, as at the other end of an outage."""
    undone = -jumps[near] / jumps[step]
    return int(near.start + undone.argmax()) if undone.max() > MATCHING_SHARE else None


def _lasts(levels: Floats, step: int, jump: float, periods: tuple[float, ...]) -> bool:
    """Whether the values after a jump stay that far from those one season earlier."""
    season = round(min(periods, default=1))
    lag = min(step, season if season > 2 else NEIGHBOURHOOD // 2)
    after = levels[step : step + lag]
    if len(levels) - step < max(
        MIN_LASTING_STEPS, LASTING_SHARE * season, min(season, LASTING_SERIES_SHARE * len(levels))
    ):
        return False
    return bool(np.median(after - levels[step - lag : step - lag + len(after)]) / jump > MATCHING_SHARE)
