"""How observations follow from a model's scores: numbers with Gaussian noise, counts, or classes."""

from sparsecli.likelihoods.base import LinearLikelihood, NetworkLikelihood, Prediction
from sparsecli.likelihoods.bernoulli import BernoulliLikelihood
from sparsecli.likelihoods.categorical import CategoricalLikelihood
from sparsecli.likelihoods.counts import CountLikelihood
from sparsecli.likelihoods.gaussian import GaussianLikelihood
from sparsecli.likelihoods.multinomial import MultinomialLikelihood

__all__ = [
    "BernoulliLikelihood",
    "CategoricalLikelihood",
    "CountLikelihood",
    "GaussianLikelihood",
    "LinearLikelihood",
    "MultinomialLikelihood",
    "NetworkLikelihood",
    "Prediction",
]
