"""Over-relaxed ADMM for min Σⱼ fⱼ(Kⱼu): one loop, for any terms and either least-squares step.

The textbook iteration (Boyd et al., Foundations and Trends in Machine Learning 3, 2011, sections 3.1 and
3.4.3) splits s = Ku. With the penalty ρ, the proximal map of f/ρ, and M = ρ·ΣKᴴK or a bound on it, it is

    s ← prox(Ku + λ/ρ);   λ ← λ + ρ(Ku − s);   u ← u − M⁻¹·Σ Kᴴ(λ + ρ(Ku − s))

As ρ(Ku − s) is just the change in λ, a term needs to keep only its multiplier λ, and no s. Lengthening both
steps by the relaxation α gives

    λ ← (1 − α)·λ + α·(v − ρ·prox(v/ρ)),  where v = λ + ρKu
    u ← u − M⁻¹·Σ Kᴴ(2·λ − (2 − α)·λ_before)

The first line is `Term.advance`, which `penalties.py` has for a prior. The second is the body of `admm`, with
M⁻¹ from `LeastSquaresStep.change`. The data ‖y − Xu‖²/2 enter in one of two ways, both in `least_squares.py`:
as more terms, with a larger ρ of their own; or unsplit, which adds XᴴX to M and α·Xᴴ(Xu − y) to the sum.

To reweight is to estimate the prior's variances afresh from the present u, which changes f.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress

# More converges faster, up to 2 for a convex problem. From about 1.8, reweighting keeps the estimate ringing.
RELAXATION = 1.7


class Term(Protocol):
    """One summand f(Ku) of the objective, with its multiplier."""

    def advance(self, estimate: Array, penalty: float, *, reweight: bool) -> Array:
        """Update λ and return Kᴴλ as a new array. `penalty` changes only when `reweight` is set."""


class LeastSquaresStep(Protocol):
    """How the estimate answers the multipliers."""

    def change(self, right_hand_side: Array, penalty: float) -> Array:
        """What to subtract from the estimate: M⁻¹·right_hand_side. It may overwrite its argument."""


LocalTerm = tuple[Term, tuple[int | slice, ...]]
"""A term, and the index of the part of the estimate that it sees."""
TermMap = Callable[[Callable[[LocalTerm], Array], Sequence[LocalTerm]], Iterable[Array]]
"""The built-in `map`, or a thread pool's."""


@dataclass(frozen=True)
class Schedule:
    """The penalty ρ of each iteration, and when to stop.

    A small ρ moves the estimate fast but rings, and reweighting can feed the ringing. So ρ grows by
    `growth` at each reweighting.
    """

    penalty: float
    max_iterations: int
    tolerance: float
    """Both residuals must fall below it."""
    growth: float = 1.0
    reweight_every: int = 3
    stop_early: bool = True

    def penalty_at(self, iteration: int) -> float:
        """ρ at an iteration, counted from 0."""
        return self.penalty * self.growth ** (iteration // self.reweight_every)


@dataclass(frozen=True)
class Solution:
    """The estimate, and for each iteration two residuals relative to its norm."""

    estimate: Array
    primal_residuals: Array
    """The constraints' violation as the estimate sees it, ‖Σ Kᴴ(Ku − s)‖."""
    dual_residuals: Array
    """The estimate's change, before the relaxation lengthens it."""
    converged: bool


def admm(
    terms: Sequence[Term],
    step: LeastSquaresStep,
    *,
    start: Array,
    schedule: Schedule,
    local_terms: Sequence[LocalTerm] = (),
    map_terms: TermMap = map,
    progress: Progress = no_progress,
) -> Solution:
    """Minimise the sum of the terms. They are added in their order, so `map_terms` changes no bit."""
    estimate, previous = start.copy(), np.zeros_like(start)
    placed: list[LocalTerm] = [*((term, ()) for term in terms), *local_terms]
    residuals: list[tuple[float, float]] = []
    converged = False
    for iteration in range(schedule.max_iterations):
        penalty = schedule.penalty_at(iteration)
        total = _advance(placed, map_terms, estimate, penalty, iteration % schedule.reweight_every == 0)
        # In place: 2·(total − previous) + α·previous, where `total` is Σ Kᴴλ.
        right_hand_side = total - previous
        violation = _norm(right_hand_side) / (RELAXATION * penalty)
        right_hand_side *= 2
        previous *= RELAXATION
        right_hand_side += previous
        previous = total
        change = step.change(right_hand_side, penalty)
        estimate -= change

        size = _norm(estimate) or 1.0
        residuals.append((violation / size, _norm(change) / (RELAXATION * size)))
        progress(iteration + 1, schedule.max_iterations)
        converged = max(residuals[-1]) < schedule.tolerance
        if converged and schedule.stop_early:
            break
    primal, dual = np.array(residuals).T
    return Solution(estimate, primal, dual, converged)


def _advance(
    terms: Sequence[LocalTerm], map_terms: TermMap, estimate: Array, penalty: float, reweight: bool
) -> Array:
    def advance(placed: LocalTerm) -> Array:
        term, index = placed
        return term.advance(estimate[index], penalty, reweight=reweight)

    parts = iter(map_terms(advance, terms))
    total = next(parts)
    for (_, index), part in zip(terms[1:], parts, strict=True):
        total[index] += part
    return total


def _norm(values: Array) -> float:
    return float(np.sqrt(np.vdot(values, values).real))
