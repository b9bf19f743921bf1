"""The dictionary of the `auto` model: kernels on a series' differences, each with a prior on its weight."""

import dataclasses
import functools
import math
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Flags, Floats, Integers
from sparsecli.gp.pooled_priors import WeightPrior
from sparsecli.gp.series import YEAR_DAYS

# White noise within every atom, relative to its variance. It keeps the recursion stable on data without
# noise, and bounds how exactly such data is fitted.
NUGGET = 1e-8
# Standard deviation of the prior on each log weight. Narrower steadies short series and stiffens long ones.
PRIOR_WIDTH = 2.5
# A slope or a transient is expected to explain at most this share of the series' variance. Many such atoms
# hide behind each other, so without it plain noise gets a fan of intervals. Lower is too sure of a level.
# Halves of M3, Tourism, `hospital` and `walmart` chose it.
MAX_EXPECTED_SHARE = 0.02
# What intermittent series add to the priors' means. Lower follows a real change in demand later.
INTERMITTENT_OFFSET = -6.0
# More harmonics draw sharper seasonal shapes, and cost time to tabulate.
MAX_HARMONICS = 200
# From this period on a series is sampled finely enough to need smooth atoms too.
FINE_PERIOD = 24
WEEKS_PER_YEAR = YEAR_DAYS / 7

# The number of each component. Seasons follow in the order of their periods.
# A transient is a departure from the trend that dies away.
NOISE, TREND, TRANSIENT, CYCLES, FIRST_SEASON = range(5)


@dataclass(frozen=True, eq=False)
class Atoms:
    """Kernels as rows over lags, the component that each belongs to, and ln weight ~ N(mean, width²)."""

    table: Floats
    components: Integers
    prior_mean: Floats
    prior_width: Floats
    is_capped: Flags
    """Whether `MAX_EXPECTED_SHARE` holds for it."""
    prior_offset: Floats
    """What the panel adds to its mean."""

    def subset(self, kept: Flags) -> "Atoms":
        """Some of these atoms."""
        return Atoms(*(getattr(self, field.name)[kept] for field in dataclasses.fields(self)))

    def prior_mean_for(self, differences: Floats) -> Floats:
        """The priors' means for a series with these differences."""
        levels = differences.cumsum()
        mean = float(levels.sum()) / len(levels)
        variance = max(float(levels @ levels) / len(levels) - mean * mean, NUGGET)
        ceilings = math.log(variance) + _ceilings(self, len(levels))
        return np.minimum(self.prior_mean, ceilings) + self.prior_offset

    def steadied(self) -> "Atoms":
        """These atoms for intermittent sales, where a run of luck must not pass for a trend."""
        lowered = np.where(self.components == NOISE, 0, INTERMITTENT_OFFSET)
        return dataclasses.replace(self, prior_mean=self.prior_mean + lowered)

    def with_cycle(self, frequency: float, bandwidth: float, log_weight: float) -> "Atoms":
        """These atoms and one of the spectral mixture."""
        column = spectral_atoms(np.array([frequency]), np.array([bandwidth]), self.table.shape[1])
        return Atoms(
            np.vstack([self.table, column]),
            np.append(self.components, CYCLES),
            np.append(self.prior_mean, log_weight),
            np.append(self.prior_width, PRIOR_WIDTH),
            np.append(self.is_capped, False),
            np.append(self.prior_offset, 0),
        )


