"""Variational tensor train: y = G₁[i₁]·G₂[i₂]⋯ + noise, with one variance for each index of each bond.

The updates are those of `cp.py`, for each core's slices (Xu, Cheng, Wong and Wu, Pattern Recognition 141,
2023).
"""

import copy
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.component_prior import ComponentPrior
from sparsecli.tensor.gaussians import FactorRows, with_unseen_like_the_rest
from sparsecli.tensor.model import NEGLIGIBLE, Factors, phases, shares
from sparsecli.tensor.noise import NoisePrecision
from sparsecli.tensor.rotation import decorrelation, paired, unpaired


class TensorTrain:
    """Each slice of each core has a Gaussian posterior. A core's prior follows its right bond."""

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
        self._precision = [np.full(rank, float(rank)) for rank in (*ranks, 1)]
        self._bond_priors = [ComponentPrior(prior, 0)] * len(ranks)
        self._charges = 0.0  # What the priors' terms of the ELBO lack against Gaussians of their precisions.
        self._cores = [
            FactorRows.exact(random.normal(0, right**-0.5, (length, left * right)))
            for length, (left, right) in zip(cells.shape, self._bonds, strict=True)
        ]

    @property
    def ranks(self) -> tuple[int, ...]:
        return tuple(map(len, self._precision[:-1]))

    @property
    def _bonds(self) -> list[tuple[int, int]]:
        return list(itertools.pairwise((1, *self.ranks, 1)))

    def observe(self, cells: Cells) -> None:
        tensor = cells.dense()
        self._mask, self._values = (~np.isnan(tensor)).astype(float), np.nan_to_num(tensor)
        self._count, self._energy = cells.count, cells.energy

    def sweep(self, *, warming: bool = False) -> None:
        self._cores, self._precision, error = list(self._cores), list(self._precision), self._energy
        self._bond_priors, self._charges = list(self._bond_priors), 0.0
        if all(self.ranks):
            error = self._update_cores()
            self._rotate()
        self.noise = self.noise.updated(self._count, error, warming=warming)
        divergence = sum(core.divergence(self._prior(mode)) for mode, core in enumerate(self._cores))
        self.elbo = self.noise.log_likelihood(self._count, error) - divergence - self._charges
        for bond in range(len(self.ranks)) if self._prune else ():
            if all(self.ranks):
                left, right = (self._mean(n) ** 2 * self._precision[n] for n in (bond, bond + 1))
                self._keep(bond, left.mean(axis=(0, 1)) * right.mean(axis=(0, 2)) > NEGLIGIBLE)

    def smaller(self) -> Iterator[Self]:
        for bond, rank in enumerate(self.ranks if self._prune and all(self.ranks) else ()):
            trial = copy.copy(self)
            trial._keep(bond, np.arange(rank) != self._precision[bond].argmax())
            yield trial

    def completed_by(self, cells: Cells) -> Self:
        filled = copy.copy(self)
        filled._cores = with_unseen_like_the_rest(self._cores, cells)
        return filled

    def predict(self, index: Array | None = None) -> tuple[Array, Array]:
        modes = range(len(self._cores))
        mean, square = (
            _tails([part(n) for n in modes])[0].reshape(self._mask.shape)
            for part in (self._mean, self._moment)
        )
        where = ... if index is None else tuple(index)
        return mean[where], np.maximum(square - mean**2, 0)[where]

    def factors(self, scale: float) -> Factors:
        return orthogonal_train([self._mean(n).transpose(1, 0, 2) for n in range(len(self._cores))], scale)

    def _mean(self, mode: int) -> Array:
        """[slice, left, right]."""
        return self._cores[mode].mean.reshape(self._mask.shape[mode], *self._bonds[mode])

    def _moment(self, mode: int) -> Array:
        """[slice, (left, left′), (right, right′)]."""
        return paired(self._cores[mode].second_moments, self._bonds[mode])

    def _prior(self, mode: int) -> Array:
        return np.tile(self._precision[mode], self._bonds[mode][0])

    def _update_cores(self) -> float:
        """From left to right, with the data already summed against the cores behind. Returns the error."""
        later = range(1, len(self._cores))
        means, moments = (_tails([part(n) for n in later]) for part in (self._mean, self._moment))
        values, mask = self._values[None], self._mask[None]
        for mode, length in enumerate(self._mask.shape):
            values, mask = (part.reshape(len(part), length, -1) for part in (values, mask))
            gram = unpaired(np.tensordot(mask, moments[mode], (2, 1)).swapaxes(0, 1), self._bonds[mode])
            target = np.tensordot(values, means[mode], (2, 1)).swapaxes(0, 1).reshape(length, -1)
            self._cores[mode] = FactorRows.given(gram, target, self.noise.precision, self._prior(mode))
            values = np.tensordot(self._mean(mode), values, ((1, 0), (0, 1)))
            mask = np.tensordot(self._moment(mode), mask, ((1, 0), (0, 1)))
        return float(self._energy - 2 * values.item() + mask.item())

    def _rotate(self) -> None:
        """Turn each bond to where the priors on its two sides fit best."""
        for bond in reversed(range(len(self.ranks))):
            (left, rank), (_, right) = self._bonds[bond : bond + 2]
            core, following = self._cores[bond : bond + 2]
            gram = np.einsum("aras->rs", core.gram.reshape(left, rank, left, rank))
            moment = np.einsum(
                "rbsb,b->rs", following.gram.reshape(rank, right, rank, right), self._precision[bond + 1]
            )
            turn, energy = decorrelation(gram, moment / (len(following.mean) * right))
            self._cores[bond : bond + 2] = (
                core.mapped(turn),
                following.mapped(np.linalg.inv(turn).T, after=right),
            )
            # A bond index's group shrinks with the bond before it.
            size = len(core.mean) * left
            prior = self._bond_priors[bond] = replace(self._bond_priors[bond], size=size).refitted(energy)
            precision = self._precision[bond] = prior.precision(energy)
            gaussian = (size * (1 + np.log(precision)) - precision * energy) / 2
            self._charges += float(np.sum(gaussian - prior.log_density(energy)))

    def _keep(self, bond: int, kept: Array) -> None:
        if kept.all():
            return
        # Once one bond has no index left, the others mean nothing.
        indices = [np.arange(rank if kept.any() else 0) for rank in self.ranks]
        indices[bond] = np.flatnonzero(kept)
        ends = [np.arange(1)]
        sides = zip(self._cores, self._bonds, itertools.pairwise(ends + indices + ends), strict=True)
        self._cores = [
            core.take((left[:, None] * size[1] + right).ravel()) for core, size, (left, right) in sides
        ]
        self._precision = [part[index] for part, index in zip(self._precision, indices + ends, strict=True)]


