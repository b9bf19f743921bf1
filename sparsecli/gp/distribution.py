"""Predictive distributions over a horizon: each step's, that of the running total, and joint paths."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.special import ndtr, stdtrit

from sparsecli.core.arrays import Floats, Integers
from sparsecli.gp.transform import Transform
from sparsecli.likelihoods.negative_binomial import NegativeBinomial

# Nodes of the Gauss–Hermite rule for a mean. Fewer would miss the kink that a bound makes.
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
_NODE_PROBABILITIES, _NODE_WEIGHTS = ndtr(_NODES), _WEIGHTS / _WEIGHTS.sum()
# Whole numbers jump, so their mean between bounds is that of evenly spaced quantiles.
_EVEN_PROBABILITIES = (np.arange(200) + 0.5) / 200


class Limits(NamedTuple):
    """What each step cannot go below and above, as [step, 1]."""

    lower: Floats
    upper: Floats

    def clip(self, values: Floats) -> Floats:
        """Values [step, any] moved inside."""
        return np.minimum(np.maximum(values, self.lower), self.upper)

    def summed(self) -> "Limits":
        """The limits of the running total."""
        return Limits(self.lower.cumsum(axis=0), self.upper.cumsum(axis=0))


class Distribution(Protocol):
    """The joint distribution of a series' next observations."""

    def at(self, steps: Integers) -> Self:
        """That of these steps, which may skip or repeat a few."""

    def summarise(self, probabilities: tuple[float, ...], limits: Limits) -> tuple[Floats, Floats, Floats]:
        """The mean [step]; the quantiles [step, probability] of each step, and of the sum up to it."""

    def draws(self, count: int, random: np.random.Generator) -> Floats:
        """Paths [step, draw], before any limits."""

    def variance(self) -> Floats:
        """Each step's, roughly and before any limits."""


class Warp(NamedTuple):
    """share·transform⁻¹(centre + scale·t) at each step, for a standard variable t."""

    share: float
    transform: Transform
    centre: Floats
    scale: Floats


class Offset(NamedTuple):
    """An effect that was learned apart, as centre + scale·t at each step."""

    centre: Floats
    scale: Floats
    is_factor: bool
    """Whether it is the logarithm of a factor, or is added."""


@dataclass(frozen=True, eq=False)
class WarpedStudent:
    """y = (Σ warp(t) + shift)·gain, for a multivariate Student's t.

    The warps share t, so a quantile of y is the average of theirs (Vincent's average).
    """

    warps: tuple[Warp, ...]
    degrees_of_freedom: float
    total_share: Floats
    """The standard deviation of the sum up to each step, over the sum of the standard deviations."""
    correlation: Callable[[], Floats]
    """The matrix [step, step] of t, which only draws need."""
    unit: float = 1.0
    offsets: tuple[Offset, ...] = ()

    def at(self, steps: Integers) -> "WarpedStudent":
        return dataclasses.replace(
            self,
            warps=tuple(w._replace(centre=w.centre[steps], scale=w.scale[steps]) for w in self.warps),
            total_share=self.total_share[steps],
            correlation=lambda: self.correlation()[np.ix_(steps, steps)],
            offsets=tuple(o._replace(centre=o.centre[steps], scale=o.scale[steps]) for o in self.offsets),
        )

    def widened(self, factors: Floats) -> "WarpedStudent":
        """With each step's scale times its factor."""
        return dataclasses.replace(self, warps=tuple(w._replace(scale=w.scale * factors) for w in self.warps))

    def scale(self, *, is_relative: bool) -> Floats:
        """Half the distance between the values at t = ±1, perhaps as a share of their mean."""
        low, high = self._values(np.array([-1.0, 1.0])).T
        result: Floats = (high - low) / (np.abs(high) + np.abs(low) + 1e-300 if is_relative else 2)
        return result

    def summarise(self, probabilities: tuple[float, ...], limits: Limits) -> tuple[Floats, Floats, Floats]:
        values = limits.clip(self._values(_student_quantiles(self.degrees_of_freedom, probabilities)))
        quantiles, mean = values[:, : len(probabilities)], values[:, len(probabilities) :] @ _NODE_WEIGHTS
        # Quantiles would add up if the steps moved as one. The sum's deviation from its mean is that, shrunk
        # by their correlation. It is exact without a transform and limits.
        sums, total_mean = quantiles.cumsum(axis=0), mean.cumsum()[:, None]
        return mean, quantiles, total_mean + self.total_share[:, None] * (sums - total_mean)

    def draws(self, count: int, random: np.random.Generator) -> Floats:
        # A series without noise has a singular correlation, and so no Cholesky factor.
        eigenvalues, vectors = np.linalg.eigh(self.correlation())
        root = vectors * np.sqrt(np.maximum(eigenvalues, 0))
        normal = root @ random.standard_normal((len(root), count))
        degrees = self.degrees_of_freedom
        return self._values(normal * np.sqrt(degrees / random.chisquare(degrees, count)))

    def variance(self) -> Floats:
        return np.square(self.scale(is_relative=False)) / (1 - 2 / max(self.degrees_of_freedom, 3))

    def _values(self, standard: Floats) -> Floats:
        values: Floats = np.zeros(1)
        for share, transform, centre, scale in self.warps:
            values = values + share * self.unit * transform.inverse(
                centre[:, None] + scale[:, None] * standard
            )
        for centre, scale, is_factor in self.offsets:
            # Without the clip, the exponential of a Student's t would have no mean.
            effect = centre[:, None] + scale[:, None] * np.clip(standard, -4, 4)
            values = values * np.exp(effect) if is_factor else values + effect
        return values


