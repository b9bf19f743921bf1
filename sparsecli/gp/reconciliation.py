"""Forecasts of a hierarchy that add up, by minimum trace (Wickramasuriya et al., JASA 114, 2019).

With A the matrix that sums the bottom series, and W the forecasts' variances at a step, the bottom series
move by

    W_bottom·Aᵀ·(W_sums + A·W_bottom·Aᵀ)⁻¹·(sums − A·bottom)

and the sums are then added up from them. The mean and every sample path take that projection, and the
quantiles are those of the paths (Panagiotelis et al., EJOR 306, 2023). Only the sums' paths are held in
memory.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from sparsecli.core.arrays import Floats, Integers
from sparsecli.gp.forecast import failed_forecast
from sparsecli.gp.series import Forecast, ForecastSettings, Spool, Summary, Support

# Parts share their errors, and each misses a trend that only their sum shows, so added up they are far less
# sure than their variances say. A sum's variance is therefore divided by its number of parts to this power.
# Lower trusts the parts more. Half of `australian_tourism`, from six origins, chose it.
SIZE_POWER = 1.5
# No weight is below this share of the largest, which keeps the system regular if some series are constant.
_MIN_WEIGHT_SHARE = 1e-14


def reconciled(
    forecasts: Iterable[Forecast],
    bottom: int,
    members: Sequence[Integers],
    settings: ForecastSettings,
    spool: Spool,
) -> Iterator[Forecast]:
    """`forecasts`, with paths: those of the `bottom` series, then a sum's for each entry of `members`."""
    starts = np.cumsum([0, *map(len, members)])
    summing = sparse.csr_array((np.ones(starts[-1]), np.concatenate(members), starts), (len(members), bottom))
    by_series = summing.tocsc()
    parents = np.split(by_series.indices, by_series.indptr[1:-1])
    variances = np.zeros((bottom + len(members), settings.horizon))
    gaps: Floats = np.zeros(0)

    def noted() -> Iterator[Forecast]:
        nonlocal gaps
        for index, forecast in enumerate(forecasts):
            paths = np.vstack([forecast.steps.mean, forecast.samples])
            gaps = gaps if index else np.zeros((len(members), *paths.shape))
            if forecast.support is not None:
                variances[index] = forecast.support.variance
            if index < bottom:
                gaps[parents[index]] -= paths
            else:
                gaps[index - bottom] += paths
            yield forecast

    stored = spool(noted())
    weights = _weights(variances, members)
    multipliers = _multipliers(summing, weights, gaps)
    sums = np.zeros_like(multipliers)
    for index, forecast in enumerate(stored):
        if index >= bottom:
            paths = sums[index - bottom]
        elif forecast.support is None:
            sums[parents[index]] = paths = np.nan * sums[0]
        else:
            moved = np.vstack([forecast.steps.mean, forecast.samples]) + weights[index] * multipliers[
                parents[index]
            ].sum(axis=0)
            paths = _within(moved, forecast.support, np.random.default_rng([settings.seed, index]))
            sums[parents[index]] += paths
        yield _summarised(forecast, paths, settings)


def _weights(variances: Floats, members: Sequence[Integers]) -> Floats:
    weights = variances.copy()
    weights[-len(members) :] /= np.array([max(1, len(indices)) for indices in members])[:, None] ** SIZE_POWER
    return np.maximum(weights / (weights.max() or 1), _MIN_WEIGHT_SHARE)


def _multipliers(summing: sparse.csr_array, weights: Floats, gaps: Floats) -> Floats:
    """They take the place of `gaps`. A sum that has no forecast, or a member without one, moves nothing."""
    is_usable = ~np.isnan(gaps[:, 0, 0])
    gaps[~is_usable] = 0
    rows, bottom = summing[np.flatnonzero(is_usable)], summing.shape[1]
    for step, weight in enumerate(weights.T if is_usable.any() else ()):
        system = rows @ sparse.diags_array(weight[:bottom]) @ rows.T + sparse.diags_array(
            weight[bottom:][is_usable]
        )
        factor = splu(system.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0)
        gaps[is_usable, :, step] = factor.solve(gaps[is_usable, :, step])
    return gaps


def _within(moved: Floats, support: Support, random: np.random.Generator) -> Floats:
    """A bottom series' mean, and its paths around that, kept to its bounds and to whole numbers."""
    lower, upper = support.lower, support.upper
    mean = np.clip(moved[0], lower, upper)
    paths = np.clip(moved[1:] - moved[1:].mean(axis=0) + mean, lower, upper)
    # Clipping at the lower bound raised the paths' mean, and would raise that of every sum.
    floor = np.where(np.isfinite(lower), lower, 0)
    height = paths.mean(axis=0) - floor
    shrink = np.divide(mean - floor, height, out=np.ones_like(mean), where=np.isfinite(lower) & (height > 0))
    paths = floor + np.minimum(shrink, 1) * (paths - floor)
    if support.is_whole:
        paths = np.floor(paths + random.random(paths.shape))
    return np.vstack([mean, np.clip(paths, lower, upper)])


def _summarised(base: Forecast, paths: Floats, settings: ForecastSettings) -> Forecast:
    """The forecast with this mean and these paths. The trend takes the change, so the components add up."""
    explanation, (mean, draws) = base.explanation, (paths[0], paths[1:])
    if np.isnan(mean).any():
        reason = explanation.message if explanation.status == "failed" else "one of its parts has no forecast"
        return failed_forecast(settings, reason)
    probabilities, count = settings.probabilities, len(settings.levels)

    def summary(mean: Floats, draws: Floats) -> Summary:
        ranks = np.minimum(np.multiply(probabilities, len(draws)).astype(int), len(draws) - 1)
        values = np.sort(draws, axis=0)[ranks].T
        return Summary(mean, values[:, 0], values[:, 1 : 1 + count], values[:, 1 + count :])

    steps = summary(mean, draws)
    trend = explanation.components.trend[-settings.horizon :]
    if explanation.status == "failed":
        explanation.status, explanation.message = (
            "fallback",
            f"{explanation.message}, so it is the sum of its parts",
        )
        trend[:] = steps.median
    else:
        trend += (
            mean - base.steps.mean if explanation.likelihood == "counts" else steps.median - base.steps.median
        )
    totals = summary(mean.cumsum(), draws.cumsum(axis=1))
    return dataclasses.replace(base, steps=steps, totals=totals, samples=draws[: settings.samples])
