"""Type-II maximum a posteriori fit of the kernel weights α, for many series at once. It minimises

    −log p(z | α) + Σ (ln αᵢ − meanᵢ)² / 2·width²

by BFGS in ln α, started from Whittle's approximation of the Fisher information (Whittle, 1953).

One evaluation for a short series is a few microseconds of arithmetic under a hundred NumPy calls. So series
of like size are stacked, and every step of the optimiser serves the whole stack.
"""

import collections
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import rfft

from sparsecli.core.arrays import Floats, Integers
from sparsecli.gp.atoms import Atoms
from sparsecli.gp.evidence import KernelEvidence, Observations
from sparsecli.gp.posterior import PosteriorStack, SeriesPosterior
from sparsecli.gp.stacking import stack_padded
from sparsecli.gp.toeplitz import CACHED_POINTS, correlation_length

# Stop when a Newton step promises less than this many nats, in all or per point. Tighter changes no forecast.
TOLERANCE = 0.05
TOLERANCE_PER_POINT = 1e-4
MAX_EVALUATIONS = 100
# The first steps are long, so the curvature is computed anew for them; after that BFGS refines it.
FRESH_CURVATURES = 4
# The longest move of one log weight in one step.
MAX_STEP = 2.0


@dataclass(frozen=True, eq=False)
class KernelProblem:
    """A series, a dictionary, and the log weights to start from (the priors' means if None)."""

    observations: Observations
    atoms: Atoms
    start: Floats | None = None


@dataclass(frozen=True, eq=False)
class KernelFit:
    """The log weights that minimise the negative log evidence plus the priors' penalty, and that minimum."""

    log_weights: Floats
    objective: float
    converged: bool
    posterior: SeriesPosterior


def fit_weights(problems: Sequence[KernelProblem]) -> list[KernelFit]:
    """Solve each problem. A problem's answer depends on its neighbours in the list only through rounding."""
    alike = collections.defaultdict(list)
    for index, problem in enumerate(problems):
        sampling = problem.observations.sampling
        width = len(problem.observations.vectors) + len(sampling.gaps)
        shape = round(2 * math.log2(sampling.size)), (width - 1).bit_length(), sampling.prefers_dense
        alike[shape].append(index)
    fits: dict[int, KernelFit] = {}
    for (size_class, width_class, dense), indices in alike.items():
        rows = 1 if dense else max(1, int(CACHED_POINTS / 2 ** (size_class / 2 + width_class / 2)))
        for chunk in np.array_split(indices, math.ceil(len(indices) / rows)):
            fits.update(zip(chunk.tolist(), _minimise(_Stack([problems[i] for i in chunk])), strict=True))
    return [fits[index] for index in range(len(problems))]


class _Stack:
    """Problems padded to one shape. A padded atom is zero, so its weight rests at its prior."""

    def __init__(self, problems: Sequence[KernelProblem]) -> None:
        self.series = [problem.observations for problem in problems]
        self.vectors = stack_padded([observations.vectors for observations in self.series])
        self.sizes = np.array([observations.sampling.size for observations in self.series])
        self.atom_counts = [len(problem.atoms.table) for problem in problems]
        reaches = self.sizes + [observations.future.shape[1] for observations in self.series]
        self.tables = stack_padded([p.atoms.table[:, :n] for p, n in zip(problems, reaches, strict=True)])
        self.components = stack_padded([problem.atoms.components for problem in problems])
        self.prior_mean = stack_padded([problem.atoms.prior_mean for problem in problems])
        self.prior_precision = stack_padded([problem.atoms.prior_width for problem in problems], fill=1) ** -2
        self.start = stack_padded([p.atoms.prior_mean if p.start is None else p.start for p in problems])

        # Each atom's expected periodogram. Single precision will do for a curvature.
        length = self.vectors.shape[-1]
        taper = np.maximum(1 - np.arange(length) / self.sizes[:, None], 0) * 2
        taper[:, 0] = 1
        spectra = rfft(
            (self.tables[..., :length] * taper[:, None]).astype(np.float32), correlation_length(length)
        ).real
        self.spectra = np.maximum(spectra, 0)

    def evaluate(self, rows: Integers, log_weights: Floats) -> tuple[Floats, Floats]:
        """The objective of those rows, and its gradient ½α(s − q) plus the prior's."""
        series = [self.series[row] for row in rows.tolist()]
        length = int(self.sizes[rows].max())
        weights, tables = np.exp(log_weights), self.tables[rows, :, :length]
        evidence = KernelEvidence((weights[:, None] @ tables)[:, 0], series, self.vectors[rows, :, :length])
        slopes = (tables @ (evidence.trace_lags - evidence.data_lags)[..., None])[..., 0]
        offsets = log_weights - self.prior_mean[rows]
        prior_gradient = offsets * self.prior_precision[rows]
        return evidence.objective + 0.5 * (offsets * prior_gradient).sum(
            axis=1
        ), 0.5 * weights * slopes + prior_gradient

    def curvature(self, rows: Integers, log_weights: Floats) -> Floats:
        """Whittle's approximation of the Fisher information, plus the prior's."""
        shares = self.spectra[rows] * np.exp(log_weights, dtype=np.float32)[..., None]
        shares /= shares.sum(axis=1, keepdims=True) + np.finfo(np.float32).tiny
        information = (shares @ shares.swapaxes(1, 2)) * (0.5 * self.sizes[rows] / shares.shape[-1])[
            :, None, None
        ]
        result: Floats = information + np.eye(shares.shape[1]) * self.prior_precision[rows, None]
        return result


