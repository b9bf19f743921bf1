"""A picture under the shared frame prior: the first estimate of a scene, and its error bars."""

from functools import partial

import numpy as np
from scipy.ndimage import uniform_filter

from sparsecli.core.arrays import Array
from sparsecli.imaging.camera import Camera
from sparsecli.linear.frame_potentials import FramePotentials
from sparsecli.linear.frame_prior import HAAR, FramePrior
from sparsecli.linear.posterior import PosteriorPrecision
from sparsecli.linear.reweighting import VARIANCE_FLOOR
from sparsecli.linear.variational import Inference, SparseModel, double_loop
from sparsecli.priors import Tabulated, prior_named

# The size of a small coefficient in a picture of unit contrast, and its precision times its square. The frame
# counts each detail several times, so that is below 1.
UNIT, STRENGTH = 0.015, 0.15
# Each solve starts from the last one's answer, so a few steps of conjugate gradients do.
REWEIGHTINGS, STEPS = 5, 12
SAMPLES = 10


class HaarPosterior:
    """A scene under one of the named priors, on every Haar coefficient but the local means."""

    def __init__(self, name: str) -> None:
        self._prior = Tabulated(prior_named(name, scale=VARIANCE_FLOOR**0.5))

    def posterior(self, camera: Camera, scene: Array, noise: float) -> PosteriorPrecision:
        """XᵀX + BᵀWB, under the quadratic bound that touches the prior at `scene`."""
        weights = FramePrior(self._prior, UNIT, STRENGTH * (noise / UNIT) ** 2).weights(HAAR.forward(scene))
        finest = uniform_filter(weights[:3].sum(axis=0) / 4, (0, 2, 2), mode="wrap")
        inverse = 1 / (camera.diagonal() + finest)
        return PosteriorPrecision(camera, camera.measured, HAAR, weights, partial(np.multiply, inverse))

    def estimate(self, camera: Camera, back_projection: Array, start: Array, noise: float) -> Array:
        """The mode, by iteratively reweighted least squares."""
        for _ in range(REWEIGHTINGS):
            posterior = self.posterior(camera, start, noise)
            start = posterior.solve(back_projection, start=start, steps=STEPS, tolerance=0).estimate
        return start

    def inference(
        self,
        camera: Camera,
        frames: Array,
        start: Array,
        noise: float,
        *,
        learn_noise: bool,
        seed: tuple[int, ...],
    ) -> Inference:
        """The double loop from the mode `start`, for padded frames."""
        potentials = FramePotentials(self._prior, UNIT)
        model = SparseModel(camera, frames, int(camera.measured.sum()), camera.diagonal(), potentials, noise)
        return double_loop(model, start, seed=seed, learn_noise=learn_noise)

    def variance(self, camera: Camera, scene: Array, noise: float, random: np.random.Generator) -> Array:
        """Each pixel's, from draws of the posterior at `scene` and their 3×3 neighbourhoods."""
        draws = self.posterior(camera, scene, noise).draws(random)
        total = sum(next(draws) ** 2 for _ in range(SAMPLES))
        return np.asarray(noise**2 / SAMPLES * np.abs(uniform_filter(total, (0, 3, 3))))
