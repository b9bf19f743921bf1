"""Each pixel's posterior variance, under the quadratic bound that touches the prior at a reconstruction.

The maps leave the image nearly real, so the variance of the real part is that of the magnitude.
"""

from typing import Protocol

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.kernels.shifts import neighbourhood_sum
from sparsecli.linear.frame_prior import HAAR, FramePrior
from sparsecli.linear.operators import OnParts
from sparsecli.linear.posterior import PosteriorPrecision
from sparsecli.mri.encoding import Encoding, Sense
from sparsecli.mri.line_posterior import LinePosterior
from sparsecli.mri.sampling import evenly_spaced

# One column in so many is solved exactly, and the rest interpolated. Fewer cost more and rank no better.
COLUMN_STRIDE = 5
# Columns on which the effect of leaving lines out is averaged.
GROWTH_COLUMNS = 8
# The exact variances cost the cube of the number of lines. Past this, draws are cheaper.
MAX_EXACT_LINES = 640
# The map is smoothed, which makes up for few draws. Each costs about two thirds of a reconstruction.
DRAWS = 3


class PixelVariances(Protocol):
    """Variances under unit noise, for one frame's encoding."""

    @property
    def variance(self) -> Array:
        """[row, column]."""

    def growth(self, kept: Encoding, inside: Array) -> float:
        """By how much their mean over `inside` grows if only the samples of `kept` are used."""


class ExactVariances:
    """For a mask of lines. It takes the first set of maps alone, and each line to be whole."""

    def __init__(self, lines: Array, maps: Array, images: Array, prior: FramePrior) -> None:
        self._posterior = LinePosterior(maps[:, 0], images[0], prior)
        everywhere = np.arange(images.shape[-1])
        self._columns = everywhere[COLUMN_STRIDE // 2 :: COLUMN_STRIDE]
        self._solved = self._posterior.variances(lines, self._columns)
        self.variance = np.array([np.interp(everywhere, self._columns, row) for row in self._solved])

    def growth(self, kept: Encoding, inside: Array) -> float:
        inside = inside[:, self._columns]
        inside = inside if inside.any() else ~inside
        crossing = np.flatnonzero(inside.any(axis=0))
        chosen = crossing[evenly_spaced(len(crossing), GROWTH_COLUMNS)]
        grown = self._posterior.variances(np.asarray(kept.lines), self._columns[chosen])
        return float((grown - self._solved[:, chosen])[inside[:, chosen]].mean())


class DrawnVariances:
    """For any encoding, from draws of the posterior on the Haar frame."""

    def __init__(
        self, encoding: Encoding, maps: Array, images: Array, prior: FramePrior, *, seed: int
    ) -> None:
        self._maps, self._images, self._random = maps, images, np.random.default_rng(seed)
        self._transform = OnParts(prior.frame)
        self._weights = prior.weights(self._transform.forward(images))
        self.variance = neighbourhood_sum(self._mean_square(encoding, DRAWS)) / 9

    def growth(self, kept: Encoding, inside: Array) -> float:
        return float((self._mean_square(kept, 1) - self.variance)[inside].mean())

    def _mean_square(self, encoding: Encoding, count: int) -> Array:
        sense = Sense(encoding.transform, self._maps)
        inverse = (1 / (encoding.sampled + np.tensordot(HAAR.shares, self._weights, 1))).astype(np.float32)

        def precondition(images: Array) -> Array:
            return np.asarray(inverse[0] * images.real + 1j * (inverse[1] * images.imag))

        precision = PosteriorPrecision(
            sense, sense.forward(self._images), self._transform, self._weights, precondition
        )
        draws = precision.draws(self._random)
        # Where two sets of maps overlap, each moves the magnitude by its share of it.
        direction = np.abs(self._images) + np.finfo(np.float32).eps
        direction /= np.linalg.norm(direction, axis=0)
        return np.asarray(np.mean([(direction * next(draws).real).sum(axis=0) ** 2 for _ in range(count)], 0))
