"""The posterior of one frame by the variational double loop, from its MAP estimate."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.kernels.shifts import neighbourhood_sum
from sparsecli.linear.frame_potentials import FramePotentials
from sparsecli.linear.posterior import real_size
from sparsecli.linear.variational import SparseModel, double_loop
from sparsecli.mri.encoding import Sense
from sparsecli.mri.solver import Fit
from sparsecli.mri.uncertainty import against_full_scan


@dataclass(frozen=True)
class FramePosterior:
    """`fit` has the posterior mean as its estimate. All is in the calibration's units."""

    fit: Fit
    variance: Array
    """Of the magnitude [row, column] about the full scan's."""
    noise: float
    """Per complex sample. With several coils it includes the error of the maps."""
    bounds: Array


def infer(fit: Fit, seed: int) -> FramePosterior:
    """For the fit of a lone frame."""
    (frame,), (maps,), prior = fit.frames, fit.maps, fit.prior
    encoding, data = frame.encoding, frame.encoding.data
    model = SparseModel(
        Sense(encoding.transform, maps),
        data,
        real_size(data),
        np.asarray(encoding.sampled * maps.any(axis=0), np.float32),
        FramePotentials(prior.prior, prior.unit, is_complex=True, has_coarse=prior.coarse is not None),
        noise=prior.unit / 2**0.5,
    )
    # With one coil every sample can be fitted, so the bound cannot tell noise from fine detail.
    learn_noise = len(data) > 1
    found = double_loop(model, fit.solution.estimate[0], seed=seed, learn_noise=learn_noise)
    # Off the grid the samples are weighted, and the noise with them.
    noise = found.noise * (real_size(data) / len(data) / encoding.total_weight) ** 0.5
    # The magnitude moves with the part of a deviation that lies along the image, where the maps see it.
    direction = (found.mean + np.finfo(np.float32).eps) * maps.any(axis=0)
    direction /= np.maximum(np.linalg.norm(direction, axis=0), np.finfo(np.float32).tiny)
    variance = np.sum([(direction.conj() * one).real.sum(axis=0) ** 2 for one in found.deviations], axis=0)
    solution = dataclasses.replace(fit.solution, estimate=found.mean[None], converged=found.converged)
    return FramePosterior(
        dataclasses.replace(fit, solution=solution),
        against_full_scan(neighbourhood_sum(variance) / 9, frame),
        noise if learn_noise else frame.calibration.noise,
        found.bounds,
    )
