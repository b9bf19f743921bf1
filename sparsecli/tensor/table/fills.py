"""From a column's scores to the distribution of each gap, under the column's own likelihood.

The scores start with those of known rows, each made without its own value. They set the likelihood's
parameters, and the remaining scores are those of the gaps.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from sparsecli.core.arrays import Array
from sparsecli.core.scores import NORMAL_95
from sparsecli.likelihoods.categorical import log_softmax
from sparsecli.likelihoods.negative_binomial import NegativeBinomial
from sparsecli.tensor.table.columns import TableColumn

NEWTON_STEPS = 12
# With fewer known rows than this, their errors say too little of the tails.
MIN_CALIBRATION_ROWS = 20
# Scores below this say only that a class is rare.
MIN_SCORE = 2e-3


@dataclass(frozen=True, eq=False)
class NumberFill:
    """`value` ± 1.96·`std` covers 95%. `errors` are those of known rows, sorted and in units of `scale`."""

    column: TableColumn
    value: Array
    mean: Array
    std: Array
    scale: Array
    errors: Array

    def draw(self, deviations: Array, random: np.random.Generator) -> Array:
        """Values that lie as far out as these standard normal ones."""
        levels = np.clip(ndtr(deviations), 1e-6, 1 - 1e-6)
        if self.column.kind == "count":
            mean = np.maximum(self.mean, 1e-9)
            counts = NegativeBinomial(mean, self.scale**2 / mean).quantiles(levels[:, None])[:, 0]
            return self.column.nearest_possible(counts)
        return self.column.nearest_possible(self.mean + self.scale * np.quantile(self.errors, levels))


@dataclass(frozen=True, eq=False)
class ClassFill:
    """`probabilities` is [gap, class]."""

    probabilities: Array

    @property
    def value(self) -> Array:
        """The likeliest class."""
        return np.asarray(self.probabilities.argmax(axis=1))

    def draw(self, deviations: Array, random: np.random.Generator) -> Array:
        """A class for each gap. Of two, the second goes with high `deviations`."""
        levels = ndtr(deviations) if self.probabilities.shape[1] == 2 else random.random(len(deviations))
        return np.asarray((self.probabilities.cumsum(axis=1)[:, :-1] < levels[:, None]).sum(axis=1))


def number_fill(column: TableColumn, truth: Array, scores: Array, traits: Array) -> NumberFill:
    """For standardised `scores`. The noise's log variance is linear in the `traits` [row, trait]."""
    known, (centre, unit) = len(truth), column.location
    mean = np.clip(centre + unit * scores, np.nanmin(column.values), np.nanmax(column.values))
    value, errors = column.nearest_possible(mean), (truth - mean[:known]) / unit
    scale = np.sqrt(_variances(errors**2, traits))
    std = np.hypot(scale, (value - mean) / unit)
    if known >= MIN_CALIBRATION_ROWS:
        misses = np.abs(truth - value[:known]) / unit / std[:known]
        # Where nearly every fill is exact, the interval is not left without width.
        std *= max(np.quantile(misses, min(0.95 * (1 + 1 / known), 1)) / NORMAL_95, 0.1)
    gaps = slice(known, None)
    standardised = np.sort(errors / scale[:known])
    return NumberFill(column, value[gaps], mean[gaps], unit * std[gaps], unit * scale[gaps], standardised)


def _variances(squares: Array, traits: Array) -> Array:
    """A gamma regression of the squared errors, with a ridge towards one variance for all rows."""
    known, level = len(squares), max(squares.mean(), 1e-18)
    traits = np.clip(traits, traits[:known].min(axis=0), traits[:known].max(axis=0))
    traits = (traits - traits[:known].mean(axis=0)) / (traits[:known].std(axis=0) + 1e-9)
    design = np.column_stack([np.ones(len(traits)), traits])
    ridge = np.diag([0.0] + [10.0] * traits.shape[1])
    slopes, ratios = np.zeros(design.shape[1]), squares / level + 1e-3
    for _ in range(NEWTON_STEPS):
        relative = ratios * np.exp(-design[:known] @ slopes)
        # Never less than the expected curvature, which keeps the steps short.
        curvature = design[:known].T * np.maximum(relative, 1) @ design[:known] + ridge
        slopes += np.linalg.solve(curvature, design[:known].T @ (relative - 1) - ridge @ slopes)
    return np.asarray(level * np.exp(design @ slopes))


def class_fill(truth: Array, scores: Array, frequencies: Array) -> ClassFill:
    """A softmax, for two classes the Bernoulli likelihood, of least-squares `scores` [row, class]."""
    known, rows = len(truth), np.arange(len(truth))
    base = np.broadcast_to(np.log(frequencies + 0.5), scores.shape)
    traits = np.stack([np.log(np.clip(scores, MIN_SCORE, 1)), scores, base], axis=2)
    start = np.array([1.0, 0.0, 0.0])

    def loss(slopes: Array) -> float:
        logs = log_softmax(traits[:known] @ slopes, axis=1)
        return float(np.sum((slopes - start) ** 2) / 8 - logs[rows, truth].sum())

    slopes = start
    for _ in range(NEWTON_STEPS):
        probabilities = np.exp(log_softmax(traits[:known] @ slopes, axis=1))[..., None]
        centred = traits[:known] - (probabilities * traits[:known]).sum(axis=1, keepdims=True)
        curvature = np.tensordot(probabilities * centred, centred, ((0, 1), (0, 1))) + np.eye(3) / 4
        step = np.linalg.solve(curvature, centred[rows, truth].sum(axis=0) - (slopes - start) / 4)
        if np.abs(step).max() < 1e-2:
            break
        slopes = min((slopes + length * step for length in (1, 0.25, 0)), key=loss)
    return ClassFill(np.exp(log_softmax(traits[known:] @ slopes, axis=1)))
