"""The choice of a model, and the ranks that it may start from and grow to."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from sparsecli.tensor.cells import Cells
from sparsecli.tensor.contraction import SPARSE_BELOW
from sparsecli.tensor.counts import CountCP
from sparsecli.tensor.cp import CP
from sparsecli.tensor.model import TensorModel
from sparsecli.tensor.noise import NoisePrecision
from sparsecli.tensor.smooth_train import SmoothTrain
from sparsecli.tensor.train import TensorTrain
from sparsecli.tensor.tucker import Tucker

# Where the search starts. A higher start finds weaker components, and costs its square or more.
CP_START, CP_MIN_START, TRAIN_START = 40, 14, 12
# Multiplications in one sweep of CP beyond which it starts lower.
CP_STARTING_WORK = 1e9
# A matrix starts no higher than gives each entry of its factors this many observed cells.
MATRIX_CELLS_PER_ENTRY = 3
# Entries of the Tucker core, whose covariance is inverted in every sweep.
CORE_START, CORE_LIMIT = 600, 2000
DEFAULT_MAX_RANK = {"cp": 100, "tucker": 40, "tt": 24, "picture": 96}
# The noise that a picture is assumed to have, as a share of its size. Learned, it would swallow the texture.
PICTURE_NOISE = 0.035
# A picture's rank starts at this share of its shorter side.
PICTURE_START = 0.3


@dataclass(frozen=True)
class TensorSettings:
    """`model` is cp, tucker, tt or picture. `rank` is one number for all modes or bonds, or one each."""

    model: str = "cp"
    prior: str = "normal-jeffreys"
    nonnegative: bool = False
    rank: tuple[int, ...] = ()
    max_rank: int | None = None
    noise: float | None = None
    """A standard deviation."""
    counts: bool = False
    """Whether CP has the likelihood of counts."""

    def build(
        self, cells: Cells, ranks: tuple[int, ...], random: np.random.Generator, scale: float
    ) -> TensorModel:
        """A random start, for cells that have been divided by `scale`."""
        noise = NoisePrecision((scale / self.noise) ** 2, fixed=True) if self.noise else NoisePrecision()
        prune = not self.rank
        if self.model == "picture":
            noise = noise if self.noise else NoisePrecision(PICTURE_NOISE**-2, fixed=True)
            return SmoothTrain(cells, ranks, noise=noise, prune=prune)
        if self.counts:
            return CountCP(cells, ranks, scale=scale, prune=prune)
        if self.model == "cp":
            return CP(
                cells, ranks, random, noise=noise, prune=prune, prior=self.prior, nonnegative=self.nonnegative
            )
        return (Tucker if self.model == "tucker" else TensorTrain)(
            cells, ranks, random, noise=noise, prune=prune, prior=self.prior
        )

    def in_units_of(self, scale: float) -> "TensorSettings":
        """The same settings, for data that has been divided by `scale`."""
        return replace(self, noise=self.noise and self.noise / scale)

    def full_ranks(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The ranks that can hold any tensor of this shape."""
        size = math.prod(shape)
        if self.model == "cp":
            return (size // max(shape),)
        sides = shape if self.model == "tucker" else itertools.accumulate(shape[:-1], int.__mul__)
        return tuple(min(side, size // side) for side in sides)

    def starting_ranks(self, cells: Cells) -> tuple[int, ...]:
        """The ranks of the first fit."""
        full = self.full_ranks(cells.shape)
        if self.rank:
            wanted = self.rank * len(full) if len(self.rank) == 1 else self.rank
            return wanted if self.model == "cp" else tuple(map(min, wanted, full))
        if self.model == "cp":
            work = min(cells.size, len(cells.values) / SPARSE_BELOW)
            affordable = round(math.sqrt(2 * CP_STARTING_WORK / max(work, 1)))
            if len(cells.shape) == 2:
                affordable = min(affordable, cells.count // (MATRIX_CELLS_PER_ENTRY * sum(cells.shape)))
            return self.limited((min(max(affordable, CP_MIN_START), CP_START),), cells.shape)
        if self.model == "picture":
            return self.limited(
                (max(round(PICTURE_START * min(cells.shape[:2])), TRAIN_START), *full[1:]), cells.shape
            )
        return self.limited((TRAIN_START,) * len(full), cells.shape, CORE_START)

    def limited(
        self, ranks: tuple[int, ...], shape: tuple[int, ...], core: int = CORE_LIMIT
    ) -> tuple[int, ...]:
        """`ranks`, cut down to what the shape, the user and the cost of a Tucker core allow."""
        highest = self.max_rank or DEFAULT_MAX_RANK[self.model]
        limited = [min(rank, full, highest) for rank, full in zip(ranks, self.full_ranks(shape), strict=True)]
        while self.model == "tucker" and math.prod(limited) > core:
            limited[limited.index(max(limited))] -= 1
        return tuple(limited)

    def memory(self, cells: Cells) -> float:
        """About the bytes that the first fit takes."""
        ranks = self.starting_ranks(cells)
        if self.model == "cp":
            return 80 * len(cells.values) + 56 * sum(cells.shape) * ranks[0] ** 2
        if self.model == "picture":
            return 160 * cells.size + 40 * cells.size / cells.shape[0] * ranks[0] ** 2
        bonds = itertools.pairwise((1, *ranks, 1))
        slices = sum(
            length * (left * right) ** 2 for length, (left, right) in zip(cells.shape, bonds, strict=False)
        )
        return 80 * cells.size + 56 * (math.prod(ranks) ** 2 if self.model == "tucker" else slices)
