"""The Gaussian scale mixture family: t(s) = ∫ N(s; 0, γI) p(γ) dγ for a group s that shares one variance."""

from sparsecli.priors.base import Prior, ProximalPrior
from sparsecli.priors.horseshoe import Horseshoe
from sparsecli.priors.hyperbolic import GeneralisedHyperbolic
from sparsecli.priors.named import PRIORS, prior_named
from sparsecli.priors.power import ExponentialPower, Gaussian, Laplace
from sparsecli.priors.spike_slab import SpikeAndSlab
from sparsecli.priors.student import NormalJeffreys, StudentT
from sparsecli.priors.tabulated import Tabulated

__all__ = [
    "PRIORS",
    "ExponentialPower",
    "Gaussian",
    "GeneralisedHyperbolic",
    "Horseshoe",
    "Laplace",
    "NormalJeffreys",
    "Prior",
    "ProximalPrior",
    "SpikeAndSlab",
    "StudentT",
    "Tabulated",
    "prior_named",
]
