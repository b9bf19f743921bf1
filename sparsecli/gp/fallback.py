"""Forecasts for series that give a model nothing to learn: the very short, and the constant."""

import numpy as np

from sparsecli.core.arrays import Floats, Integers
from sparsecli.core.errors import counted
from sparsecli.gp.anomalies import NEIGHBOURHOOD
from sparsecli.gp.auto import MAX_ANOMALY_SHARE
from sparsecli.gp.distribution import Warp, WarpedStudent
from sparsecli.gp.series import Components, Explanation, Series
from sparsecli.gp.transform import BoxCox

MIN_POINTS = 4
# What a series too short to tell is assumed to move by in one step, as a share of its level.
UNKNOWN_STEP = 0.2


def needs_fallback(values: Floats) -> bool:
    """Whether the series is too short, or constant but for lone spikes."""
    count = len(values) - np.count_nonzero(np.isnan(values))
    return bool(count < MIN_POINTS) or _spikes_on_a_constant(values) is not None


def fallback_forecast(series: Series, horizon: int) -> tuple[WarpedStudent, Explanation]:
    """The last ordinary value. A short series gets the intervals of a random walk."""
    values = series.values
    spikes = _spikes_on_a_constant(values)
    spikes = np.zeros(0, dtype=np.intp) if spikes is None else spikes
    observed = np.delete(values, spikes)
    observed = observed[~np.isnan(observed)]
    reason, variance, trend = "constant", 0.0, np.full(len(values) + series.lead + horizon, observed[-1])
    if len(observed) < MIN_POINTS:
        reason, trend[: len(values)] = f"only {counted(len(observed), 'value')}", values
        assumed = UNKNOWN_STEP * np.abs(observed).max()
        variance = (np.square(np.diff(observed)).sum() + assumed**2) / len(observed)
    outliers = np.zeros(len(trend))
    outliers[spikes] = values[spikes] - observed[-1]

    steps = series.lead + np.arange(1.0, horizon + 1)
    walk = Warp(1, BoxCox(), trend[-horizon:], np.sqrt(variance * steps))
    total_share = np.sqrt((2 * steps.cumsum() - steps).cumsum()) / np.sqrt(steps).cumsum()
    distribution = WarpedStudent(
        (walk,),
        len(observed) + 2,
        total_share,
        lambda: np.minimum.outer(steps, steps) / np.sqrt(np.outer(steps, steps)),
    )
    components = Components.of_trend(trend)._replace(outliers=outliers)
    return distribution, Explanation(
        components, "fallback", f"{reason}, so the value is repeated", outliers=spikes
    )


def _spikes_on_a_constant(values: Floats) -> Integers | None:
    """The steps that differ from a constant; None if the series is no such thing. Rare sales are not."""
    ordered = np.sort(values[~np.isnan(values)])
    usual = ordered[len(ordered) // 2]
    odd = (np.abs(values - usual) > 1e-13 * abs(usual)).nonzero()[0]
    if len(odd) > max(1, MAX_ANOMALY_SHARE * len(ordered)):
        return None
    lone = usual != 0 and len(ordered) >= NEIGHBOURHOOD and (np.diff(odd) > 1).all()
    return odd if lone or not len(odd) else None
