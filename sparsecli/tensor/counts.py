"""Variational CP for counts: y has the mean λ = Σᵣ Πₙ Aₙ[iₙ, r], and the variance φ·λ.

Each count is split among the components in proportion to their rates, and each entry of Aₙ then has a gamma
posterior (Cemgil, Computational Intelligence and Neuroscience, 2009). Every column's gamma prior learns its
scale, which switches components off, and its shape: a small one makes the column a group of few members.

Counts that come in bursts are overdispersed, φ > 1. They are fitted as Poisson counts of y/φ, so that a burst
is no evidence for a component of its own. A tensor without gaps is decomposed to be read, and there φ is that
of the fibres' sums if it is larger: two people who write to each other every month are one piece of evidence.
"""

import copy
import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import digamma, gammaln

from sparsecli.core.arrays import Array
from sparsecli.tensor.cells import Cells, distinct_columns
from sparsecli.tensor.contraction import BLOCK_NUMBERS, at_cells, contraction, everywhere
from sparsecli.tensor.model import Factors, cp_factors, suspects
from sparsecli.tensor.noise import MAX_PRECISION, NoisePrecision
from sparsecli.tensor.spectral_start import peeled

# A step moves less than one of the Gaussian models' does, so a sweep takes several.
STEPS_PER_SWEEP = 4
# The priors, and then the dispersion, keep their start for so many sweeps, in which components find a place.
SWEEPS_WITHOUT_SHRINKING, SWEEPS_WITHOUT_DISPERSION = 8, 16
# A component is gone when it explains fewer independent counts than this.
MIN_COUNTS = 1.0
CLEAR_RISE = 1.05
MIN_SHAPE, MAX_SHAPE = 0.01, 1000.0
# What tells counts from ratings and readings: shares of zeros and of ones, and the variance over the mean.
MIN_ZEROS, MIN_ONES, MIN_DISPERSION = 0.05, 0.03, 0.9


