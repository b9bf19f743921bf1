"""From fitted models to a predictive distribution and components in the input's units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.gp.atoms import CYCLES, FIRST_SEASON, NOISE, TRANSIENT, TREND
from sparsecli.gp.calibration import ACCIDENTS, EVENT_VARIATION, damping, recent_volatility, shock_variance
from sparsecli.gp.design import SeriesDesign
from sparsecli.gp.distribution import Warp, WarpedStudent
from sparsecli.gp.posterior import SeriesPosterior
from sparsecli.gp.series import Components, Explanation
from sparsecli.gp.spectrum import amplitude_spectrum


@dataclass(frozen=True, eq=False)
class Member:
    """One fitted model, and its share in the average."""

    design: SeriesDesign
    posterior: SeriesPosterior
    share: float = 1.0


class _Prediction(NamedTuple):
    """A member's prediction over the horizon, in the modelled vector's unit."""

    mean: Floats
    variance: Floats
    total_variance: Floats
    volatility: float
    """The factor on the posterior's covariance."""
    shared_error: Floats
    """The standard deviation of an error that all steps have in common."""
    dual: Floats
    running_sums: Floats
    """Of the components in their order, in the input's units."""


def combined_forecast(
    members: Sequence[Member], periods: tuple[float, ...], *, degrees_of_freedom: float, scale: float = 1.0
) -> tuple[WarpedStudent, Explanation]:
    """Average the members. The first gives the correlation between steps, the spectrum and the effects.

    `scale` is that of the Student's t, in the models' standard deviations.
    """
    design, posterior = members[0].design, members[0].posterior
    predictions = [_predict(member, periods) for member in members]
    warps, sums, first = [], np.zeros((1, 1)), predictions[0]
    for member, own in zip(members, predictions, strict=True):
        unit = member.design.scale
        warps.append(
            Warp(member.share, member.design.transform, unit * own.mean, unit * scale * np.sqrt(own.variance))
        )
        sums = sums + member.share * own.running_sums
    std = np.sqrt(first.variance) + 1e-150

    def correlation() -> Floats:
        covariance = first.volatility * posterior.covariance()[-design.horizon :, -design.horizon :]
        matrix = (covariance + np.outer(first.shared_error, first.shared_error)) / np.outer(std, std)
        np.fill_diagonal(matrix, 1)
        return np.clip(matrix, -1, 1)

    total_share = np.minimum(np.sqrt(first.total_variance) / std.cumsum(), 1)
    distribution = WarpedStudent(tuple(warps), degrees_of_freedom, total_share, correlation)

    if design.first:
        sums = np.pad(sums, ((0, 0), (design.first, 0)), mode="edge")
    outliers, spikes = np.zeros(sums.shape[1]), sorted(design.spikes)
    explanation = Explanation(Components.of_running_sums(sums, outliers), periods=periods)
    if spikes or design.shifts:
        outliers[spikes] = design.series.values[spikes] - sums[-1, spikes]
        explanation.outliers, explanation.shifts = (
            np.array(spikes, np.intp),
            np.array(sorted(design.shifts), np.intp),
        )
    column = posterior.column[: design.sampling.size]
    explanation.spectrum = amplitude_spectrum(column, differenced=design.differenced) * design.scale
    if design.series.regressors is not None:
        explanation.effects = design.regressor_effects(first.dual)
    return distribution, explanation


def _predict(member: Member, periods: tuple[float, ...]) -> _Prediction:
    design, horizon = member.design, member.design.horizon
    lead = design.length - design.stop - horizon
    terms, mean, variance, total_variance, paths = member.posterior.moments(lead)
    last, season_count = len(design.levels) - 1, len(periods)
    parts = np.zeros((season_count + 6, paths.shape[1]))
    parts[:-3] = paths[[TREND, *range(FIRST_SEASON, FIRST_SEASON + season_count), CYCLES, TRANSIENT]]
    if design.differenced:
        # Differences leave each part's level open. Seasons, cycles and transients swing around zero.
        parts[1:-3] -= parts[1:-3, : last + 1].sum(axis=1, keepdims=True) / (last + 1)
    for name, path in design.effect_paths(terms.dual).items():
        parts[{"trend": 0, "regressors": -3, "holidays": -2, "events": -1}[name]] += path
    volatility, cut = 1.0, np.zeros(len(mean))
    if design.differenced:
        # Noise is zero in the future, and everything together passes through the last value.
        origin = design.levels[last] / design.scale
        parts[0] += origin - parts[:, last].sum() - (paths[NOISE, last] - paths[NOISE, -1])
        cut = damping(paths[TREND, last + 1 :] - paths[TREND, last], variance)
        parts[0, last + 1 :] -= cut
        volatility = recent_volatility(terms, design.sampling.observed, periods, lead + horizon)
        mean = mean + (origin - cut)
    cut = cut[lead:]
    variance = volatility * variance[lead:] + cut * cut
    total_variance = volatility * total_variance[lead:] + np.square(cut.cumsum())
    if design.effects:
        varying = np.square(EVENT_VARIATION * parts[-2:, -horizon:].sum(axis=0))
        variance, total_variance = variance + varying, total_variance + varying.cumsum()
    if max(len(design.spikes), len(design.shifts)) > ACCIDENTS:
        shocks = _shock_variance(design, parts.sum(axis=0))[lead:]
        variance, total_variance = variance + shocks, total_variance + shocks.cumsum()
    running_sums = design.transform.inverse(design.scale * parts.cumsum(axis=0))
    return _Prediction(mean[lead:], variance, total_variance, volatility, cut, terms.dual, running_sums)


def _shock_variance(design: SeriesDesign, fit: Floats) -> Floats:
    """At each step after the last modelled one. `fit` starts at the first."""
    spikes = np.array([step for step in design.spikes if step >= design.first], dtype=np.intp)
    sizes = design.transform.forward(design.series.values[spikes]) / design.scale - fit[spikes - design.first]
    shifts = np.array(design.shifts, dtype=np.intp) - design.first
    steps = np.arange(1.0, design.length - design.stop + 1)
    return shock_variance(sizes, fit[shifts] - fit[shifts - 1], len(design.levels), steps)
