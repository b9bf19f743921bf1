"""What the rank search and the completion ask of CP, Tucker and the tensor train."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.noise import NoisePrecision

# A component is gone when its means explain less than this: in noise variances over all cells for CP, and for
# a rank index as the product of its two sides, each against its prior.
NEGLIGIBLE = 1e-3


@dataclass(frozen=True, eq=False)
class Factors:
    """A decomposition in TensorLy's layout, with the strongest components first and their signs fixed."""

    factors: list[Array]
    shares: list[Array]
    """Each component's share of the signal: one array for CP, else one for each mode or inner bond."""
    weights: Array | None = None
    core: Array | None = None


class TensorModel(Protocol):
    """A variational posterior in the making, for data of unit mean square."""

    noise: NoisePrecision
    elbo: float

    @property
    def ranks(self) -> tuple[int, ...]:
        """One number for CP, else one for each mode or inner bond."""

    def observe(self, cells: Cells) -> None:
        """Go on with other data."""

    def sweep(self, *, warming: bool = False) -> None:
        """Update every part once, set `elbo`, and drop what has vanished."""

    def smaller(self) -> Iterator[Self]:
        """Copies that lack one weak component each."""

    def completed_by(self, cells: Cells) -> Self:
        """A copy to predict with, in which a slice without data is like the other slices of its mode."""

    def predict(self, index: Array | None = None) -> tuple[Array, Array]:
        """The signal's mean and variance, everywhere or at the cells of `index` [mode, cell]."""

    def factors(self, scale: float) -> Factors:
        """The decomposition of `scale` times the mean."""


def phases(columns: Array) -> Array:
    """The sign, or complex phase, of each column's largest entry."""
    largest = np.take_along_axis(columns, np.abs(columns).argmax(axis=0)[None], axis=0)[0]
    return np.where(largest == 0, 1, np.sign(largest))


def shares(sizes: Array) -> Array:
    """The squares of `sizes`, as parts of their sum."""
    return np.asarray(sizes**2 / (np.sum(sizes**2) or 1))


def cp_factors(columns: list[Array], scale: float) -> Factors:
    """Columns of unit length, with the largest component first."""
    lengths = [np.linalg.norm(part, axis=0) for part in columns]
    sizes = np.prod(lengths, axis=0)
    order = np.argsort(-sizes, kind="stable")
    units = [(part / np.where(n > 0, n, 1))[:, order] for part, n in zip(columns, lengths, strict=True)]
    # The last mode takes whatever sign the others leave.
    signs = [phases(part) for part in units[:-1]]
    signs.append(1 / np.prod(signs, axis=0))
    signed = [part / sign for part, sign in zip(units, signs, strict=True)]
    return Factors(signed, [shares(sizes[order])], weights=scale * sizes[order])


def suspects(columns: list[Array], strength: Array) -> list[int]:
    """The CP components to try without: the weakest, and the weaker of the two most alike."""
    products = np.abs(np.prod([part.conj().T @ part for part in columns], axis=0))
    lengths = np.sqrt(products.diagonal())
    congruence = np.triu(products / np.outer(lengths, lengths), 1)
    pair = np.unravel_index(congruence.argmax(), congruence.shape)
    return list(dict.fromkeys((int(strength.argmin()), int(min(pair, key=strength.__getitem__)))))
