"""Likelihoods of the scores [output, row], for targets of the same layout."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.network.arrays import log_softmax

CALIBRATION_BINS = 15


@dataclass(frozen=True)
class Classification:
    """Targets are probabilities [class, row]. A single score is the log-odds of the second of two classes."""

    def expected(self, scores: Array) -> Array:
        """The probability of each class."""
        return np.exp(_log_probabilities(scores))

    def loss(self, scores: Array, targets: Array) -> tuple[float, Array]:
        """The mean cross-entropy, and its gradient."""
        logs, rows = _log_probabilities(scores), scores.shape[1]
        return -float(np.vdot(targets, logs)) / rows, (np.exp(logs) - targets)[-len(scores) :] / rows

    def draw(self, scores: Array, random: np.random.Generator) -> Array:
        """Targets as the network itself expects them. Their gradients give the Fisher information."""
        logs = _log_probabilities(scores)
        return one_hot((logs + random.gumbel(size=logs.shape)).argmax(axis=0), len(logs))

    def merits(self, scores: Array, targets: Array) -> Array:
        """For each row, 1 if its class is right. The mean is the accuracy."""
        right: Array = _log_probabilities(scores).argmax(axis=0) == targets.argmax(axis=0)
        return right.astype(np.float64)

    def error(self, scores: Array, targets: Array) -> float:
        """The Brier score: the mean squared distance of a row's probabilities from its target."""
        return float(np.square(self.expected(scores) - targets, dtype=np.float64).sum(axis=0).mean())


@dataclass(frozen=True)
class Regression:
    """Gaussian errors of one variance, for targets of unit variance."""

    variance: float = 1.0

    def expected(self, scores: Array) -> Array:
        """The predicted values."""
        return scores

    def loss(self, scores: Array, targets: Array) -> tuple[float, Array]:
        """The mean negative log-likelihood up to a constant, and its gradient."""
        errors, weight = scores - targets, 1 / (self.variance * scores.shape[1])
        return weight * float(np.vdot(errors, errors)) / 2, weight * errors

    def draw(self, scores: Array, random: np.random.Generator) -> Array:
        """Targets as the network itself expects them."""
        drawn: Array = scores + self.variance**0.5 * random.standard_normal(scores.shape, np.float32)
        return drawn

    def merits(self, scores: Array, targets: Array) -> Array:
        """For each row, one minus its squared error. The mean is about R²."""
        merits: Array = 1 - np.mean(np.square(scores - targets, dtype=np.float64), axis=0)
        return merits

    def error(self, scores: Array, targets: Array) -> float:
        """The mean squared error."""
        return 1 - float(self.merits(scores, targets).mean())


Likelihood = Classification | Regression


def one_hot(labels: Array, classes: int) -> Array:
    """The targets [class, row] of class numbers."""
    targets: Array = (np.arange(classes)[:, None] == labels).astype(np.float32)
    return targets


def calibration_error(probabilities: Array, targets: Array) -> float:
    """The mean gap between confidence and accuracy, over equal bins of confidence."""
    confidence = probabilities.max(axis=0)
    right = probabilities.argmax(axis=0) == targets.argmax(axis=0)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def _log_probabilities(scores: Array) -> Array:
    return log_softmax(np.concatenate([np.zeros_like(scores), scores]) if len(scores) == 1 else scores)
