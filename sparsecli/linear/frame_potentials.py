"""The frame prior as a density, for the variational double loop.

    −log prior(u) = Σ share·tr potential(C/scale²),   C = mean₃ₓ₃(ssᵀ)/unit²,   s = Bu

The sum is over the pixels of each group of bands. A band of level l counts with the share 4^−(l + 1) that it
has in a decimated transform, so that the frame's redundancy does not multiply the prior. The potential is
concave in the moments ssᵀ, so its tangent is a quadratic bound, with the weights W.
"""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.kernels.shifts import neighbourhood_sum
from sparsecli.linear.frame_prior import HAAR, LEVEL_DECAY
from sparsecli.linear.frames import BandGroup
from sparsecli.linear.operators import OnParts, Operator
from sparsecli.priors import Prior

# The first of each gradient's two bands. The products of each pair follow the bands' squares in the moments.
_PAIRS = slice(0, 3 * HAAR.levels, 3)
_SECONDS = slice(1, 3 * HAAR.levels, 3)
_BANDS = 3 * HAAR.levels + 1
# On every share. Less keeps more noise, and more makes the error bars narrow. Chosen on four MRI cases.
STRENGTH = 0.6
_SMALLEST = 1e-6


@dataclass(frozen=True)
class FramePotentials:
    """On Haar bands [band, part, ..., row, column]. Colours share a variance, and complex parts do not."""

    prior: Prior
    unit: float
    is_complex: bool = False
    has_coarse: bool = False
    """Whether the local means have the prior too."""

    @property
    def frame(self) -> Operator:
        """B."""
        return OnParts(HAAR) if self.is_complex else HAAR

    def moments(self, image: Array) -> Array:
        """The bands' squares, and then the product of each gradient's two components."""
        bands = self.frame.forward(image)
        return np.concatenate([bands**2, bands[_PAIRS] * bands[_SECONDS]])

    def floor(self, like: Array, share: float) -> Array:
        """Moments of this share of each band's unit², which stand in for variances that are not yet known."""
        floor = np.zeros_like(like)
        for group in HAAR.groups:
            floor[:_BANDS][group.bands] = share * self._variance(group, 1)
        return floor

    def value(self, moments: Array, scale: float) -> float:
        """−log prior, up to a constant and the normaliser."""
        total = 0.0
        for group, share in self._terms():
            eigenvalues = _eigenvalues(self._local(moments[_rows(group)]) / self._variance(group, scale))
            total += share * float(np.sum(self.prior.potential(eigenvalues), dtype=float))
        return total

    def weights(self, moments: Array, scale: float) -> Array:
        """W, in the moments' order, for which the bound is Σ weights·moments/2 plus a constant."""
        weights = np.zeros_like(moments)
        for group, share in self._terms():
            variance = self._variance(group, scale)
            covariance = self._local(moments[_rows(group)]) / variance
            eigenvalues = _eigenvalues(covariance)
            precision = self.prior.precision(eigenvalues)
            if len(covariance) > 1:
                # g(C) = mean(g)·I + slope·(C − mean·I), and the product stands for two entries of it.
                slope = (precision[0] - precision[1]) / (eigenvalues[0] - eigenvalues[1] + _SMALLEST**2)
                middle, skew = precision.mean(axis=0), slope * (covariance[0] - covariance[1]) / 2
                precision = np.stack([middle + skew, middle - skew, 2 * slope * covariance[2]])
            weights[_rows(group)] = share / variance * self._local(precision)
        return weights

    def diagonalised(self, weights: Array) -> tuple[Operator, Array]:
        """A transform T and a diagonal D for which TᵀDT = BᵀWB."""
        diagonal = weights[:_BANDS].copy()
        shear = weights[_BANDS:] / (2 * diagonal[_PAIRS])
        diagonal[_SECONDS] = np.maximum(diagonal[_SECONDS] - shear**2 * diagonal[_PAIRS], 0)
        return _Sheared(self.frame, shear), diagonal

    def pixel_weights(self, weights: Array) -> Array:
        """About the diagonal of BᵀWB, as [part, ..., row, column]."""
        return np.asarray(np.tensordot(np.array(HAAR.shares, weights.dtype), weights[:_BANDS], 1))

    def _terms(self) -> list[tuple[BandGroup, float]]:
        return [
            (group, STRENGTH * HAAR.shares[group.bands.start])
            for group in HAAR.groups
            if self.has_coarse or not group.is_coarse
        ]

    def _variance(self, group: BandGroup, scale: float) -> float:
        return float((scale * self.unit) ** 2 * LEVEL_DECAY**-group.level)

    def _local(self, values: Array) -> Array:
        """The mean over 3 × 3 neighbours, and over any colours. It is its own adjoint."""
        means = neighbourhood_sum(values.copy()) / 9
        return means if self.is_complex else np.broadcast_to(means.mean(axis=1, keepdims=True), means.shape)


@dataclass(frozen=True, eq=False)
class _Sheared:
    """The frame, with a multiple of each gradient's second component added to its first."""

    frame: Operator
    shear: Array

    def forward(self, image: Array) -> Array:
        bands = self.frame.forward(image)
        bands[_PAIRS] += self.shear * bands[_SECONDS]
        return bands

    def adjoint(self, bands: Array) -> Array:
        bands = bands.copy()
        bands[_SECONDS] += self.shear * bands[_PAIRS]
        return self.frame.adjoint(bands)


def _rows(group: BandGroup) -> list[int]:
    bands = list(range(_BANDS)[group.bands])
    return [*bands, _BANDS + group.level] if len(bands) == 2 else bands


def _eigenvalues(covariance: Array) -> Array:
    """Rounding can take the smaller one of a straight edge to zero, where some priors have a pole."""
    if len(covariance) > 1:
        mean, radius = (
            covariance[:2].mean(axis=0),
            np.hypot((covariance[0] - covariance[1]) / 2, covariance[2]),
        )
        covariance = np.stack([mean + radius, mean - radius])
    return np.asarray(np.maximum(covariance, _SMALLEST))
