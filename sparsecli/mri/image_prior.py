"""The prior on an MR image: a frame, and one of the scale mixtures on its bands."""

import numpy as np

from sparsecli import priors
from sparsecli.core.arrays import Array
from sparsecli.linear.frames import SparsifyingFrame, UndecimatedHaar
from sparsecli.linear.operators import OnParts
from sparsecli.linear.penalties import Penalty, ProximalShrinkage, Shrinkage
from sparsecli.linear.reweighting import VARIANCE_FLOOR, NeighbourhoodShrinkage
from sparsecli.linear.shifts import neighbourhood_sum

# One level is faster and a little worse; a third gains nothing.
HAAR_LEVELS = 2
# The noise that aliasing leaves in a band falls by this factor in variance from one level to the next.
LEVEL_DECAY = 3.5
# The prior's precision over the data's for a coefficient as large as the noise. It puts every prior on one
# footing. More smooths away noise and aliasing, and with them faint detail.
WEIGHT = 0.065
# The coarse band is empty outside the body, and its imaginary part everywhere. This multiple of the weight
# clears aliasing from there, and darkens only what is as faint as the noise.
COARSE_WEIGHT = 5.0
# The share of a variance that the real and imaginary parts have in common. Less trusts the smooth phase more.
PART_POOLING = 0.2

# Each prior takes those that it has. They are in units of a band's noise.
PRIOR_PARAMETERS = {"scale": 0.2, "tail_rate": 0.05, "rate": 0.9, "variance": 20.0}
PRIOR_PARAMETERS |= {"inclusion": 0.3, "spike_variance": 1.0, "slab_variance": 60.0}


def choose_frame(wavelet: str | None) -> SparsifyingFrame:
    """Undecimated Haar, or the named wavelet with finite differences."""
    if wavelet is None:
        return UndecimatedHaar(HAAR_LEVELS)
    from sparsecli.linear.wavelets import WaveletAndDifferences

    return WaveletAndDifferences(wavelet)


def image_penalty(
    frame: SparsifyingFrame,
    prior: str,
    *,
    noise: float,
    weight_scale: float,
    is_real: bool,
    has_centre: bool = True,
) -> Penalty:
    """The prior's term of the objective. `is_real` says that the maps have absorbed the image's phase.

    Unless the scan `has_centre`, the coarse band is free: the data hardly hold it, and dim tissue would go.
    """
    shrinkages: list[Shrinkage] = []
    chosen = _prior(prior)
    for group in frame.groups:
        unit, weight = noise * LEVEL_DECAY ** (-group.level / 2), WEIGHT * weight_scale
        if group.is_coarse and not has_centre:
            continue
        # A prior with a proximal map gives a convex problem, which is solved as it stands.
        if not isinstance(chosen, priors.ProximalPrior):
            # Only tails as heavy as Student's leave bright tissue in the coarse band as bright as it is.
            mixture = _prior("student-t") if group.is_coarse else chosen
            weight *= COARSE_WEIGHT if group.is_coarse else 1
            weight /= mixture.precision(np.array([1 + VARIANCE_FLOOR])).item()
            pooling = PART_POOLING if is_real else 1.0
            shrinkages.append(
                NeighbourhoodShrinkage(group.bands, mixture, weight=weight, unit=unit, pooling=pooling)
            )
        elif not group.is_coarse:
            shrinkages.append(ProximalShrinkage(group.bands, chosen, weight=weight, unit=unit))
    return Penalty(OnParts(frame), shrinkages)


def coefficient_weights(frame: SparsifyingFrame, bands: Array, noise: float) -> Array:
    """The default prior's quadratic bound at `bands` [band, part, ...], with each coefficient on its own."""
    energy, prior = neighbourhood_sum(np.square(bands)) / (9 * noise**2), _prior("student-t")
    energy += PART_POOLING * (energy.mean(axis=1, keepdims=True) - energy)
    gain, weights = WEIGHT / prior.precision(np.array([1 + VARIANCE_FLOOR])).item(), np.empty_like(bands)
    for group in frame.groups:
        precision = prior.precision(energy[group.bands] * LEVEL_DECAY**group.level + VARIANCE_FLOOR)
        weights[group.bands] = gain * (COARSE_WEIGHT if group.is_coarse else 1) * precision
    return weights


def _prior(name: str) -> priors.Prior:
    prior = priors.prior_named(name, **PRIOR_PARAMETERS)
    needs_table = isinstance(prior, priors.Horseshoe | priors.GeneralisedHyperbolic)
    return priors.Tabulated(prior) if needs_table else prior
