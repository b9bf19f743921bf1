"""The `auto` model: the choices that are made for one series, in order.

Each function is a generator that yields the problems it needs fitted, and is sent their fits. So the logic
reads as one series at a time, while `gp.forecast` fits the problems of many series together.
"""

import dataclasses
import functools
import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.special import stdtrit

from sparsecli.gp.anomalies import find_anomalies
from sparsecli.gp.arrays import Floats
from sparsecli.gp.atoms import Atoms, structural_atoms
from sparsecli.gp.cycles import Cycle, best_cycle, cycle_cost
from sparsecli.gp.design import Design
from sparsecli.gp.periods import candidate_periods
from sparsecli.gp.posterior import Posterior
from sparsecli.gp.prediction import Member, combined_forecast
from sparsecli.gp.series import Forecast, Series, Settings
from sparsecli.gp.transform import candidate_transforms, is_intermittent
from sparsecli.gp.weights import Fit, Problem

Answer = TypeVar("Answer")
Fitting = Generator[list[Problem], list[Fit], Answer]

MOST_CYCLES = 20
MOST_SEARCHED_PERIODS = 2
ANOMALY_ROUNDS = 4
# With fewer points a spike cannot be told from the series' nature; with more anomalies they are its nature.
FEWEST_POINTS_FOR_ANOMALIES = 12
MOST_ANOMALY_SHARE = 0.05
# Transforms are averaged with weights exp(−nats/this). Higher hedges more against picking the wrong one.
TEMPERATURE = 20.0
NEGLIGIBLE_SHARE = 0.03
# Forecast errors have heavier tails than the Gaussian, and the weights are known less well than a fit assumes:
# intervals are Student's t, with the variance times 1 + DOUBT_POINTS/n.
TAIL_DEGREES = 5.0
DOUBT_POINTS = 10.0


@dataclass(frozen=True, eq=False)
class Model:
    """A design and a dictionary, with fitted weights."""

    design: Design
    atoms: Atoms
    fit: Fit

    @property
    def nats(self) -> float:
        """The negative log evidence of the series itself, comparable between transforms."""
        sampling = self.design.sampling
        return self.fit.objective + (sampling.size - len(sampling.gaps)) * math.log(self.design.scale)

    @functools.cached_property
    def posterior(self) -> Posterior:
        """The process under the fitted weights."""
        return Posterior(self.design.observations, self.atoms.table, np.exp(self.fit.log_weights))


def auto_forecast(series: Series, periods: tuple[float, ...], settings: Settings) -> Fitting[Forecast]:
    """Choose the transform, set anomalies aside, add cycles, and average over the transforms."""
    observed = series.values[~np.isnan(series.values)]
    atoms = structural_atoms(periods, len(series.values) + settings.horizon)
    models = yield from _fit(
        [(Design(series, settings.horizon, t), atoms, None) for t in candidate_transforms(observed)]
    )
    first = best = min(models, key=lambda model: model.nats)
    if len(observed) >= FEWEST_POINTS_FOR_ANOMALIES and not is_intermittent(observed):
        best = yield from _without_anomalies(best, periods)
    best, cycles = yield from _with_cycles(best)

    if best.design is not first.design:
        transforms = candidate_transforms(series.values[best.design.kept])
        designs = [dataclasses.replace(best.design, transform=transform) for transform in transforms]
        models = yield from _fit([(design, best.atoms, best.fit.log_weights) for design in designs])
    elif best is not first:
        rivals = [model.design for _, model in _shares(models) if model is not first]
        models = [best, *(yield from _fit([(design, best.atoms, best.fit.log_weights) for design in rivals]))]

    shares = _shares(models)
    members = [Member(m.design, m.posterior, m.atoms.components, share) for share, m in shares]
    widths = _interval_widths(settings.levels) * math.sqrt(1 + DOUBT_POINTS / len(observed))
    forecast = combined_forecast(members, widths, converged=all(model.fit.converged for _, model in shares))
    lengths = tuple(1 / cycle.frequency for cycle in cycles if cycle.frequency)
    return dataclasses.replace(forecast, periods=periods, cycles=lengths)


