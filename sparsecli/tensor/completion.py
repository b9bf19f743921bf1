"""From the observed cells to predictions: choose a scale, fit, and refine where the residuals ask for it."""

import math
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.refinement import Refined, TrialMap, refine
from sparsecli.tensor.residuals import look_like_noise
from sparsecli.tensor.search import TensorFit, fit
from sparsecli.tensor.settings import TensorSettings
from sparsecli.tensor.transforms import transformed, untransformed
from sparsecli.tensor.validation import MIN_HIDDEN_CELLS, HoldoutFit, fit_with_holdout, like_the_gaps

# The square root makes factors harder to read, so it must cut the absolute error by this share.
CLEAR_GAIN = 0.03
# Residuals under this share of the data's size are rounding, whatever they look like.
EXACT = 1e-4
# Averaging tames the noise of weak components, so those fits start from this multiple of the learned rank.
AVERAGED_RANK = 2.2


@dataclass(frozen=True, eq=False)
class Completion:
    """`mean` and `std` of a new observation, in the data's units. `fit` describes the transformed data."""

    mean: Array
    std: Array
    fit: TensorFit
    transform: str
    transform_gain: float | None
    """By how much the square root cut the error on hidden cells, if it was tried."""
    refined: Refined | None


def complete(
    cells: Cells,
    settings: TensorSettings,
    *,
    index: Array | None = None,
    transform: str = "auto",
    refinement: str = "auto",
    seed: int = 0,
    map_trials: TrialMap = map,
    progress: Progress = no_progress,
) -> Completion:
    """Predict every cell, or only those of `index`, in which case no dense array is made."""
    fills_gaps = index is None and cells.count < cells.size and cells.values.dtype.kind != "c"
    if refinement != "always" and cells.is_sparse:
        fills_gaps = False
    gain = None
    if transform == "auto":
        if fills_gaps and settings.model != "picture" and np.nanmin(cells.values, initial=0) >= 0:
            gain = _gain_of_square_root(cells, settings, seed, map_trials)
        transform = "sqrt" if gain is not None and gain > CLEAR_GAIN else "none"
    fitted = fit(transformed(cells, transform), settings, seed, progress)
    mean, variance = fitted.model.predict(index)
    variance = variance + 1 / fitted.model.noise.precision

    if fills_gaps and refinement != "never":
        residual = transformed(cells, transform).dense() / fitted.scale - mean
        exact = np.sqrt(np.nanmean(residual**2)) < EXACT
        if refinement == "always" or not (exact or look_like_noise(residual)):
            ranks = fitted.start
            if settings.model == "cp" and not settings.rank:
                highest = math.ceil(AVERAGED_RANK * max(*fitted.model.ranks, 8))
                ranks = settings.limited((highest,), cells.shape)
            # Where roots were no clear gain, they still fill the small values better.
            scales = ("none", "sqrt") if gain is not None and transform == "none" else (transform,)
            refined = refine(cells, scales, settings, ranks, seed, map_trials)
            return Completion(refined.mean, refined.std, fitted, transform, gain, refined)
    mean, std = untransformed(mean, variance, fitted.scale, transform)
    return Completion(mean, std, fitted, transform, gain, None)


def _gain_of_square_root(
    cells: Cells, settings: TensorSettings, seed: int, map_trials: TrialMap
) -> float | None:
    tensor = cells.dense() / (np.nanmax(cells.values) or 1)
    hidden = like_the_gaps(np.isnan(tensor), np.random.default_rng(seed))
    if not MIN_HIDDEN_CELLS <= hidden.sum() < cells.count:
        return None
    ranks = settings.starting_ranks(cells)
    trials = [HoldoutFit(data, hidden, settings, ranks, (seed,)) for data in (tensor, np.sqrt(tensor))]
    (plain,), (rooted,) = map_trials(fit_with_holdout, trials)
    errors = [np.abs(mean - tensor)[hidden].mean() for mean in (plain.mean, np.maximum(rooted.mean, 0) ** 2)]
    return float(1 - errors[1] / errors[0]) if errors[0] > EXACT else None