def orthogonal_train(cores: list[Array], scale: float) -> Factors:
    """The same train, of cores [left, slice, right], with each bond's indices as its singular vectors."""
    cores = list(cores)
    if not all(core.size for core in cores):
        return Factors(cores, [np.zeros(0)] * (len(cores) - 1))
    for mode in range(len(cores) - 1, 0, -1):
        basis, triangle = np.linalg.qr(cores[mode].reshape(len(cores[mode]), -1).T)
        cores[mode] = basis.T.reshape(-1, *cores[mode].shape[1:])
        cores[mode - 1] = cores[mode - 1] @ triangle.T
    sizes = []
    for mode in range(len(cores) - 1):
        basis, singular, turn = np.linalg.svd(
            cores[mode].reshape(-1, cores[mode].shape[2]), full_matrices=False
        )
        signs = phases(basis)
        cores[mode] = (basis * signs).reshape(*cores[mode].shape[:2], -1)
        cores[mode + 1] = np.tensordot((signs * singular)[:, None] * turn, cores[mode + 1], 1)
        sizes.append(singular)
    return Factors([*cores[:-1], scale * cores[-1]], list(map(shares, sizes)))


def _tails(cores: Sequence[Array]) -> list[Array]:
    """For each n, the product of the cores from n on, as [left, their cells]. The last is the number 1."""
    tails = [np.ones((1, 1))]
    for core in reversed(cores):
        product = np.tensordot(core.swapaxes(0, 1), tails[0], 1)
        tails.insert(0, product.reshape(len(product), math.prod(product.shape[1:])))
    return tails