def search_periods(series: Series) -> Fitting[tuple[float, ...]]:
    """The seasons that raise the evidence by more than their penalty, the strongest first found."""
    transforms = candidate_transforms(series.values[~np.isnan(series.values)])
    design = Design(Series(series.values), 0, transforms[len(transforms) // 2])
    candidates = candidate_periods(design.levels)
    chosen: tuple[float, ...] = ()
    while candidates and len(chosen) < MOST_SEARCHED_PERIODS:
        options = {chosen: 0.0} | {tuple(sorted((*chosen, p))): penalty for p, penalty in candidates.items()}
        size = len(series.values)
        models = yield from _fit([(design, structural_atoms(periods, size), None) for periods in options])
        nats = {
            periods: model.nats + options[periods] for periods, model in zip(options, models, strict=True)
        }
        if (winner := min(nats, key=nats.__getitem__)) == chosen:
            break
        chosen = winner
        # A second season must be clearly another one, and earn a full penalty.
        apart = [p for p in candidates if all(max(p / other, other / p) > 2.5 for other in chosen)]
        candidates = {p: candidates[p] + math.log(size) for p in apart}
    return chosen


def _fit(requests: Sequence[tuple[Design, Atoms, Floats | None]]) -> Fitting[list[Model]]:
    fits = yield [Problem(design.observations, atoms, start) for design, atoms, start in requests]
    return [Model(design, atoms, fit) for (design, atoms, _), fit in zip(requests, fits, strict=True)]


def _without_anomalies(model: Model, periods: tuple[float, ...]) -> Fitting[Model]:
    most = max(2, MOST_ANOMALY_SHARE * np.count_nonzero(model.design.kept))
    for _ in range(ANOMALY_ROUNDS):
        design = model.design
        found = find_anomalies(model.posterior.evidence, design.sampling.observed, periods)
        spikes, shifts = (tuple(design.first + step for step in steps) for steps in found)
        cleaned = dataclasses.replace(design, spikes=design.spikes + spikes, shifts=design.shifts + shifts)
        if not (spikes or shifts) or len(cleaned.spikes + cleaned.shifts) > most or cleaned.scale == 0:
            break
        # After a huge anomaly the old weights describe nothing but it.
        start = model.fit.log_weights if cleaned.scale > design.scale / 2 else None
        (model,) = yield from _fit([(cleaned, model.atoms, start)])
    return model


def _with_cycles(model: Model) -> Fitting[tuple[Model, list[Cycle]]]:
    cycles: list[Cycle] = []
    while len(cycles) < MOST_CYCLES and (cycle := best_cycle(model.posterior.evidence)):
        atoms = model.atoms.with_cycle(cycle.frequency, cycle.bandwidth, cycle.log_weight)
        (richer,) = yield from _fit(
            [(model.design, atoms, np.append(model.fit.log_weights, cycle.log_weight))]
        )
        if not model.nats - richer.nats > cycle_cost(model.design.sampling.size):
            break
        model = richer
        cycles.append(cycle)
    return model, cycles


def _shares(models: list[Model]) -> list[tuple[float, Model]]:
    """The models that matter, best first, with shares that add up to 1."""
    models = sorted(models, key=lambda model: model.nats)
    weights = [math.exp((models[0].nats - model.nats) / TEMPERATURE) for model in models]
    weights = [weight for weight in weights if weight > NEGLIGIBLE_SHARE]
    return [(weight / sum(weights), model) for weight, model in zip(weights, models, strict=False)]


@functools.cache
def _interval_widths(levels: tuple[float, ...]) -> Floats:
    """Quantiles of a Student's t of variance 1."""
    quantiles: Floats = stdtrit(TAIL_DEGREES, 0.5 + np.array(levels) / 200)
    return quantiles * math.sqrt(1 - 2 / TAIL_DEGREES)
