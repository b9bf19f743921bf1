"""The model for counts: a negative binomial around a level times the factors of `count_factors.py`.

The level is a discounted average of the counts, as in the Poisson–Gamma filter of Harvey and Fernandes (J.
Business and Economic Statistics 7, 1989), drawn towards the series' long-run rate:

    mₜ = (Σ δᵗ⁻ⁱ·yᵢ + κ·rate) / (Σ δᵗ⁻ⁱ·factorᵢ + κ)

Pairs of δ and κ are averaged by how well each predicted the series. The time is linear in the length.
"""

import functools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.gp.calibration import MAX_DAMPING
from sparsecli.gp.count_factors import effect_coefficients, season_factor
from sparsecli.gp.distribution import CountPaths
from sparsecli.gp.effects import Effect
from sparsecli.gp.series import Components, Explanation, ForecastSettings, Series
from sparsecli.gp.transform import is_intermittent

# Above this typical count the Gaussian model, with its trends, does as well. Half of `hospital` chose it.
MAX_SMALL_COUNT = 10
# Whole numbers that vary by less than this share of a Poisson count's variance are no counts of events.
MIN_DISPERSION = 0.4
# The prior of the memory 1/(1 − δ) is log-normal around this many steps, and the prior of the dispersion
# weighs as much as this many sales. Half of `carparts` chose both.
USUAL_MEMORY = 16.0
DISPERSION_PRIOR_SALES = 60.0
# A panel's drift needs this many slow sellers, and enters from this many standard errors.
MIN_DRIFT_SERIES = 20
MIN_DRIFT_SCORE = 2.0


def is_small_or_sparse(values: Floats) -> bool:
    """Whether whole numbers are too small, or too often zero, to pass for Gaussian."""
    observed = values[~np.isnan(values)]
    return observed.sum() <= MAX_SMALL_COUNT * len(observed) or is_intermittent(observed)


def varies_like_counts(values: Floats, periods: tuple[float, ...]) -> bool:
    """Whether whole numbers are as irregular as counts of events, from step to step and season to season."""
    for lag in {1, round(min(periods, default=1))}:
        later, earlier = values[lag:], values[:-lag]
        known = ~np.isnan(later + earlier)
        if known.sum() < 4:
            continue
        if np.square(later - earlier)[known].sum() < MIN_DISPERSION * (later + earlier)[known].sum():
            return False
        # Large numbers whose zeros keep to the season, as on closed days, are not intermittent demand.
        kept_zeros = ((later == 0) & (earlier == 0)).sum() / ((earlier == 0).sum() or 1)
        kept_sales = ((later > 0) & (earlier > 0)).sum() / ((earlier > 0).sum() or 1)
        if lag > 1 and min(kept_zeros, kept_sales) > 0.9 and np.nanmean(values) > MAX_SMALL_COUNT:
            return False
    return True


def panel_drift(panel: Iterable[Floats], steps_per_year: float | None) -> float:
    """The slow sellers' like-for-like change per step: their last year over the one before, in logarithms.

    Spare parts die out, which one part's few sales cannot show. It is 0 unless the series agree.
    """
    year = round(steps_per_year or 0)
    pairs = []
    for values in panel if year > 1 else ():
        recent = values[-2 * year :]
        if len(values) > 2 * year and (values[: -2 * year] > 0).any() and (recent == 0).any():
            both = recent.reshape(2, year)[:, ~np.isnan(recent[:year] + recent[year:])]
            if is_intermittent(both.ravel()) and both.min() >= 0 and (both == np.rint(both)).all():
                # The root keeps a few large series from deciding for all.
                pairs.append(both.sum(axis=1) / math.sqrt(max(1, both.mean())))
    earlier, later = np.reshape(pairs, (-1, 2)).T
    if min(np.count_nonzero(earlier), np.count_nonzero(later)) < MIN_DRIFT_SERIES:
        return 0.0
    ratio = later.sum() / earlier.sum()
    change, error = math.log(ratio), float(np.linalg.norm(later - ratio * earlier) / later.sum())
    return change * (1 - (error / change) ** 2) / year if abs(change) > MIN_DRIFT_SCORE * error else 0.0


