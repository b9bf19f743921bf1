"""How observations follow from a model's scores: numbers with Gaussian noise, two classes, or several."""

from sparsecli.likelihoods.base import LinearLikelihood, NetworkLikelihood, Prediction
from sparsecli.likelihoods.bernoulli import BernoulliLikelihood
from sparsecli.likelihoods.categorical import CategoricalLikelihood
from sparsecli.likelihoods.gaussian import GaussianLikelihood

__all__ = [
    "BernoulliLikelihood",
    "CategoricalLikelihood",
    "GaussianLikelihood",
    "LinearLikelihood",
    "NetworkLikelihood",
    "Prediction",
]