@dataclass(frozen=True, eq=False)
class CountPaths:
    """Negative binomial counts around `mean` times a level of mean 1, which moves as a random walk."""

    mean: Floats
    dispersion: Floats
    """Each count's variance over its mean, at a known level."""
    level_variance: Floats

    def at(self, steps: Integers) -> "CountPaths":
        return CountPaths(self.mean[steps], self.dispersion[steps], self.level_variance[steps])

    def summarise(self, probabilities: tuple[float, ...], limits: Limits) -> tuple[Floats, Floats, Floats]:
        mean = np.where(limits.upper[:, 0] > 0, self.mean, 0)
        counts = NegativeBinomial(mean, self.dispersion + mean * self.level_variance)
        # Two steps share the level's variance up to the earlier one.
        shared = mean * self.level_variance
        variance = (mean * (counts.dispersion + 2 * (shared.cumsum() - shared))).cumsum()
        if limits.lower.any() or (np.isfinite(limits.upper) & (limits.upper > 0)).any():
            free = counts.quantiles(_EVEN_PROBABILITIES)
            bounded = limits.clip(free)
            mean = limits.clip((mean + (bounded - free).mean(axis=1))[:, None])[:, 0]
            variance *= (bounded.var(axis=1).cumsum() + 1e-9) / (free.var(axis=1).cumsum() + 1e-9)
        total = mean.cumsum()
        both = NegativeBinomial(
            np.append(counts.mean, total), np.append(counts.dispersion, variance / np.maximum(total, 1e-300))
        ).quantiles(np.array(probabilities))
        return mean, limits.clip(both[: len(mean)]), limits.summed().clip(both[len(mean) :])

    def draws(self, count: int, random: np.random.Generator) -> Floats:
        # Gamma factors of mean 1 keep the level positive, and multiply up to its variance.
        growth = np.expm1(np.diff(np.log1p(self.level_variance), prepend=0)).clip(1e-12)[:, None]
        levels = random.gamma(1 / growth, growth, (len(growth), count)).cumprod(axis=0)
        return NegativeBinomial(self.mean[:, None] * levels, self.dispersion[:, None]).draw(random)

    def variance(self) -> Floats:
        return self.mean * (self.dispersion + self.mean * self.level_variance)


@functools.cache
def _student_quantiles(degrees_of_freedom: float, probabilities: tuple[float, ...]) -> Floats:
    """At these probabilities, and then at the nodes of the mean."""
    quantiles: Floats = stdtrit(degrees_of_freedom, np.append(probabilities, _NODE_PROBABILITIES))
    return quantiles
