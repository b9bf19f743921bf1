"""From fitted models to a forecast in the input's units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.gp.atoms import CYCLES, FIRST_SEASON, NOISE, TRANSIENT, TREND
from sparsecli.gp.calibration import damping, recent_volatility
from sparsecli.gp.design import SeriesDesign
from sparsecli.gp.posterior import SeriesPosterior
from sparsecli.gp.series import Components, Forecast
from sparsecli.gp.spectrum import amplitude_spectrum


@dataclass(frozen=True, eq=False)
class Member:
    """One fitted model, and its share in the average."""

    design: SeriesDesign
    posterior: SeriesPosterior
    share: float = 1.0


def combined_forecast(
    members: Sequence[Member],
    periods: tuple[float, ...],
    widths: Floats,
    *,
    converged: bool,
    cycles: tuple[float, ...] = (),
) -> Forecast:
    """Average the members' quantiles and components. The first member gives the spectrum and the effects.

    `widths` are the half-widths of the intervals, in standard deviations.
    """
    design, posterior = members[0].design, members[0].posterior
    offsets = np.concatenate(([0.0], -widths, widths))
    quantiles, totals = np.zeros((design.horizon, len(offsets))), np.zeros((1, 1))
    for member in members:
        own_quantiles, own_totals = _in_input_units(member, periods, offsets)
        quantiles += member.share * own_quantiles
        totals = totals + member.share * own_totals
    if design.first:
        totals = np.pad(totals, ((0, 0), (design.first, 0)), mode="edge")

    # Each component is what it adds, in the input's units, to the trend and the components before it.
    parts = totals[1:] - totals[:-1]
    outliers, spikes = np.zeros(totals.shape[1]), sorted(design.spikes)
    if spikes:
        outliers[spikes] = design.series.values[spikes] - totals[-1, spikes]
    units = design.regressor_units
    return Forecast(
        median=quantiles[:, 0],
        lower=quantiles[:, 1 : 1 + len(widths)],
        upper=quantiles[:, 1 + len(widths) :],
        status="ok" if converged else "not_converged",
        message="" if converged else "the fit stopped before it converged",
        periods=periods,
        cycles=cycles,
        components=Components(totals[0], parts[:-4], parts[-4], parts[-3], parts[-2], parts[-1], outliers),
        outliers=np.array(spikes, dtype=np.intp),
        shifts=np.array(sorted(design.shifts), dtype=np.intp),
        spectrum=amplitude_spectrum(posterior.column[: design.sampling.size], differenced=design.differenced)
        * design.scale,
        effects=design.observations.vectors[1 : 1 + len(units)] @ posterior.terms.dual * units * design.scale
        if len(units)
        else None,
    )


def _in_input_units(member: Member, periods: tuple[float, ...], offsets: Floats) -> tuple[Floats, Floats]:
    """The quantiles, and the running sums of the components in their order."""
    design, (terms, mean, variance, paths) = member.design, member.posterior.moments()
    last, season_count = len(design.levels) - 1, len(periods)
    parts = np.zeros((season_count + 5, paths.shape[1]))
    parts[:-2] = paths[[TREND, *range(FIRST_SEASON, FIRST_SEASON + season_count), CYCLES, TRANSIENT]]
    if design.differenced:
        # Differences leave each part's level open. Seasons, cycles and transients swing around zero.
        parts[1:-2] -= parts[1:-2, : last + 1].sum(axis=1, keepdims=True) / (last + 1)
    for name, path in design.effect_paths(design.observations.vectors[1:] @ terms.dual).items():
        parts[{"shifts": 0, "regressors": -2, "holidays": -1}[name]] += path
    if design.differenced:
        # Noise is zero in the future, and everything together passes through the last value.
        origin = design.levels[last] / design.scale
        parts[0] += origin - parts[:, last].sum() - (paths[NOISE, last] - paths[NOISE, -1])
        cut, added_variance = damping(paths[TREND, last + 1 :] - paths[TREND, last], variance)
        parts[0, last + 1 :] -= cut
        volatility = recent_volatility(terms, design.sampling.observed, periods, design.horizon)
        mean, variance = mean + origin - cut, variance * volatility + added_variance
    quantiles = mean[-design.horizon :, None] + np.sqrt(variance[-design.horizon :, None]) * offsets
    inverse = design.transform.inverse
    return inverse(design.scale * quantiles), inverse(design.scale * np.cumsum(parts, axis=0))
