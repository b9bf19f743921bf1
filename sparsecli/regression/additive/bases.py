"""Kernels as basis functions: k(a, b) = φ(a)·φ(b), so that a fit is linear in the rows.

A smooth kernel's functions are the leading eigenfunctions of its approximation on inducing points (Williams
and Seeger, NeurIPS 2001). Every basis is centred on the training rows, and its kernel has a variance of 1
there. So a product holds only what its two features do together.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparsecli.core.arrays import Array

# The length scale of each Matérn kernel, in standard deviations of its feature, and its inducing points.
SMOOTH_KERNELS = {"smooth": (2.5, 8), "rough": (0.4, 20)}
# A periodic kernel's harmonics have the amplitudes 1/k.
HARMONICS = 8
# Eigenfunctions with under this share of a kernel's variance are left out.
NEGLIGIBLE = 1e-4
MAX_PRODUCT_FUNCTIONS, MAX_CATEGORY_FUNCTIONS = 30, 200
WARP_QUANTILES = 33

InputKind = Literal["number", "category", "cycle", "effect"]


@dataclass(frozen=True, eq=False)
class KernelInput:
    """Standardised features that kernels take together.

    They are a number, the indicators of a category, the cosine and the sine of a cycle's phase, or an effect
    that was itself learned from the target and may only be scaled.
    """

    name: str
    kind: InputKind
    columns: Array
    centres: Array
    scales: Array

    def values(self, x: Array) -> Array:
        """[row, column], in their own units."""
        return np.asarray(x[:, self.columns] * self.scales + self.centres)


@dataclass(frozen=True, eq=False)
class Basis:
    """φ = (functions(x) − means)·projection, on one input."""

    shape: str
    functions: Callable[[Array], Array]
    means: Array
    projection: Array
    variances: Array
    """Of each function on the training rows, from the largest."""

    @classmethod
    def of(cls, shape: str, functions: Callable[[Array], Array], x: Array) -> "Basis":
        """The principal components of the functions on the rows x."""
        values = functions(x)
        means = values.mean(axis=0)
        values = values - means
        variances, vectors = (part[..., ::-1] for part in np.linalg.eigh(values.T @ values / len(x)))
        total = max(variances.sum(), 1e-12)
        count = int(np.clip(np.sum(variances > NEGLIGIBLE * total), 1, MAX_CATEGORY_FUNCTIONS))
        return cls(shape, functions, means, vectors[:, :count] / np.sqrt(total), variances[:count] / total)

    def __call__(self, x: Array) -> Array:
        return np.asarray((self.functions(x) - self.means) @ self.projection)


@dataclass(frozen=True, eq=False)
class Kernel:
    """One basis on one input, or the product of two."""

    inputs: tuple[KernelInput, ...]
    bases: tuple[Basis, ...]

    def functions(self, factors: list[Array]) -> Array:
        """[row, function], from the values of its bases."""
        if len(factors) == 1:
            return factors[0]
        variances = np.outer(*(basis.variances for basis in self.bases))
        largest = np.argsort(-variances, axis=None, kind="stable")[:MAX_PRODUCT_FUNCTIONS]
        first, second = np.unravel_index(largest, variances.shape)
        return np.asarray(factors[0][:, first] * factors[1][:, second])


def expanded(kernels: list[Kernel], x: Array) -> tuple[Array, Array]:
    """The functions of all kernels [row, function], and the number of each function's kernel."""
    values = {basis: basis(x) for basis in dict.fromkeys(b for kernel in kernels for b in kernel.bases)}
    blocks = [kernel.functions([values[basis] for basis in kernel.bases]) for kernel in kernels]
    return np.hstack(blocks), np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])


def bases_of(source: KernelInput, x: Array, *, may_curve: bool) -> list[Basis]:
    """The kernels of one input, from the simplest."""
    if source.kind == "category":
        return [Basis.of("category", source.values, x)]
    if source.kind == "cycle":
        return [Basis.of("periodic", lambda rows: _harmonics(source.values(rows)), x)]
    bases = [Basis.of("linear", lambda rows: rows[:, source.columns], x)]
    if source.kind == "number" and may_curve and len(np.unique(x[:, source.columns])) > 2:
        for shape, (length, count) in SMOOTH_KERNELS.items():
            bases.append(Basis.of(shape, _matern(int(source.columns[0]), x, length, count), x))
    return bases


def _harmonics(phases: Array) -> Array:
    orders = np.arange(1, HARMONICS + 1)
    waves = (phases[:, :1] + 1j * phases[:, 1:]) ** orders / orders
    return np.hstack([waves.real, waves.imag])


def _matern(column: int, x: Array, length: float, count: int) -> Callable[[Array], Array]:
    """Matérn 5/2 on the mean of a feature and its rank, which gives a skewed one detail where its rows are.

    Beyond the training rows the functions stay level.
    """
    ordered = np.sort(x[:, column])
    knots = np.unique(np.quantile(ordered, np.linspace(0, 1, WARP_QUANTILES)))
    ranks = sum(np.searchsorted(ordered, knots, side) for side in ("left", "right")) / (2 * len(ordered))
    warped = (knots / (ordered.std() or 1) + np.sqrt(12) * ranks) / (2 * length)
    points = np.interp(np.linspace(0, len(knots) - 1, min(count, len(knots))), range(len(knots)), warped)

    def covariance(places: Array) -> Array:
        distances = np.sqrt(5) * np.abs(places[:, None] - points)
        return np.asarray((1 + distances * (1 + distances / 3)) * np.exp(-distances))

    values, vectors = np.linalg.eigh(covariance(points))
    whitening = vectors / np.sqrt(np.maximum(values, 1e-10))
    return lambda rows: covariance(np.interp(rows[:, column], knots, warped)) @ whitening
