"""The factors by which seasons, regressors and events multiply a count's level."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.gp.effects import Effect
from sparsecli.gp.selection import select_effects

# The nats by which a season must raise the evidence. At 3, lumpy sales in `carparts` passed for seasons.
SEASON_PENALTY = 6.0
# A season that is no whole number of steps, such as the year, is tried in so many parts.
SEASON_PARTS = (52, 12)
# Effects are measured within blocks of this many steps, each with a level of its own.
BLOCK = 56
# The widest prior variance of a log effect.
MAX_EFFECT_VARIANCE = 9.0


class Factor(NamedTuple):
    """A factor at each step, and the variance of its logarithm."""

    value: Floats
    variance: Floats


def season_factor(counts: Floats, exposure: Floats, period: float, length: int) -> Factor | None:
    """Ratios to a moving average, shrunk towards 1 under a Gamma prior; None if the evidence sees no season.

    The prior's variance, and the evidence, come from an analysis of variance: between the parts of the
    season, against that between its turns. `exposure` is 0 at gaps.
    """
    size, width = len(counts), round(period)
    if size < 1.5 * period:
        return None
    starts = np.minimum(np.maximum(np.arange(size) - width // 2, 0), size - width)
    sums, exposures = (np.concatenate(([0], x.cumsum())) for x in (counts, exposure))
    level = (sums[starts + width] - sums[starts]) / np.maximum(
        exposures[starts + width] - exposures[starts], 1e-9
    )
    best, best_gain = None, SEASON_PENALTY
    for parts in {width} if period == width <= 400 else {min(width, parts) for parts in SEASON_PARTS}:
        cells = ((np.arange(length) + 0.5) * (parts / period)).astype(int)
        seen, expected = np.bincount(cells[:size], counts), np.bincount(cells[:size], level * exposure)
        part, used = np.arange(len(seen)) % parts, expected > 1e-9
        part_seen, part_expected = np.bincount(part, seen, parts), np.bincount(part, expected, parts)
        between_degrees = np.count_nonzero(part_expected > 1e-9) - 1
        within_degrees = np.count_nonzero(used) - between_degrees - 1
        if min(between_degrees, within_degrees) < 1:
            continue
        ratios = part_seen / np.maximum(part_expected, 1e-9)
        between = part_expected @ np.square(ratios - 1) / between_degrees
        misfit = np.square(seen - ratios[part] * expected)[used] / expected[used]
        within = max(misfit.sum() / within_degrees, 1.0)
        if between <= within:
            continue
        pooled = (between_degrees * between + within_degrees * within) / (between_degrees + within_degrees)
        gain = (between_degrees * math.log(pooled / between) + within_degrees * math.log(pooled / within)) / 2
        if gain > best_gain:
            prior = within * part_expected.mean() / (between - within)
            value, variance = (part_seen + prior) / (part_expected + prior), within / (part_seen + prior)
            best, best_gain = Factor(value[cells % parts], np.minimum(variance, 1)[cells % parts]), gain
    return best


def effect_coefficients(
    counts: Floats, exposure: Floats, rows: Floats, effects: Sequence[Effect]
) -> tuple[Floats, Floats]:
    """Quasi-Poisson regression on the rows that the evidence selects, with each block's level profiled out.

    It gives each row's log effect, and the variance of their sum at each step.
    """
    size = len(counts)
    starts = np.arange(0, max(1, size - BLOCK // 2), BLOCK)
    lengths = np.diff(starts, append=size)

    def block_sums(values: Floats) -> Floats:
        return np.repeat(np.add.reduceat(values, starts, axis=-1), lengths, axis=-1)

    def linearised(past: Floats, coefficients: Floats) -> tuple[Floats, Floats, float]:
        """The information, the score and the dispersion."""
        weights = exposure * np.exp(coefficients @ past)
        weights /= np.maximum(block_sums(weights), 1e-300)
        centred, mean = past - block_sums(past * weights), weights * block_sums(counts)
        dispersion = max(1.0, np.square(counts - mean).sum() / max(mean.sum(), 1e-9))
        return centred * mean @ centred.T / dispersion, centred @ (counts - mean) / dispersion, dispersion

    coefficients, variance = np.zeros(len(rows)), np.zeros(rows.shape[1])
    # A strong effect inflates the dispersion and hides weaker ones, so the choice is made twice.
    for _ in range(2):
        information, scores, _ = linearised(rows[:, :size], coefficients)
        if not (chosen := select_effects(information, scores + information @ coefficients, effects)):
            break
        kept = list(chosen)
        precision, values = (
            np.diag(1 / np.minimum(list(chosen.values()), MAX_EFFECT_VARIANCE)),
            coefficients[kept],
        )
        for _ in range(30):
            information, scores, _ = linearised(rows[kept, :size], values)
            step = np.linalg.solve(information + precision, scores - precision @ values)
            values = values + step / max(1.0, longest := float(np.abs(step @ rows[kept, :size]).max()))
            if longest < 1e-3:
                break
        coefficients = np.zeros(len(rows))
        coefficients[kept] = values
        change = rows[kept] - rows[kept, starts[-1] : size].mean(axis=1, keepdims=True)
        variance = (change * np.linalg.solve(information + precision, change)).sum(axis=0)
    return coefficients, np.minimum(variance, 1)
