"""The `auto` model: a Gaussian process on a series' differences, whose kernel is a sparse sum Σ αᵢKᵢ.

The Kᵢ are the trends and seasons of `atoms.py`, and any atoms of the grid spectral mixture that the evidence
asks for (Yin et al., IEEE Trans. Signal Processing 68, 2020). This module makes the choices for one series.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.gp.anomalies import NEIGHBOURHOOD, find_anomalies
from sparsecli.gp.atoms import FIRST_SEASON, Atoms, structural_atoms
from sparsecli.gp.calibration import TAIL_DEGREES, student_scale
from sparsecli.gp.cycles import Cycle, best_cycle, cycle_cost
from sparsecli.gp.design import SeriesDesign
from sparsecli.gp.distribution import WarpedStudent
from sparsecli.gp.effects import Effect, marked_steps
from sparsecli.gp.periods import SEASON_PENALTY, candidate_periods
from sparsecli.gp.pooled_priors import WeightMove, roughness_class
from sparsecli.gp.prediction import Member, combined_forecast
from sparsecli.gp.selection import select_effects
from sparsecli.gp.series import MAX_SEARCHED_PERIODS, Explanation, ForecastSettings, Series
from sparsecli.gp.transform import BoxCox, candidate_transforms, is_intermittent, is_straight
from sparsecli.gp.weights import KernelFit, fit_weights

MAX_CYCLES = 20
ANOMALY_ROUNDS = 4
EFFECT_ROUNDS = 2
# More anomalies than this are the series' nature.
MAX_ANOMALY_SHARE = 0.05
# The logarithm extrapolates steeply and widens intervals, so it is tried only if the root gains this many
# times the temperature, in nats.
LOGARITHM_GAIN = 0.75
# If a typical step shrinks to this share without the anomalies, they had decided the weights and transform.
DOMINATED_SCALE = 0.7
# Transforms are averaged with weights exp(−nats/this). Higher hedges more against picking the wrong one.
TEMPERATURE = 20.0
# If a series wanders and has no season, the evidence for a transform speaks of its noise alone, while the
# choice decides whether growth compounds. Halves of the yearly series of M3, Tourism and `world_bank` chose
# this.
WANDERING_TEMPERATURE = 200.0
NEGLIGIBLE_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class KernelModel:
    """A design and a dictionary, with fitted weights."""

    design: SeriesDesign
    atoms: Atoms
    fit: KernelFit
    nats: float
    """The negative log evidence of the series itself, comparable between transforms."""


def auto_forecast(
    series: Series, effects: Sequence[Effect], periods: tuple[float, ...], settings: ForecastSettings
) -> tuple[WarpedStudent, Explanation]:
    """Choose the effects, set anomalies aside, add cycles, and average over the transforms."""
    observed = series.values[~np.isnan(series.values)]
    design = SeriesDesign(series, settings.horizon, effects=tuple(e for e in effects if not e.is_optional))
    roughness = roughness_class(design.levels, periods)
    prior = settings.priors[periods][roughness] if periods in settings.priors else None
    atoms = structural_atoms(periods, design.length, prior)
    if intermittent := is_intermittent(observed):
        atoms = atoms.steadied()
    temperature = TEMPERATURE if periods or is_straight(observed) else WANDERING_TEMPERATURE
    models = _under_transforms(design, atoms, None, temperature)
    if (best := _with_effects(models[0], [e for e in effects if e.is_optional])) is not models[0]:
        models = _under_transforms(best.design, atoms, best.fit.log_weights, temperature)
    first = best = models[0]
    if len(observed) >= NEIGHBOURHOOD and not intermittent:
        best = _without_anomalies(best, periods)
    if best.design.scale < DOMINATED_SCALE * first.design.scale:
        models = _under_transforms(best.design, best.atoms, best.fit.log_weights, temperature)
        first = best = models[0]
    weights = None if intermittent else WeightMove(periods, roughness, best.fit.move, best.nats)
    if len(periods) > 1 and settings.periods is None:
        best, periods = _without_idle_season(best, periods)
    best, cycles = _with_cycles(best)
    if best is not first:
        rivals = [best.design.under(model.design.transform) for _, model in _shares(models, temperature)[1:]]
        models = [best, *(_fit(design, best.atoms, best.fit.log_weights) for design in rivals)]

    shares = _shares(models, temperature)
    members = [Member(model.design, model.fit.posterior, share) for share, model in shares]
    scale = student_scale(len(observed))
    distribution, explanation = combined_forecast(
        members, periods, degrees_of_freedom=TAIL_DEGREES, scale=scale
    )
    explanation.weights = weights
    explanation.cycles = tuple(1 / cycle.frequency for cycle in cycles if cycle.frequency)
    learned = (e.name for e in best.design.effects if e.name and e.row[: len(series.values)].any())
    explanation.calendar_effects = tuple(dict.fromkeys(learned))
    if not all(model.fit.converged for _, model in shares):
        explanation.status = "not_converged"
    return distribution, explanation


def search_periods(series: Series) -> tuple[float, ...]:
    """The seasons that raise the evidence by more than their penalty, the strongest first found."""
    transforms = candidate_transforms(series.values[~np.isnan(series.values)])
    design = SeriesDesign(Series(series.values), 1, transforms[len(transforms) // 2])
    candidates = candidate_periods(design.levels)
    chosen: tuple[float, ...] = ()
    while candidates and len(chosen) < MAX_SEARCHED_PERIODS:
        options = {chosen: 0.0} | {tuple(sorted((*chosen, p))): penalty for p, penalty in candidates.items()}
        size = len(series.values)
        nats = {
            periods: _fit(design, structural_atoms(periods, size), None).nats + penalty
            for periods, penalty in options.items()
        }
        if (winner := min(nats, key=nats.__getitem__)) == chosen:
            break
        chosen = winner
        # A second season must be clearly another one, and earn a full penalty.
        apart = [p for p in candidates if all(max(p / other, other / p) > 2.5 for other in chosen)]
        candidates = {p: candidates[p] + math.log(size) for p in apart}
    return chosen


def _fit(design: SeriesDesign, atoms: Atoms, start: Floats | None) -> KernelModel:
    fit = fit_weights(design.observations, atoms, start)
    count = design.sampling.size - len(design.sampling.gaps)
    return KernelModel(design, atoms, fit, fit.objective + count * math.log(design.scale))


def _under_transforms(
    design: SeriesDesign, atoms: Atoms, start: Floats | None, temperature: float
) -> list[KernelModel]:
    """The design under each transform that is worth fitting, best first. Each fit starts the next."""
    series = design.series
    transforms = candidate_transforms(series.values[design.kept], series.minimum, series.maximum)
    models: list[KernelModel] = []
    for transform in transforms:
        is_logarithm = isinstance(transform, BoxCox) and transform.power == 0
        if is_logarithm and models[0].nats - models[1].nats < LOGARITHM_GAIN * temperature:
            break
        models.append(_fit(design.under(transform), atoms, start))
        start = models[-1].fit.log_weights
    return sorted(models, key=lambda model: model.nats)


def _without_idle_season(
    model: KernelModel, periods: tuple[float, ...]
) -> tuple[KernelModel, tuple[float, ...]]:
    """The calendar only suggests the longer season: temperatures have no week."""
    design, shared = model.design, model.atoms.components != FIRST_SEASON + len(periods) - 1
    simpler = _fit(design, model.atoms.subset(shared), model.fit.log_weights[shared])
    return (simpler, periods[:-1]) if simpler.nats - model.nats < SEASON_PENALTY else (model, periods)


def _with_effects(model: KernelModel, options: list[Effect]) -> KernelModel:
    """Missing effects pass for noise and hide each other, so the choice is made again after a new fit."""
    for _ in range(EFFECT_ROUNDS if options else 0):
        design, evidence = model.design, model.fit.posterior.evidence
        rows = design.modelled(options)
        explained = rows @ evidence.explained.T
        gram = evidence.precision.apply(rows) @ rows.T - explained @ explained.T
        if not (chosen := select_effects(gram, rows @ evidence.dual, options)):
            break
        new = tuple(options[index].with_variance(variance) for index, variance in chosen.items())
        model = _fit(design.extended(effects=new), model.atoms, model.fit.log_weights)
        if not (options := [option for index, option in enumerate(options) if index not in chosen]):
            break
    return model


def _without_anomalies(model: KernelModel, periods: tuple[float, ...]) -> KernelModel:
    most = max(2, MAX_ANOMALY_SHARE * np.count_nonzero(model.design.kept))
    # A promotion or a pay day is never an outlier, however much it differs from the last one.
    events = [effect for effect in model.design.effects if effect.component == "events"]
    marked = marked_steps(events, len(model.design.kept))
    for _ in range(ANOMALY_ROUNDS):
        design = model.design
        found = find_anomalies(design, model.fit.posterior.terms, periods)
        spikes, shifts = (
            tuple(design.first + s for s in steps if not marked[design.first + s]) for steps in found
        )
        if not (spikes or shifts):
            break
        cleaned = design.extended(spikes=spikes, shifts=shifts)
        if len(cleaned.spikes + cleaned.shifts) > most or cleaned.scale == 0:
            break
        start = model.fit.log_weights if cleaned.scale > DOMINATED_SCALE * design.scale else None
        model = _fit(cleaned, model.atoms, start)
    return model


def _with_cycles(model: KernelModel) -> tuple[KernelModel, list[Cycle]]:
    cycles: list[Cycle] = []
    while len(cycles) < MAX_CYCLES and (cycle := best_cycle(model.fit.posterior.terms)):
        atoms = model.atoms.with_cycle(cycle.frequency, cycle.bandwidth, cycle.log_weight)
        richer = _fit(model.design, atoms, np.append(model.fit.log_weights, cycle.log_weight))
        if not model.nats - richer.nats > cycle_cost(model.design.sampling.size):
            break
        model = richer
        cycles.append(cycle)
    return model, cycles


def _shares(models: list[KernelModel], temperature: float) -> list[tuple[float, KernelModel]]:
    """The models that matter, best first, with shares that add up to 1."""
    models = sorted(models, key=lambda model: model.nats)
    weights = [math.exp((models[0].nats - model.nats) / temperature) for model in models]
    weights = [weight for weight in weights if weight > NEGLIGIBLE_SHARE]
    return [(weight / sum(weights), model) for weight, model in zip(weights, models, strict=False)]
