"""The prior of a series' loadings: the panel's mean, plus a random effect for each id that it shares.

The effects are shrunk by the variances of a one-way analysis of variance, so an id that says nothing about
the season has none. The first words of an id count as ids too, as FOODS and FOODS 1 do in FOODS_1_001.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Floats, Integers
from sparsecli.gp.loadings import LoadingFit, LoadingPrior

MAX_PREFIX_WORDS = 3
# Siblings that agree exactly still leave this share of a typical loading open.
MIN_RELATIVE_STD = 0.05


@dataclass(frozen=True, eq=False)
class Siblings:
    """The loadings [factor] of a panel's long series, by their ids."""

    overall: LoadingPrior
    effects: dict[tuple[int, int], dict[str, tuple[Floats, Floats]]]
    """For a column and a number of words, each name's effect and the variance that it leaves open."""
    between: dict[tuple[int, int], Floats]
    """The variance of those effects, which is what an unknown name leaves open."""

    def prior(self, ids: tuple[str, ...]) -> LoadingPrior:
        """For a series with these ids."""
        mean, variance, noise = self.overall
        for grouping, effects in self.effects.items():
            effect, unknown = effects.get(_name(ids, *grouping), (0, self.between[grouping]))
            mean, variance = mean + effect, variance + unknown
        return LoadingPrior(mean, variance, noise)


def learn_siblings(ids: Sequence[tuple[str, ...]], fits: Sequence[LoadingFit]) -> Siblings:
    """From loadings that were fitted under a flat prior. The broadest groups explain them first."""
    loadings = np.array([fit.mean for fit in fits])
    errors = np.array([fit.covariance.diagonal() for fit in fits])
    # Noisy series say less about what is usual.
    weights = 1 / (errors + np.median(errors, axis=0) + loadings.var(axis=0))
    weights /= weights.mean(axis=0)
    count, mean = len(fits), (weights * loadings).mean(axis=0)
    uncertainty = (weights * np.square(loadings - mean)).mean(axis=0) / max(1, count - 1)
    mean *= np.maximum(0, 1 - uncertainty / (np.square(mean) + 1e-300))
    left = loadings - mean

    groupings = {
        (column, words): np.unique([_name(one, column, words) for one in ids], return_inverse=True)
        for column in range(len(ids[0]))
        for words in range(MAX_PREFIX_WORDS + 1)
    }
    effects, variances, used = {}, {}, list[Integers]()
    for grouping, (names, codes) in sorted(groupings.items(), key=lambda entry: len(entry[1][0])):
        if not 1 < len(names) <= count - 2 or any(np.array_equal(codes, other) for other in used):
            continue
        used.append(codes)
        sizes, sums = np.zeros((2, len(names), len(mean)))
        np.add.at(sizes, codes, weights)
        np.add.at(sums, codes, weights * left)
        means = sums / sizes
        within = (weights * np.square(left - means[codes])).sum(axis=0) / (count - len(names)) + 1e-300
        between = np.maximum(0, (sums * means).sum(axis=0) - len(names) * within) / count
        trust = between / (between + within / sizes)
        left = left - (trust * means)[codes]
        effects[grouping] = dict(
            zip(names.tolist(), zip(trust * means, (1 - trust) * between, strict=True), strict=True)
        )
        variances[grouping] = between

    scatter, error = (weights * np.square(left)).mean(axis=0), (weights * errors).mean(axis=0)
    floor = MIN_RELATIVE_STD**2 * (weights * np.square(loadings)).mean(axis=0) + 1e-300
    variance = np.maximum(scatter - error, floor) + uncertainty
    noise = float(np.median([fit.noise for fit in fits]))
    return Siblings(LoadingPrior(mean, variance, noise), effects, variances)


def _name(ids: tuple[str, ...], column: int, words: int) -> str:
    """An id, or so many of its first words and numbers."""
    return " ".join(re.findall(r"[^\W\d_]+|\d+", ids[column])[:words]) if words else ids[column]
