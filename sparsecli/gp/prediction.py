"""From fitted models to a forecast in the input's units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparsecli.gp.arrays import Floats
from sparsecli.gp.atoms import NOISE, TREND
from sparsecli.gp.design import Design
from sparsecli.gp.posterior import Posterior
from sparsecli.gp.series import Forecast


@dataclass(frozen=True, eq=False)
class Member:
    """One fitted model, and its share in the average."""

    design: Design
    posterior: Posterior
    atom_components: tuple[str, ...]
    share: float = 1.0


def combined_forecast(members: Sequence[Member], widths: Floats, *, converged: bool) -> Forecast:
    """Average the members' quantiles and components. The first member gives the spectrum and the effects.

    `widths` are the half-widths of the intervals, in standard deviations.
    """
    design, posterior = members[0].design, members[0].posterior
    offsets = np.concatenate(([0.0], -widths, widths))
    quantiles = sum(member.share * _quantiles(member, offsets) for member in members)
    assert isinstance(quantiles, np.ndarray)
    components: dict[str, Floats] = {}
    for member in members:
        for name, path in _components(member).items():
            components[name] = components.get(name, 0) + member.share * path
    if spikes := sorted(design.spikes):
        components["outliers"] = np.zeros(len(components[TREND]))
        components["outliers"][spikes] = design.series.values[spikes] - sum(components.values())[spikes]  # type: ignore[index]
    units = design.regressor_units
    return Forecast(
        median=quantiles[:, 0],
        lower=quantiles[:, 1 : 1 + len(widths)],
        upper=quantiles[:, 1 + len(widths) :],
        status="ok" if converged else "not_converged",
        message="" if converged else "the fit stopped before it converged",
        components=components,
        outliers=np.array(spikes, dtype=np.intp),
        shifts=np.array(sorted(design.shifts), dtype=np.intp),
        spectrum=posterior.spectrum() * design.scale**2,
        effects=posterior.evidence.coefficients[0, : len(units)] * units * design.scale
        if len(units)
        else None,
    )


def _quantiles(member: Member, offsets: Floats) -> Floats:
    design = member.design
    mean, variance = (
        moment[-design.horizon :] for moment in member.posterior.predict(design.future_regressors)
    )
    origin = design.levels[-1] if design.differenced else 0.0
    return design.transform.inverse(
        origin + design.scale * (mean[:, None] + np.sqrt(variance)[:, None] * offsets)
    )


def _components(member: Member) -> dict[str, Floats]:
    """Each component is what it adds, in the input's units, to the trend and the components before it."""
    design, count = member.design, len(member.design.levels)
    paths = member.posterior.components(member.atom_components, design.future_regressors.shape[1])
    noise = paths.pop(NOISE)
    trend = paths.pop(TREND, np.zeros(len(noise)))
    effects = design.effect_paths(member.posterior.evidence.coefficients[0])
    trend = trend + effects.pop("shifts", 0.0)
    if design.differenced:
        # Differences leave each part's level open. Seasons swing around zero, noise is zero in the future,
        # and everything together passes through the last value.
        paths = {name: path - path[:count].mean() for name, path in paths.items()}
        at_last = (
            noise[count - 1]
            - noise[-1]
            + sum(p[count - 1] for p in (trend, *paths.values(), *effects.values()))
        )
        trend = trend + (design.levels[-1] / design.scale - at_last)
    paths = {TREND: trend, **paths, **effects}
    totals = design.transform.inverse(design.scale * np.cumsum(list(paths.values()), axis=0))
    totals[1:] -= totals[:-1].copy()
    if design.first:
        totals = np.pad(totals, ((0, 0), (design.first, 0)), mode="edge")
    return dict(zip(paths, totals, strict=True))
