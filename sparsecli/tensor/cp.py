"""Variational Bayesian CP: y = Σᵣ Πₙ Aₙ[iₙ, r] + noise, where component r has one variance γᵣ in all modes.

Each row of each factor has a Gaussian posterior of precision β·E[zzᵀ] + diag(1/γ), where β is the noise's
precision and z the product of the other modes' rows. Then 1/γᵣ is set from the component's expected squared
norm. A component that explains little gets a small γᵣ, which shrinks it further, until it is zero (Zhao,
Zhang and Cichocki, IEEE TPAMI 37, 2015; for the other priors, Cheng, Chen, Wu and Theodoridis, IEEE TSP 70,
2022).

The rank rule has two parts. `sweep` drops a component once its means have collapsed with γᵣ, so that

    β·(its mean square)·(observed cells) ≤ NEGLIGIBLE

Then `smaller` offers copies without one component, and `search.py` takes a copy whose ELBO rises above the
fit's. That is the evidence lower bound, with a charge for each component:

    ELBO = E log p(y | A, β) + entropy of the rows + Σᵣ (log prior of component r − log cells)
"""

import copy
import math
from collections.abc import Iterator
from typing import Self

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.kernels.symmetric import pack
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.component_prior import ComponentPrior
from sparsecli.tensor.contraction import at_cells, everywhere
from sparsecli.tensor.gaussians import FactorRows, with_unseen_like_the_rest
from sparsecli.tensor.model import NEGLIGIBLE, Factors, cp_factors, suspects
from sparsecli.tensor.noise import NoisePrecision
from sparsecli.tensor.nonnegative import solve_nonnegative
from sparsecli.tensor.spectral_start import steered
from sparsecli.tensor.statistics import Statistics

# Up to this noise precision, single precision resolves the residual. It halves the time.
SINGLE_PRECISION_UP_TO = 500

# The variances keep their start this long. Sooner, the strong components would crowd out the weak.
SWEEPS_WITHOUT_SHRINKING = 15


class CP:
    """The state of the inference, for data of unit mean square."""

    def __init__(
        self,
        cells: Cells,
        ranks: tuple[int, ...],
        random: np.random.Generator,
        *,
        noise: NoisePrecision,
        prune: bool,
        prior: str = "normal-jeffreys",
        nonnegative: bool = False,
    ) -> None:
        self.observe(cells)
        self.noise, self.elbo, self._sweeps = noise, -math.inf, 0
        self._nonnegative, self._prune = nonnegative, prune
        self._parts = 2 if cells.values.dtype.kind == "c" else 1  # Real numbers in a cell.
        self._prior = ComponentPrior(prior, self._parts * sum(cells.shape))
        self._precision = np.full(ranks, ranks[0] ** (1 / len(cells.shape)))
        deviation = (self._parts * self._precision[0]) ** -0.5
        draws = [random.normal(0, deviation, (length, ranks[0] * self._parts)) for length in cells.shape]
        draws = [np.abs(draw) if nonnegative else draw.view(cells.values.dtype) for draw in draws]
        if not nonnegative and cells.is_sparse:
            draws = [steered(cells, mode, draw) for mode, draw in enumerate(draws)]
        self.rows = list(map(FactorRows.exact, draws))

    @property
    def ranks(self) -> tuple[int, ...]:
        return (len(self._precision),)

    def observe(self, cells: Cells) -> None:
        self._statistics, self._count, self._energy = Statistics(cells), cells.count, cells.energy

    def sweep(self, *, warming: bool = False) -> None:
        """Update each mode's rows, the noise, the variances γ and the ELBO, and drop what has collapsed."""
        self.rows, misfit, error = list(self.rows), self._energy, self._energy
        if self.ranks[0]:
            terms = self._update_rows()
            misfit, error = misfit + terms[0], error + sum(terms)
        self.noise = self.noise.updated(self._count, misfit if warming else error, warming=warming)
        self._rebalance()
        self._sweeps += 1
        if warming and self._sweeps <= SWEEPS_WITHOUT_SHRINKING:
            return
        energy = self._parts * np.sum([part.energy for part in self.rows], axis=0)
        self._prior = self._prior.refitted(energy, learns_shape=not warming)
        self._precision = self._prior.precision(energy)
        entropy = sum(float(part.log_volume) for part in self.rows) / 2
        fit = self.noise.log_likelihood(self._count, error)
        # Without the charge, a non-negative component that explains nothing would stay at no cost.
        components = float(np.sum(self._prior.log_density(energy) - math.log(self._count)))
        self.elbo = self._parts * (fit + entropy) + components
        if self._prune:
            self._keep(self._strength() * self.noise.precision * self._count > NEGLIGIBLE)

    def smaller(self) -> Iterator[Self]:
        """Copies without the weakest component, and without the weaker of the two most alike."""
        if not (self._prune and self.ranks[0]):
            return
        strength = self._strength()
        for suspect in suspects([part.mean for part in self.rows], strength):
            trial = copy.copy(self)
            trial._keep(np.arange(len(strength)) != suspect)
            yield trial

    def completed_by(self, cells: Cells) -> Self:
        filled = copy.copy(self)
        filled.rows = with_unseen_like_the_rest(self.rows, cells)
        return filled

    def predict(self, index: Array | None = None) -> tuple[Array, Array]:
        means, moments = [part.mean for part in self.rows], [pack(part.second_moments) for part in self.rows]
        moments[0] = moments[0] * pack(2 - np.eye(self.ranks[0])[None])
        mean, square = (
            everywhere(rows) if index is None else at_cells(rows, index) for rows in (means, moments)
        )
        return mean, np.maximum(square.real - np.abs(mean) ** 2, 0)

    def factors(self, scale: float) -> Factors:
        return cp_factors([part.mean for part in self.rows], scale)

    def _update_rows(self) -> tuple[float, float]:
        """Returns the last mode's terms of the squared error."""
        noise = self.noise.precision
        single = noise <= SINGLE_PRECISION_UP_TO
        for mode, rows in enumerate(self.rows):
            gram = self._statistics.gram(self.rows, mode, single=single)
            target = self._statistics.target(self.rows, mode, single=single)
            if self._nonnegative:
                precision = noise * gram + np.diag(self._precision)
                self.rows[mode] = solve_nonnegative(precision, noise * target, rows.mean)
            else:
                self.rows[mode] = FactorRows.given(gram, target, noise, self._precision)
        return self.rows[-1].error_terms(gram, target)

    def _strength(self) -> Array:
        """Each component's mean square over the cells."""
        return np.asarray(np.prod([np.mean(np.abs(part.mean) ** 2, axis=0) for part in self.rows], axis=0))

    def _keep(self, kept: Array) -> None:
        if not kept.all():
            self.rows = [part.take(np.flatnonzero(kept)) for part in self.rows]
            self._precision = self._precision[kept]

    def _rebalance(self) -> None:
        """Give a component the same mean square in every mode, which the updates alone approach slowly."""
        energy = np.array([part.energy for part in self.rows])
        lengths = np.array([[len(part.mean)] for part in self.rows])
        logs = np.log(energy / lengths)
        stretch = logs.mean(axis=0) - logs
        before, after = (self._parts * part.sum(axis=0) for part in (energy, energy * np.exp(stretch)))
        gain = self._prior.log_density(after) - self._prior.log_density(before)
        stretch *= gain + self._parts / 2 * (lengths * stretch).sum(axis=0) > 0
        self.rows = [part.scaled(np.exp(log / 2)) for part, log in zip(self.rows, stretch, strict=True)]