def count_forecast(
    series: Series,
    effects: Sequence[Effect],
    periods: tuple[float, ...],
    settings: ForecastSettings,
    shape: Floats | float = 1.0,
) -> tuple[CountPaths, Explanation]:
    """Fit the factors, then filter the level from the first sale on. `shape` is a known factor."""
    size, length = len(series.values), len(series.values) + series.lead + settings.horizon
    known = ~np.isnan(series.values)
    counts = np.where(known, series.values, 0)
    first_sale = int((counts > 0).argmax())
    exposure = known * (np.arange(size) >= first_sale) * 1.0
    drift = series.drift if is_intermittent(counts[known]) else 0.0
    # The drift was measured over two years. Like any slope it is damped, and it is trusted for one more.
    year = settings.steps_per_year or 0
    elapsed = np.minimum(np.maximum(np.arange(1.0 - size, length + 1 - size), -2 * year), year)
    elapsed[size:] *= 1 - MAX_DAMPING
    trend = shape * np.exp(drift * elapsed)
    explanation = Explanation(Components.of_trend(trend), likelihood="counts")
    factors, factor_variance = _factors(series, effects, periods, counts, exposure, length, explanation)
    factor = trend * factors.prod(axis=0)

    # Zeros before the first sale may be a slow item's nature, so they count towards the long-run rate.
    rate = (counts.sum() + 0.5) / (factor[:size] @ known + 1)
    level, level_variance, dispersion = _level(counts, exposure * factor[:size], rate, first_sale, length)
    running = np.vstack([level * trend, factors]).cumprod(axis=0)
    explanation.components = Components.of_running_sums(running, np.zeros(length))
    if explanation.effects is not None:
        explanation.effects *= level[size - 1]
    mean = running[-1, -settings.horizon :]
    noise = dispersion + mean * factor_variance[-settings.horizon :]
    return CountPaths(mean, noise, level_variance[-settings.horizon :]), explanation


def _factors(
    series: Series,
    effects: Sequence[Effect],
    periods: tuple[float, ...],
    counts: Floats,
    exposure: Floats,
    length: int,
    explanation: Explanation,
) -> tuple[Floats, Floats]:
    """The factors in the order of the components, and the variance of their product's logarithm."""
    size = len(counts)

    def seasons(exposure: Floats) -> tuple[dict[float, Floats], Floats]:
        found, variance = {}, np.zeros(length)
        for period in periods:
            if (factor := season_factor(counts, exposure, period, length)) is not None:
                found[period], variance = factor.value, variance + factor.variance
                exposure = exposure * factor.value[:size]
        return found, variance

    found, variance = seasons(exposure)
    others = np.ones((5, length))
    linear = np.zeros((0, length)) if series.regressors is None else series.regressors[:, :length]
    spreads = np.ptp(linear[:, :size], axis=1)
    units = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 0)
    effects = [
        *(
            Effect("", "regressors", (x - np.median(x[:size])) * unit, False)
            for x, unit in zip(linear, units, strict=True)
        ),
        *effects,
    ]
    if effects:
        rows = np.array([effect.row[:length] for effect in effects])
        seasonal = exposure * math.prod(found.values(), start=np.ones(length))[:size]
        coefficients, effect_variance = effect_coefficients(counts, seasonal, rows, effects)
        for position, component in enumerate(("regressors", "holidays", "events"), 2):
            path = (coefficients * [effect.component == component for effect in effects]) @ rows
            # A regressor far outside its history would be extrapolated exponentially.
            others[position] = np.exp(np.minimum(path, path[:size].max() + 1))
        found, variance = seasons(exposure * others.prod(axis=0)[:size])
        variance += effect_variance
        kept = [effect for effect, coefficient in zip(effects, coefficients, strict=True) if coefficient]
        explanation.calendar_effects = tuple(dict.fromkeys(effect.name for effect in kept if effect.name))
        if len(linear):
            explanation.effects = np.expm1(coefficients[: len(linear)]) * units
            explanation.effects[[effect.bends for effect in kept if effect.bends is not None]] = np.nan
    explanation.periods = tuple(found)
    return np.vstack([*found.values(), others]), variance


