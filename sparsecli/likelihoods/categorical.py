"""Several classes: the scores are logits, and the targets probabilities [class, row]."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array


def log_softmax(scores: Array, axis: int = 0) -> Array:
    """The logarithms of probabilities that are proportional to exp(scores)."""
    shifted = scores - scores.max(axis, keepdims=True)
    result: Array = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
    return result


@dataclass(frozen=True)
class CategoricalLikelihood:
    """A `NetworkLikelihood`. A single score is the log-odds of the second of two classes."""

    def mean(self, scores: Array) -> Array:
        return np.exp(_log_probabilities(scores))

    def loss(self, scores: Array, targets: Array) -> tuple[float, Array]:
        logs, rows = _log_probabilities(scores), scores.shape[1]
        return -float(np.vdot(targets, logs)) / rows, (np.exp(logs) - targets)[-len(scores) :] / rows

    def draw(self, scores: Array, random: np.random.Generator) -> Array:
        logs = _log_probabilities(scores)
        return one_hot((logs + random.gumbel(size=logs.shape)).argmax(axis=0), len(logs))

    def row_scores(self, scores: Array, targets: Array) -> Array:
        right: Array = _log_probabilities(scores).argmax(axis=0) == targets.argmax(axis=0)
        return right.astype(np.float64)

    def error(self, scores: Array, targets: Array) -> float:
        """The Brier score."""
        return float(np.square(self.mean(scores) - targets, dtype=np.float64).sum(axis=0).mean())

    def with_error(self, error: float) -> "CategoricalLikelihood":
        return self


def one_hot(labels: Array, classes: int) -> Array:
    """The targets [class, row] of class numbers."""
    targets: Array = (np.arange(classes)[:, None] == labels).astype(np.float32)
    return targets


def _log_probabilities(scores: Array) -> Array:
    return log_softmax(np.concatenate([np.zeros_like(scores), scores]) if len(scores) == 1 else scores)
