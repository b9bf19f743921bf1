"""Variational Tucker: y = core ×₁ A₁ ×₂ A₂ … + noise, with one variance for each column of each Aₙ.

The updates are those of `cp.py`, with one more for the core (Zhao, Zhang and Cichocki, Bayesian Sparse Tucker
Models, 2015).
"""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.component_prior import ComponentPrior
from sparsecli.tensor.gaussians import FactorRows, with_unseen_like_the_rest
from sparsecli.tensor.model import NEGLIGIBLE, Factors, phases, shares
from sparsecli.tensor.noise import NoisePrecision
from sparsecli.tensor.rotation import decorrelation, paired, unpaired


class Tucker:
    """The core has a standard normal prior and one Gaussian posterior over all its entries."""

    def __init__(
        self,
        cells: Cells,
        ranks: tuple[int, ...],
        random: np.random.Generator,
        *,
        noise: NoisePrecision,
        prune: bool,
        prior: str = "normal-jeffreys",
    ) -> None:
        self.observe(cells)
        self.noise, self.elbo, self._prune = noise, -math.inf, prune
        sizes = zip(cells.shape, ranks, strict=True)
        self._rows = [
            FactorRows.exact(random.normal(0, rank**-0.5, (length, rank))) for length, rank in sizes
        ]
        self._core = FactorRows.exact(random.standard_normal((1, math.prod(ranks))))
        self._precision = [np.full(rank, float(rank)) for rank in ranks]
        self._priors = [ComponentPrior(prior, length) for length in cells.shape]

    @property
    def ranks(self) -> tuple[int, ...]:
        return tuple(map(len, self._precision))

    def observe(self, cells: Cells) -> None:
        tensor = cells.dense()
        self._mask, self._values = (~np.isnan(tensor)).astype(float), np.nan_to_num(tensor)
        self._count, self._energy = cells.count, cells.energy

    def sweep(self, *, warming: bool = False) -> None:
        self._rows, self._precision, error = list(self._rows), list(self._precision), self._energy
        self._priors = list(self._priors)
        if all(self.ranks):
            self._update_rows()
            error = self._update_core()
            self._rotate()
        self.noise = self.noise.updated(self._count, error, warming=warming)
        divergence = self._core.divergence(np.ones(math.prod(self.ranks)))
        for rows, prior in zip(self._rows, self._priors, strict=True):
            divergence -= float(prior.log_density(rows.energy).sum() + rows.log_volume / 2)
        self.elbo = self.noise.log_likelihood(self._count, error) - divergence
        for mode in range(len(self._rows)) if self._prune else ():
            if all(self.ranks):
                slices = np.mean(_unfold(self._core.mean.reshape(self.ranks), mode) ** 2, axis=1)
                columns = self._precision[mode] * np.mean(self._rows[mode].mean ** 2, axis=0)
                self._keep(mode, slices * columns > NEGLIGIBLE)

    def smaller(self) -> Iterator[Self]:
        for mode, precision in enumerate(self._precision if self._prune and all(self.ranks) else ()):
            trial = copy.copy(self)
            trial._keep(mode, np.arange(len(precision)) != precision.argmax())
            yield trial

    def completed_by(self, cells: Cells) -> Self:
        filled = copy.copy(self)
        filled._rows = with_unseen_like_the_rest(self._rows, cells)
        return filled

    def predict(self, index: Array | None = None) -> tuple[Array, Array]:
        mean = _multiplied(self._core.mean.reshape(self.ranks), [rows.mean.T for rows in self._rows])
        square = _multiplied(paired(self._core.second_moments, self.ranks)[0], [m.T for m in self._moments()])
        where = ... if index is None else tuple(index)
        return mean[where], np.maximum(square - mean**2, 0)[where]

    def factors(self, scale: float) -> Factors:
        """The higher-order singular value decomposition of the mean."""
        bases, triangles = zip(*(np.linalg.qr(rows.mean) for rows in self._rows), strict=True)
        core = _multiplied(self._core.mean.reshape(self.ranks), [triangle.T for triangle in triangles])
        turns, sizes = [], []
        for mode, basis in enumerate(bases):
            energies, turn = np.linalg.eigh(_unfold(core, mode) @ _unfold(core, mode).T)
            turns.append((turn * phases(basis @ turn))[:, ::-1])
            sizes.append(np.sqrt(np.maximum(energies[::-1], 0)))
        columns = [basis @ turn for basis, turn in zip(bases, turns, strict=True)]
        return Factors(columns, list(map(shares, sizes)), core=scale * _multiplied(core, turns))

    def _moments(self) -> list[Array]:
        return [rows.second_moments.reshape(len(rows.mean), rows.mean.shape[1] ** 2) for rows in self._rows]

    def _update_rows(self) -> None:
        core, core_moments = (
            self._core.mean.reshape(self.ranks),
            paired(self._core.second_moments, self.ranks)[0],
        )
        for mode, rank in enumerate(self.ranks):
            seen = _multiplied(self._mask, self._moments(), skip=mode)
            gram = (_unfold(seen, mode) @ _unfold(core_moments, mode).T).reshape(-1, rank, rank)
            projected = _multiplied(self._values, [rows.mean for rows in self._rows], skip=mode)
            target = _unfold(projected, mode) @ _unfold(core, mode).T
            self._rows[mode] = FactorRows.given(gram, target, self.noise.precision, self._precision[mode])

    def _update_core(self) -> float:
        """Returns the expected squared error."""
        gram = unpaired(_multiplied(self._mask, self._moments())[None], self.ranks)
        target = _multiplied(self._values, [rows.mean for rows in self._rows]).reshape(1, -1)
        self._core = FactorRows.given(gram, target, self.noise.precision, np.ones(target.size))
        return self._energy + sum(self._core.error_terms(gram, target))

    def _rotate(self) -> None:
        """Turn each mode's columns, and the core against them, to where the priors fit best."""
        ranks = self.ranks
        for mode, rank in enumerate(ranks):
            before, after = math.prod(ranks[:mode]), math.prod(ranks[mode + 1 :])
            mean = self._core.mean.reshape(before, rank, after)
            covariance = self._core.covariance.reshape(before, rank, after, before, rank, after)
            moment = np.einsum("arb,asb->rs", mean, mean) + np.einsum("arbasb->rs", covariance)
            turn, energy = decorrelation(self._rows[mode].gram, moment / (before * after))
            self._rows[mode] = self._rows[mode].mapped(turn)
            self._core = self._core.mapped(np.linalg.inv(turn).T, after=after)
            self._priors[mode] = self._priors[mode].refitted(energy)
            self._precision[mode] = self._priors[mode].precision(energy)

    def _keep(self, mode: int, kept: Array) -> None:
        if kept.all():
            return
        # Once one mode has no column left, the others mean nothing.
        columns = [np.arange(rank if kept.any() else 0) for rank in self.ranks]
        columns[mode] = np.flatnonzero(kept)
        entries = np.arange(math.prod(self.ranks)).reshape(self.ranks)[np.ix_(*columns)]
        self._core = self._core.take(entries.ravel())
        self._rows = [rows.take(part) for rows, part in zip(self._rows, columns, strict=True)]
        self._precision = [precision[part] for precision, part in zip(self._precision, columns, strict=True)]


def _unfold(tensor: Array, mode: int) -> Array:
    length = tensor.shape[mode]
    return np.moveaxis(tensor, mode, 0).reshape(length, tensor.size // max(length, 1))


def _multiplied(tensor: Array, matrices: Sequence[Array], skip: int | None = None) -> Array:
    """Each axis summed against the first axis of its matrix, those that shrink the tensor most first."""
    for mode in sorted(range(tensor.ndim), key=lambda n: matrices[n].shape[1] / max(len(matrices[n]), 1)):
        if mode != skip:
            tensor = np.moveaxis(np.tensordot(tensor, matrices[mode], (mode, 0)), -1, mode)
    return tensor