def _level(
    counts: Floats, exposure: Floats, rate: float, first_sale: int, length: int
) -> tuple[Floats, Floats, float]:
    """The level at every step; the relative variance of each future level; and the dispersion."""
    size = len(counts)
    memory, pull, log_prior = _candidates(size.bit_length())
    sums = _discounted_sums(np.array([counts, exposure]), 1 - 1 / memory)
    weight = sums[1] + pull[:, None]
    levels = (sums[0] + rate * pull[:, None]) / weight

    # Each count after the first sale is predicted from the level one step before it.
    seen, predicted = counts[first_sale + 1 :], levels[:, first_sale:-1] * exposure[first_sale + 1 :]
    deviance = predicted.sum(axis=1) - np.log(levels[:, first_sale:-1]) @ seen
    expected = (predicted * (1 + exposure[first_sale + 1 :] / weight[:, first_sale:-1])).sum(axis=1)
    misfit = np.square(predicted - seen).sum(axis=1)
    # With few sales the dispersion is near the typical size of an order.
    order_size = (counts @ (counts - np.maximum(rate * exposure - 1, 0)) + 1) / (counts.sum() + 1)
    best = int(misfit.argmin())
    prior = DISPERSION_PRIOR_SALES
    dispersion = max(1.0, (misfit[best] + prior * max(order_size, 1)) / (expected[best] + prior))
    log_shares = log_prior - deviance / dispersion
    shares = np.exp(log_shares - log_shares.max())
    shares /= shares.sum()

    # The filter is an ARMA(1, 1) process: its gain is 1/weight, and its level returns to the rate.
    gain = 1 / weight[:, -1:]
    persistence = (1 - 1 / memory + 1 / (memory + pull))[:, None] ** np.arange(length - size)
    future = rate + (levels[:, -1:] - rate) * persistence
    mean = shares @ future
    wander = np.square(persistence).cumsum(axis=1) - 1
    variance = shares @ (dispersion * future * gain * (1 + gain * wander) + np.square(future - mean))
    past = shares @ levels
    past[:first_sale] = 0
    return np.append(past, mean), np.maximum.accumulate(variance / np.square(mean)), dispersion


@functools.cache
def _candidates(octaves: int) -> tuple[Floats, Floats, Floats]:
    """Memories, pulls κ and their log prior. A level either drifts freely or returns to the long-run rate."""
    memory = np.tile(2.0 ** np.arange(1, max(7, octaves)), 2)
    returns = np.arange(len(memory)) >= len(memory) // 2
    # The long-run rate has seen the counts that it is judged on, so returning to it pays two nats.
    return (
        memory,
        np.where(returns, memory / 2, 0.5),
        -0.5 * np.square(np.log(memory / USUAL_MEMORY)) - 2 * returns,
    )


def _discounted_sums(rows: Floats, discounts: Floats) -> Floats:
    """Σᵢ δᵗ⁻ⁱ·xᵢ over i ≤ t, as [row, discount, t], in blocks short enough for δ⁻ⁱ to stay in range."""
    sums, carried = np.empty((len(rows), len(discounts), rows.shape[1])), np.zeros(1)
    powers = discounts[:, None] ** np.arange(1, min(rows.shape[1], 512) + 1)
    for start in range(0, rows.shape[1], 512):
        block = rows[:, None, start : start + 512]
        decay = powers[:, : block.shape[2]]
        sums[..., start : start + 512] = decay * (carried + (block / decay).cumsum(axis=2))
        carried = sums[..., start + block.shape[2] - 1, None]
    return sums
