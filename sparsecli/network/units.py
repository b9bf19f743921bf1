"""Standard units for inputs and targets, and networks rewritten from and to them."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.rows import RowSource, mapped
from sparsecli.network.attack import Threat
from sparsecli.network.folding import between
from sparsecli.network.graph import Network
from sparsecli.network.layers import Affine
from sparsecli.network.training import LabelledRows

# An input's unit is at least its range over this. Else one that is nearly always zero would be blown up.
RANGE_IN_UNITS = 6
# A mean that is folded into a layer's bias magnifies float32's rounding by its size in units.
MAX_FOLDED_MEAN = 1000


@dataclass(frozen=True)
class Units:
    """raw = scale·standard + shift, for the inputs and for the scores."""

    inputs: Affine
    scores: Affine

    @classmethod
    def of(cls, inputs: Array, targets: Array | None, outputs: int) -> "Units":
        """Images are scaled by channel and not centred: a shift cannot be folded into a padded layer."""
        axes = (0, *range(2, inputs.ndim))
        mean = inputs.mean(axes, np.float64, keepdims=True).astype(np.float32)
        std = np.sqrt(np.square(inputs - mean).mean(axes, np.float64, keepdims=True))
        std = np.maximum(std, np.ptp(inputs, axes, keepdims=True) / RANGE_IN_UNITS)
        std = np.where(std > 0, std, np.maximum(np.abs(mean), std.max() or 1.0)).astype(np.float32)
        scores = Affine(np.ones(outputs), np.zeros(outputs))
        if targets is not None:
            scores = Affine(
                np.where(np.ptp(targets, axis=1) > 0, targets.std(axis=1), 1), targets.mean(axis=1)
            )
        return cls(Affine(std[0], mean[0] * (inputs.ndim == 2)), scores)

    def rows(self, inputs: RowSource, targets: Array) -> LabelledRows:
        """Raw rows in standard units. The inputs are changed in place."""

        def standardised(rows: Array) -> Array:
            rows -= self.inputs.shift
            rows /= self.inputs.scale
            return rows

        scaled = ((targets.T - self.scores.shift) / self.scores.scale).T.astype(np.float32, order="C")
        return LabelledRows(mapped(inputs, standardised), scaled)

    def threat(self, inputs: Array, radius: float) -> Threat:
        """Moves of up to `radius` in raw units, within the range of all the raw inputs."""
        scale, shift = self.inputs.scale[..., None], self.inputs.shift[..., None]
        return Threat(radius / scale, (inputs.min() - shift) / scale, (inputs.max() - shift) / scale)

    def standard(self, raw: Network) -> Network:
        """The network for standard units."""
        return between(_copy(self.inputs), raw, _inverse(self.scores))

    def raw(self, standard: Network, kept: Array | slice = slice(None)) -> Network:
        """The network for raw units. It reads only the `kept` inputs."""
        inputs = Affine(self.inputs.scale[kept], self.inputs.shift[kept])
        return between(_inverse(inputs), standard, _copy(self.scores))

    def exportable(self, standard: Network, kept: Array) -> tuple[Network, Array | None]:
        """As `raw`. But inputs far from zero, such as times, are read less the means that come with it."""
        scale, shift = self.inputs.scale[kept], self.inputs.shift[kept]
        if (np.abs(shift) <= MAX_FOLDED_MEAN * scale).all():
            return self.raw(standard, kept), None
        return between(
            _inverse(Affine(scale, np.zeros_like(shift))), standard, _copy(self.scores)
        ), self.inputs.shift


def _copy(affine: Affine) -> Affine:
    return Affine(affine.scale.astype(np.float32), affine.shift.astype(np.float32))


def _inverse(affine: Affine) -> Affine:
    return _copy(Affine(1 / affine.scale, -affine.shift / affine.scale))