def _minimise(stack: _Stack) -> list[KernelFit]:
    """Quasi-Newton steps in the log weights. A row leaves the stack when it has converged."""
    rows = np.arange(len(stack.series))
    position = stack.start.copy()
    objective, gradient = stack.evaluate(rows, position)
    hessian = stack.curvature(rows, position)
    tolerance = np.maximum(TOLERANCE, TOLERANCE_PER_POINT * stack.sizes)
    reach = np.full(len(rows), MAX_STEP)
    for evaluation in range(MAX_EVALUATIONS):
        step = -np.linalg.solve(hessian[rows], gradient[rows, :, None])[..., 0]
        promised = -0.5 * (step * gradient[rows]).sum(axis=1)
        longest = np.abs(step).max(axis=1)
        going = (promised > tolerance[rows]) & (reach[rows] > 1e-3)
        rows, step, longest = rows[going], step[going], longest[going]
        if not len(rows):
            break
        step *= np.minimum(1, reach[rows] / longest)[:, None]
        trial, trial_gradient = stack.evaluate(rows, position[rows] + step)
        better = trial < objective[rows]
        change = trial_gradient - gradient[rows]
        moved = rows[better]
        position[moved] += step[better]
        objective[moved], gradient[moved] = trial[better], trial_gradient[better]
        reach[rows] = np.where(
            better, np.minimum(2 * reach[rows], MAX_STEP), np.minimum(reach[rows], longest) / 3
        )
        if evaluation < FRESH_CURVATURES:
            hessian[rows] = stack.curvature(rows, position[rows])
        hessian[rows] = _bfgs(hessian[rows], step, change)
    converged = np.isfinite(objective)
    converged[rows] = False
    posteriors = PosteriorStack(stack.series, stack.tables, np.exp(position), stack.components)
    return [
        KernelFit(
            position[row, :count],
            float(objective[row]),
            bool(converged[row]),
            SeriesPosterior(posteriors, row),
        )
        for row, count in enumerate(stack.atom_counts)
    ]


def _bfgs(hessian: Floats, step: Floats, change: Floats) -> Floats:
    """The BFGS update with Powell's damping, which keeps the matrix positive definite."""
    predicted = (hessian @ step[..., None])[..., 0]
    expected = (step * predicted).sum(axis=1, keepdims=True)
    found = (step * change).sum(axis=1, keepdims=True)
    trust = 0.8 * expected / np.maximum(expected - found, 0.8 * expected)
    change = trust * change + (1 - trust) * predicted
    gain = change / np.sqrt((step * change).sum(axis=1, keepdims=True))
    loss = predicted / np.sqrt(expected)
    updated: Floats = hessian + gain[:, :, None] * gain[:, None] - loss[:, :, None] * loss[:, None]
    # Without noise the objective is linear in the overall scale, and the curvature would sink to zero.
    ridge = 1e-3 + 1e-9 * updated.max(axis=(1, 2), keepdims=True)
    updated += ridge * np.eye(step.shape[1])
    return updated
