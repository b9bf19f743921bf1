"""A scale-mixture prior on a picture's Haar frame: the first estimate of a scene, and its error bars."""

from functools import partial

import numpy as np
from scipy.ndimage import uniform_filter

from sparsecli.core.arrays import Array
from sparsecli.imaging.camera import Camera
from sparsecli.linear.frames import UndecimatedHaar
from sparsecli.linear.posterior import PosteriorPrecision
from sparsecli.priors import Tabulated, prior_named

FRAME = UndecimatedHaar(levels=2)
# The size of a small coefficient, in a picture of unit contrast. Priors are matched at TYPICAL such units.
UNIT, TYPICAL = 0.008, 2.0
# The frame counts each detail several times, and a coarser level more often, so the precisions are cut.
STRENGTH, LEVEL_DECAY = 0.3, 0.1
# The share of a coefficient's variance that it takes from the other orientations and channels at its place.
POOLING = 0.7
REWEIGHTINGS, STEPS, TOLERANCE = 5, 12, 1e-4
SAMPLES, SAMPLE_STEPS, SAMPLE_TOLERANCE = 10, 300, 3e-3


class FramePrior:
    """One of the named priors, on every coefficient but the local means."""

    def __init__(self, name: str) -> None:
        self._prior = Tabulated(prior_named(name))
        self._gain = STRENGTH / (UNIT**2 * (1 + TYPICAL**2) * self._precision(np.array(TYPICAL**2)))

    def posterior(self, camera: Camera, scene: Array, noise: float) -> PosteriorPrecision:
        """XᵀX + BᵀWB, under the quadratic bound that touches the prior at `scene`."""
        weights = np.square(FRAME.forward(scene / UNIT))
        for level in range(FRAME.levels):
            squares = weights[3 * level : 3 * level + 3]
            pooled = (1 - POOLING) * squares.mean(axis=1, keepdims=True) + POOLING * squares.mean(axis=(0, 1))
            squares[:] = self._gain * noise**2 * LEVEL_DECAY**level * self._precision(pooled)
        weights[-1] = 0
        finest = uniform_filter(weights[:3].sum(axis=0) / 4, (0, 2, 2), mode="wrap")
        inverse = 1 / (camera.diagonal() + finest)
        return PosteriorPrecision(camera, camera.measured, FRAME, weights, partial(np.multiply, inverse))

    def estimate(self, camera: Camera, back_projection: Array, start: Array, noise: float) -> Array:
        """The mode, by iteratively reweighted least squares."""
        for _ in range(REWEIGHTINGS):
            start = (
                self.posterior(camera, start, noise)
                .solve(back_projection, start=start, steps=STEPS, tolerance=TOLERANCE)
                .estimate
            )
        return start

    def variance(self, camera: Camera, scene: Array, noise: float, random: np.random.Generator) -> Array:
        """Each pixel's, from draws of the posterior at `scene` and their 3×3 neighbourhoods."""
        draws = self.posterior(camera, scene, noise).draws(
            random, steps=SAMPLE_STEPS, tolerance=SAMPLE_TOLERANCE
        )
        total = sum(next(draws) ** 2 for _ in range(SAMPLES))
        return np.asarray(noise**2 / SAMPLES * np.abs(uniform_filter(total, (0, 3, 3))))

    def _precision(self, squares: Array) -> Array:
        # One unit stands in for the posterior variance, without which a coefficient at zero would stay there.
        return self._prior.precision(squares + 1)
