"""Three or more classes, numbered from 0: the scores [row, class] are their logits."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.likelihoods.bernoulli import MIN_WEIGHT, BernoulliLikelihood


@dataclass(frozen=True)
class MultinomialLikelihood(BernoulliLikelihood):
    """A `LinearLikelihood` in which each class, with the others held fixed, is a yes or a no."""

    classes: int

    def mean(self, scores: Array) -> Array:
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def deviance(self, scores: Array, targets: Array) -> Array:
        shifted = scores - scores.max(axis=1, keepdims=True)
        own = shifted[np.arange(len(scores)), targets.astype(int)]
        return np.asarray(np.log(np.exp(shifted).sum(axis=1)) - own)

    def starting_score(self, targets: Array) -> Array:
        logs = np.log(np.bincount(targets.astype(int), minlength=self.classes) + 0.5)
        return np.asarray(logs - logs.mean())

    def working_response(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        probabilities = self.mean(scores)
        weights = np.maximum(probabilities * (1 - probabilities), MIN_WEIGHT)
        return scores + ((targets[:, None] == np.arange(self.classes)) - probabilities) / weights, weights

    def log_odds(self, scores: Array) -> Array:
        probabilities = np.clip(self.mean(scores), 1e-300, 1 - 1e-16)
        return np.asarray(np.log(probabilities) - np.log1p(-probabilities))
