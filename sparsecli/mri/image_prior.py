"""The prior on an MR image: a frame, and one of the scale mixtures on its bands."""

from sparsecli import priors
from sparsecli.core.arrays import Array
from sparsecli.linear.frame_prior import HAAR, FramePrior
from sparsecli.linear.frames import SparsifyingFrame
from sparsecli.linear.operators import OnParts
from sparsecli.linear.penalties import HaarPenalty, Penalty
from sparsecli.linear.reweighting import NeighbourhoodShrinkage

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
        return HAAR
    from sparsecli.linear.wavelets import WaveletAndDifferences

    return WaveletAndDifferences(wavelet)


def image_prior(
    frame: SparsifyingFrame,
    name: str,
    *,
    noise: float,
    weight_scale: float,
    is_real: bool,
    has_centre: bool = True,
) -> FramePrior:
    """The prior on a slice. `is_real` says that the maps have absorbed the image's phase.

    Unless the scan `has_centre`, the coarse band is free: the data hardly hold it, and dim tissue would go.
    """
    prior, weight = _prior(name), WEIGHT * weight_scale
    # Only tails as heavy as Student's leave bright tissue in the coarse band as bright as it is.
    has_coarse = has_centre and not isinstance(prior, priors.ProximalPrior)
    coarse = (_prior("student-t"), weight * COARSE_WEIGHT) if has_coarse else None
    return FramePrior(prior, noise, weight, PART_POOLING if is_real else 1.0, frame, coarse)


def penalty_of(prior: FramePrior, within: Array | None = None) -> HaarPenalty | Penalty:
    """The prior's term of the objective, on complex images. `within` is `HaarPenalty`'s."""
    shrinkages = prior.shrinkages()
    linear = [shrinkage for shrinkage in shrinkages if isinstance(shrinkage, NeighbourhoodShrinkage)]
    if prior.frame == HAAR and linear == shrinkages:
        return HaarPenalty(HAAR.levels, linear, within)
    return Penalty(OnParts(prior.frame), shrinkages)


def _prior(name: str) -> priors.Prior:
    prior = priors.prior_named(name, **PRIOR_PARAMETERS)
    needs_table = isinstance(prior, priors.Horseshoe | priors.GeneralisedHyperbolic)
    return priors.Tabulated(prior) if needs_table else prior
