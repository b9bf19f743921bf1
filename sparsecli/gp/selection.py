"""The choice among a series' effects, by evidence."""

import collections
import math
from collections.abc import Sequence

import numpy as np

from sparsecli.core.arrays import Floats, Integers
from sparsecli.gp.effects import Effect


def select_effects(gram: Floats, scores: Floats, effects: Sequence[Effect]) -> dict[int, float]:
    """Add groups of effects one at a time while the evidence rises, and give each its prior variance.

    For candidates D, a precision P and data z, `gram` is DPDᵀ and `scores` is DPz. Along the eigenvectors of
    a group's block, with eigenvalues s and scores q, the variance α raises twice the log evidence by
    Σ α·q²/(1 + α·s) − ln(1 + α·s) (Tipping and Faul, AISTATS 2003). An option must beat the prior odds
    against it, which are the number of options.
    """
    gram, scores, chosen = gram.copy(), scores.copy(), dict[int, float]()
    groups = collections.defaultdict(list)
    for index, effect in enumerate(effects):
        groups[effect.surrounds or effect].append(index)
    is_optional = np.array([effect.is_optional for effect in effects])
    penalties = np.where(is_optional, 1 + 2 * math.log(len(groups)), 0)
    # What the chosen ones leave of a candidate must be more than rounding.
    floor = 1e-6 * gram.diagonal() + 1e-12
    waiting = list(groups.values())
    while waiting:
        offers = []
        for size in {len(group) for group in waiting}:
            members = np.array([group for group in waiting if len(group) == size])
            gains, variances = _gains(gram, scores, members, floor)
            best = (gains - penalties[members[:, 0]]).argmax()
            offers.append(
                (gains[best] - penalties[members[best, 0]], variances[best], members[best].tolist())
            )
        gain, variance, group = max(offers)
        if gain <= 0:
            break
        waiting.remove(group)
        chosen |= dict.fromkeys(group, variance)
        weights = np.linalg.solve(gram[np.ix_(group, group)] + np.eye(len(group)) / variance, gram[group]).T
        scores -= weights @ scores[group]
        gram -= weights @ gram[group]
    return chosen


def _gains(gram: Floats, scores: Floats, members: Integers, floor: Floats) -> tuple[Floats, Floats]:
    """For groups [group, member] of one size, the best gain and its variance, on a grid of octaves."""
    information, vectors = np.linalg.eigh(gram[members[:, :, None], members[:, None]])
    is_known = information > floor[members].max(axis=1, keepdims=True)
    information, squares = information * is_known, np.square(scores[members][:, None] @ vectors)[:, 0]
    variances = 2.0 ** np.arange(-2, 30)[:, None, None] / (information[:, -1:] + ~is_known[:, -1:])
    signal = variances * information
    gains = (variances * squares * is_known / (1 + signal) - np.log1p(signal)).sum(axis=2)
    return gains.max(axis=0), variances[gains.argmax(axis=0), np.arange(len(members)), 0]
