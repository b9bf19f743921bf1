"""From standardised rows to the linear model that cross-validation prefers."""

from dataclasses import replace

import numpy as np

from sparsecli.core.progress import Progress, no_progress
from sparsecli.regression.calibration import CalibratedRegression, calibrated
from sparsecli.regression.data import RegressionData
from sparsecli.regression.folds import Fold, folds_of, summed_folds
from sparsecli.regression.methods import Method, method_named
from sparsecli.regression.model import RegressionModel, fit_model
from sparsecli.regression.validation import PenaltyPath, choose

# A fit to this many rows, in all and for each feature, starts that of a taller table.
START_ROWS, START_RATIO = 5000, 50


def regress(
    rows: RegressionData, methods: list[Method], seed: int, progress: Progress = no_progress
) -> CalibratedRegression[RegressionModel]:
    """The best of the methods, which go from sparse to dense."""
    whole, folds = _whole_and_folds(rows, methods[0], seed)
    trial = choose([PenaltyPath(method, whole, folds) for method in methods], progress)
    model, penalty = _along_path(whole, trial.method, trial.penalties), trial.penalties[-1]
    if whole.sums and not rows.likelihood.is_quadratic:
        model = fit_model(rows, trial.method, penalty, model)
    fold_models = [trial.model(number) for number in range(len(folds))]
    return calibrated(model, fold_models, rows, folds, method=trial.method.name, penalty=penalty)


def tuned_model(rows: RegressionData, method: Method, seed: int) -> RegressionModel:
    """One method's fit to a Gaussian target, with cross-validation only if it has a penalty to choose."""
    penalties = method.path(rows)
    if len(penalties) > 1:
        penalties = choose([PenaltyPath(method, *_whole_and_folds(rows, method, seed))]).penalties
    return _along_path(rows, method, penalties)


def rough_model(rows: RegressionData, method: Method | None = None) -> RegressionModel:
    """A fit without cross-validation: by a method that has a single penalty, or else by ARD."""
    method = method if method and not method.needs_tuning else method_named("ard")
    start, stride = None, len(rows.y) // max(START_ROWS, START_RATIO * rows.x.shape[1])
    if stride > 2 and not rows.likelihood.is_quadratic:
        # In the order of the targets, so that a rare class gets its share.
        some = np.sort(np.argsort(rows.likelihood.strata(rows.y), kind="stable")[::stride])
        start = fit_model(replace(rows, x=rows.x[some], y=rows.y[some]), method, method.penalty)
    return fit_model(rows, method, method.penalty, start)


def _whole_and_folds(rows: RegressionData, method: Method, seed: int) -> tuple[RegressionData, list[Fold]]:
    if not rows.is_tall:
        return rows, folds_of(rows, seed)
    scores = rows.y if rows.likelihood.is_quadratic else rough_model(rows, method).scores(rows.x)
    return summed_folds(rows, seed, scores)


def _along_path(rows: RegressionData, method: Method, penalties: list[float]) -> RegressionModel:
    """A few of the stronger penalties give the last one a good start."""
    first, *others = penalties[::-3][::-1]
    model = fit_model(rows, method, first)
    for penalty in others:
        model = fit_model(rows, method, penalty, model)
    return model
