"""Cross-validation: of one method's penalty, and between methods."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress
from sparsecli.regression.data import RegressionData
from sparsecli.regression.folds import FOLDS, Fold
from sparsecli.regression.methods import Method
from sparsecli.regression.model import RegressionModel, fit_model

# A path ends this many penalties after its best one; or fewer, once the loss is this much above the best.
PATIENCE, MIN_PATIENCE, CLEARLY_WORSE = 10, 2, 1.08
# Differences of loss, in standard errors: a tie, and enough to overrule a model with no feature. That is also
# enough to give a method up before the last fold, given this many rows.
TIE, SIGNIFICANT, ROWS_TO_GIVE_UP = 0.5, 2.0, 80
# With few rows a standard error is large. A tie also needs a loss within this multiple of the best.
TIED_LOSS = 1.05
# Where classes separate, the loss falls for ever with the penalty. A gain in all rows together of fewer nats
# than these is none: along a path, and between methods.
STEP_NATS, TIED_NATS = 0.25, 2.0


class PenaltyPath:
    """One method along its path of penalties. Each fold goes only as far as is asked."""

    def __init__(self, method: Method, rows: RegressionData, folds: list[Fold]) -> None:
        self.method, self._folds = method, folds
        self._penalties = method.path(rows)
        self._paths: list[list[tuple[float, RegressionModel]]] = [[] for _ in folds]
        self._step, self.is_in_nats = 0, not rows.likelihood.is_quadratic
        self._losses: dict[tuple[int, int], Array] = {}

    @property
    def penalties(self) -> list[float]:
        """The path as far as the best penalty."""
        return list(self._penalties[: self._step + 1])

    def losses(self, fold_count: int) -> Array:
        """Of each row of the first folds, at the penalty that is best on them."""
        best = np.inf
        for step in range(len(self._penalties)):
            loss = sum(self._at(fold, step)[0] for fold in range(fold_count))
            if loss < best - STEP_NATS * self.is_in_nats:
                best, self._step = loss, step
            elif step - self._step >= (MIN_PATIENCE if loss > CLEARLY_WORSE * best else PATIENCE):
                break
        for fold in range(fold_count):
            if (fold, self._step) not in self._losses:
                self._losses[fold, self._step] = self._folds[fold].losses(self.model(fold))
        return np.concatenate([self._losses[fold, self._step] for fold in range(fold_count)])

    def model(self, fold: int) -> RegressionModel:
        """A fold's model at the best penalty."""
        return self._at(fold, self._step)[1]

    def _at(self, number: int, step: int) -> tuple[float, RegressionModel]:
        path, fold = self._paths[number], self._folds[number]
        while len(path) <= step:
            start = path[-1][1] if path else None
            model = fit_model(fold.training, self.method, self._penalties[len(path)], start)
            path.append((fold.total_loss(model), model))
        return path[step]


def choose(trials: list[PenaltyPath], progress: Progress = no_progress) -> PenaltyPath:
    """The first of the trials, which go from sparse to dense, that ties with the best."""
    for count in range(1, FOLDS + 1):
        losses = [trial.losses(count) for trial in trials]
        best = min(losses, key=np.mean)
        behind = [standard_errors(own - best) for own in losses]
        if count < FOLDS and len(best) >= ROWS_TO_GIVE_UP:
            trials = [trial for trial, lag in zip(trials, behind, strict=True) if lag < SIGNIFICANT]
        progress(count, FOLDS + 1)
    # The best of many penalties looks better than it is, which on pure noise would be enough to win.
    empty = len(trials) > 1 and sum(len(trials[0].model(fold).kept) for fold in range(FOLDS)) < FOLDS / 2
    if empty and behind[0] <= SIGNIFICANT:
        return trials[0]
    tied = (
        (lag <= TIE and own.mean() <= TIED_LOSS * best.mean())
        or (trials[0].is_in_nats and own.sum() - best.sum() < TIED_NATS)
        for own, lag in zip(losses, behind, strict=True)
    )
    return next(trial for trial, is_tied in zip(trials, tied, strict=True) if is_tied)


def standard_errors(differences: Array) -> float:
    """How far the mean of paired differences is above 0."""
    return float(differences.mean() * np.sqrt(len(differences)) / (differences.std() or 1))