class CountCP:
    """A `TensorModel` of counts that have been divided by `scale`. Its variances include the counts' own."""

    def __init__(self, cells: Cells, ranks: tuple[int, ...], *, scale: float, prune: bool) -> None:
        self._scale, self._prune, self._sweeps = scale, prune, 0
        self.observe(cells)
        self.noise, self.elbo, self.dispersion = NoisePrecision(MAX_PRECISION, fixed=True), -math.inf, 1.0
        self._discount = 1.0
        level = (max(self._values.sum(), 1) / cells.count / ranks[0]) ** (1 / len(cells.shape))
        self._shapes = [np.full((length, ranks[0]), 10.0) for length in cells.shape]
        self._means = [
            # No entry starts near zero, from where it could not grow.
            level * (0.5 + 0.5 * part / np.maximum(part.mean(axis=0), 1e-300))
            for part in peeled(Cells(cells.shape, self._index, self._values), ranks[0])
        ]
        self._prior_shapes = np.ones((len(cells.shape), ranks[0]))
        self._prior_means = np.full_like(self._prior_shapes, level)

    @property
    def ranks(self) -> tuple[int, ...]:
        return (self._prior_shapes.shape[1],)

    def observe(self, cells: Cells) -> None:
        positive, gaps = cells.values > 0, np.isnan(cells.values)
        self._index, self._values = cells.index[:, positive], self._scale * cells.values[positive]
        self._count, self._marks_gaps = cells.count, cells.rest_is_zero
        marked = cells.take(gaps) if cells.rest_is_zero else cells
        self._marks = (
            contraction(marked.with_values(np.ones(len(marked.values)))) if len(marked.values) else None
        )
        self._fibres = []
        for mode in range(len(cells.shape)) if cells.count == cells.size else ():
            fibres, owners = distinct_columns(np.delete(self._index, mode, axis=0))
            self._fibres.append((mode, fibres, np.bincount(owners, self._values)))
        height = max(BLOCK_NUMBERS // 16, max(cells.shape))
        self._blocks = [
            (
                block,
                [_gather(row[block], length) for row, length in zip(self._index, cells.shape, strict=True)],
            )
            for block in (slice(start, start + height) for start in range(0, len(self._values), height))
        ]

    def sweep(self, *, warming: bool = False) -> None:
        self._sweeps += 1
        for _ in range(STEPS_PER_SWEEP if self.ranks[0] else 0):
            self._step(learns_priors=self._sweeps > SWEEPS_WITHOUT_SHRINKING)
        if warming and self._sweeps > SWEEPS_WITHOUT_DISPERSION and self.ranks[0]:
            self.dispersion, self._discount = self._dispersions()
        totals = np.sum(self._means[0] * self._exposure(self._means, 0), axis=0)
        if not warming:
            rates = at_cells(self._geometric_means(), self._index) + 1e-300
            fit = (self._values @ np.log(rates) - totals.sum()) / self._discount
            self.elbo = float(fit - self._divergence())
        if self._prune:
            self._keep((totals > MIN_COUNTS * self._discount) | (totals == totals.max(initial=0)))

    def raise_dispersion(self) -> bool:
        """Take the dispersion that the remaining components leave, if it is clearly higher."""
        dispersion, discount = self._dispersions()
        if is_higher := discount > CLEAR_RISE * self._discount:
            self.dispersion, self._discount = dispersion, discount
        return is_higher

    def smaller(self) -> Iterator[Self]:
        if self._prune and self.ranks[0] > 1:
            totals = np.prod([part.sum(axis=0) for part in self._means], axis=0)
            for suspect in dict.fromkeys([*suspects(self._means, totals), *np.argsort(totals).tolist()]):
                trial = copy.copy(self)
                trial._keep(np.arange(len(totals)) != suspect)
                yield trial

    def completed_by(self, cells: Cells) -> Self:
        return self  # A slice without data has its prior, which is that of the other slices.

    def predict(self, index: Array | None = None) -> tuple[Array, Array]:
        squares = [mean**2 for mean in self._means]
        moments = [square * (1 + 1 / shape) for square, shape in zip(squares, self._shapes, strict=True)]
        mean, moment, square = (
            everywhere(rows) if index is None else at_cells(rows, index)
            for rows in (self._means, moments, squares)
        )
        return mean / self._scale, (np.maximum(moment - square, 0) + self.dispersion * mean) / self._scale**2

    def factors(self, scale: float) -> Factors:
        return cp_factors(self._means, scale / self._scale)

    def _step(self, *, learns_priors: bool) -> None:
        geometric = self._geometric_means()
        shares = [np.zeros_like(part) for part in geometric]
        for block, gathers in self._blocks:
            rates = geometric[0][self._index[0, block]]
            for part, positions in zip(geometric[1:], self._index[1:, block], strict=True):
                rates *= part[positions]
            rates += 1e-280
            rates *= (self._values[block] / rates.sum(axis=1))[:, None]
            for share, gather in zip(shares, gathers, strict=True):
                share += gather @ rates
        self._shapes, self._means = list(self._shapes), list(self._means)
        self._prior_shapes, self._prior_means = self._prior_shapes.copy(), self._prior_means.copy()
        for mode, share in enumerate(shares):
            prior, exposure = self._prior_shapes[mode], self._exposure(self._means, mode)
            shapes = self._shapes[mode] = prior + share / self._discount
            means = self._means[mode] = shapes / (prior / self._prior_means[mode] + exposure / self._discount)
            if learns_priors:
                self._prior_means[mode] = means.mean(axis=0)
                gap = np.log(means.mean(axis=0)) - np.mean(digamma(shapes) + np.log(means / shapes), axis=0)
                # Minka's approximation of the gamma shape of greatest likelihood.
                best = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
                self._prior_shapes[mode] = np.clip(best, MIN_SHAPE, MAX_SHAPE)

    def _geometric_means(self) -> list[Array]:
        return [
            mean * np.exp(digamma(shape)) / shape
            for mean, shape in zip(self._means, self._shapes, strict=True)
        ]

    def _exposure(self, rows: list[Array], mode: int) -> Array:
        """For each slice, Σ over its observed cells of the product of the other modes' rows."""
        marked = np.zeros(rows[mode].shape) if self._marks is None else self._marks(rows, mode)
        if not self._marks_gaps:
            return marked
        whole = np.prod([part.sum(axis=0) for other, part in enumerate(rows) if other != mode], axis=0)
        return np.asarray(np.maximum(whole - marked, 0))

    def _dispersions(self) -> tuple[float, float]:
        """That of a cell, and the one that discounts the evidence."""
        dispersion = self._cell_dispersion()
        return dispersion, max([dispersion, *map(self._fibre_dispersion, self._fibres)])

    def _cell_dispersion(self) -> float:
        """Σ(y − λ)² / Σλ over the observed cells."""
        first, second = np.triu_indices(self.ranks[0])
        pairs = [part[:, first] * part[:, second] for part in self._means]
        squares = np.sum(pairs[0] * self._exposure(pairs, 0), axis=0) @ (2 - (first == second))
        error = self._values @ (self._values - 2 * at_cells(self._means, self._index)) + squares
        return max(float(error / max(self._values.sum(), 1)), 1.0)

    def _fibre_dispersion(self, fibres: tuple[int, Array, Array]) -> float:
        """The same for the sums along a mode, given as the fibres that are not empty and their sums."""
        mode, index, sums = fibres
        rows = [part for other, part in enumerate(self._means) if other != mode]
        rows[0] = rows[0] * self._means[mode].sum(axis=0)
        squares = np.prod([part.T @ part for part in rows], axis=0).sum()
        return float((sums @ (sums - 2 * at_cells(rows, index)) + squares) / max(sums.sum(), 1))

    def _divergence(self) -> float:
        total = 0.0
        for shape, mean, prior, level in zip(
            self._shapes, self._means, self._prior_shapes, self._prior_means, strict=True
        ):
            ratio = prior / level * mean / shape
            terms = (shape - prior) * digamma(shape) - gammaln(shape) + gammaln(prior)
            total += float(np.sum(terms - prior * np.log(ratio) + shape * (ratio - 1)))
        return total

    def _keep(self, kept: Array) -> None:
        if not kept.all():
            self._shapes, self._means = (
                [part[:, kept] for part in parts] for parts in (self._shapes, self._means)
            )
            self._prior_shapes, self._prior_means = self._prior_shapes[:, kept], self._prior_means[:, kept]


def look_like_counts(cells: Cells) -> bool:
    """Whether the values are whole, often zero, and vary as counts do. Large counts are nearly Gaussian."""
    values = cells.values[cells.values.real > 0]
    if not are_counts(cells) or not len(values):
        return False
    mean = values.sum() / cells.count
    variance, zeros = cells.energy / cells.count - mean**2, 1 - len(values) / cells.count
    return bool(zeros >= MIN_ZEROS and variance >= MIN_DISPERSION * mean and np.mean(values == 1) >= MIN_ONES)


def are_counts(cells: Cells) -> bool:
    """Whether all values are whole numbers from 0."""
    values = cells.values[~np.isnan(cells.values)]
    return values.dtype.kind != "c" and bool(((values >= 0) & (values < 2**53) & (values % 1 == 0)).all())


def _gather(positions: Array, length: int) -> sparse.csr_array:
    """The matrix that adds up the cells of each slice."""
    cells = np.arange(len(positions))
    return sparse.csr_array((np.ones(len(cells)), (positions, cells)), (length, len(cells)))