@functools.lru_cache(maxsize=256)
def _ceilings(atoms: Atoms, size: int) -> Floats:
    """The log weight at which each atom has its largest share of a unit variance.

    Two points of a series lie a third of it apart on average, so a variance is half the variogram there.
    """
    lag = max(1, size // 3)
    variances = atoms.table[:, :lag] @ (lag - np.arange(lag)) - atoms.table[:, 0] * lag / 2
    return np.where(atoms.is_capped, np.log(MAX_EXPECTED_SHARE / np.maximum(variances, NUGGET)), np.inf)


def spectral_atoms(frequencies: Floats, bandwidths: Floats, lag_count: int) -> Floats:
    """exp(−2π²τ²σ²)·cos(2πτμ) for each frequency μ and bandwidth σ, in cycles per step."""
    angles = 2 * np.pi * np.arange(lag_count)
    table: Floats = np.exp(-0.5 * np.outer(bandwidths, angles) ** 2) * np.cos(np.outer(frequencies, angles))
    table[:, 0] += NUGGET
    return table


def structural_atoms(periods: tuple[float, ...], lag_count: int, prior: WeightPrior | None = None) -> Atoms:
    """Noise, trend and a few seasonal atoms per period, over at least `lag_count` lags."""
    atoms = _structural_atoms(periods, 1 << max(7, lag_count.bit_length()))
    return atoms if prior is None else _with_prior(atoms, prior)


@functools.lru_cache(maxsize=32)
def _with_prior(atoms: Atoms, prior: WeightPrior) -> Atoms:
    """Other caches know atoms by their identity, so the same ones are given again."""
    return dataclasses.replace(atoms, prior_offset=prior.offset)


@functools.lru_cache(maxsize=32)
def _structural_atoms(periods: tuple[float, ...], lag_count: int) -> Atoms:
    lags = np.arange(lag_count + 1.0)
    shortest = min(periods, default=4.0)
    white = (lags == 0).astype(float)

    def decay(length: float) -> Floats:
        return np.exp(-lags / length)

    # (component, kernel, prior mean of the log weight)
    slopes = [(TREND, decay(shortest / 3), -5.0), (TREND, decay(2 * shortest), -8.5)]
    on_differences = [(TREND, white, -3.0), (TREND, np.ones_like(lags), -5.0), *slopes]
    on_levels = [
        (NOISE, white, -1.5),
        (TRANSIENT, decay(shortest / 6), -3.0),
        (TRANSIENT, decay(shortest), -3.5),
    ]
    for season, period in enumerate(periods, FIRST_SEASON):
        sharp, rounded, smooth = _combs(period, lags, powers=(0, 2, 4))
        for comb in (sharp, rounded):
            on_levels += [(season, comb, -3.0), (season, comb * decay(20 * period), -3.5)]
        if period in (WEEKS_PER_YEAR, YEAR_DAYS):
            on_levels.append((season, _combs(period / 12, lags, powers=(2,))[0], -4.0))  # Pay days
        if period == WEEKS_PER_YEAR:
            # A feast stays in its week for years, and then jumps to the next.
            on_levels.append((season, _combs(52, lags, powers=(0,))[0] * decay(10 * period), -4.0))
        if period >= FINE_PERIOD:
            on_levels += [
                (season, smooth, -3.0),
                (season, smooth * np.exp(-2 * (lags / (10 * period)) ** 2), -4.0),
            ]
    if shortest >= FINE_PERIOD:
        length = 1.5
        while length <= 4 * shortest:
            on_levels += [
                (TRANSIENT, decay(length), -4.0),
                (TRANSIENT, (1 + lags / length) * decay(length), -4.0),
            ]
            length *= 4

    atoms = [(component, _differenced(kernel), mean) for component, kernel, mean in on_levels]
    atoms += [(component, kernel[:-1], mean) for component, kernel, mean in on_differences]
    components, kernels, means = zip(*atoms, strict=True)
    table = np.array([kernel / kernel[0] for kernel in kernels])
    table[:, 0] += NUGGET
    is_capped = np.array(components) == TRANSIENT
    is_capped[-len(slopes) :] = True
    widths = np.full(len(means), PRIOR_WIDTH)
    return Atoms(table, np.array(components), np.array(means), widths, is_capped, np.zeros(len(means)))


def _combs(period: float, lags: Floats, powers: tuple[int, ...]) -> Floats:
    """Σⱼ j⁻ᵖ·cos(2πjτ/period) for each power p: a periodic function, smoother for a higher power."""
    harmonics = np.arange(1.0, min(period // 2, MAX_HARMONICS) + 1)
    weights = harmonics ** -np.array(powers)[:, None]
    weights[:, 2 * harmonics == period] /= 2
    combs: Floats = weights @ np.cos(np.outer(2 * np.pi / period * harmonics, lags))
    return combs


def _differenced(kernel: Floats) -> Floats:
    """The kernel of a process's differences: 2k(τ) − k(τ + 1) − k(|τ − 1|)."""
    return -np.diff(np.concatenate((kernel[1:2], kernel)), n=2)
