"""Which model predicts: counts or plain numbers, and a line or a sum of kernels. Held-out rows decide."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.likelihoods.gaussian import StudentPrediction
from sparsecli.likelihoods.negative_binomial import NegativeBinomial
from sparsecli.regression.additive.bases import InputKind, KernelInput
from sparsecli.regression.additive.model import KernelSum, kernel_regression
from sparsecli.regression.additive.screening import screened
from sparsecli.regression.calibration import CalibratedRegression
from sparsecli.regression.linear_predictor import LinearPredictor, RegressionTask
from sparsecli.regression.validation import SIGNIFICANT, standard_errors

# Whole numbers that never come this near to 0 are as well described by a Gaussian, unless counts do better.
SMALL_COUNT = 20
# Kernels are taken if their held-out loss is significantly lower, and by this share. For the larger share one
# standard error is enough, as a few wild rows can hide any lead.
MIN_GAIN, LARGE_GAIN = 0.01, 0.1


@dataclass(frozen=True)
class Term:
    """Features that a kernel takes together, by their numbers among all."""

    name: str
    kind: InputKind
    features: range


def prefers_counts(numbers: LinearPredictor, counts: LinearPredictor) -> bool:
    """By the held-out log density. Small counts win a tie."""
    y, gaussian, counted = numbers.rows.y, numbers.fitted.held_out, counts.fitted.held_out
    assert isinstance(gaussian, StudentPrediction)
    assert isinstance(counted, NegativeBinomial)
    lead = standard_errors(counted.log_density(y) - gaussian.log_density(y))
    return lead > (-SIGNIFICANT if y.min() <= SMALL_COUNT else SIGNIFICANT)


def kernels_for(
    linear: LinearPredictor, terms: list[Term], task: RegressionTask
) -> CalibratedRegression[KernelSum]:
    """A sum of kernels on the linear model's rows."""
    scaling, inputs = linear.scaling, []
    for term in terms:
        columns = np.arange(*np.searchsorted(scaling.used, [term.features.start, term.features.stop]))
        # A cycle that has lost its sine or its cosine, as two fixed times of day do, is a plain number.
        kind = "number" if term.kind == "cycle" and len(columns) == 1 else term.kind
        if len(columns):
            inputs.append(
                KernelInput(term.name, kind, columns, scaling.centres[columns], scaling.scales[columns])
            )
    return kernel_regression(linear.rows, inputs, task.seed, task.progress)


def misses_a_pattern(linear: LinearPredictor) -> bool:
    """Whether its residuals show a curve or a product, so that kernels are worth their time."""
    return screened(linear.rows, linear.fitted.model).shows_a_pattern


def is_clearly_better(kernels: CalibratedRegression[KernelSum], linear: LinearPredictor) -> bool:
    """By the deviance of the held-out rows."""

    def losses(scores: Array) -> Array:
        return kernels.likelihood.deviance(scores, kernels.targets)

    theirs = losses(linear.fitted.held_out_scores)
    gains = theirs - losses(kernels.held_out_scores)
    lead, share = standard_errors(gains), gains.mean() / (theirs.mean() or 1)
    return bool((lead > SIGNIFICANT and share > MIN_GAIN) or (lead > 1 and share > LARGE_GAIN))
