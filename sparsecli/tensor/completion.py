"""From the observed cells to predictions: choose the units, fit, refine if that helps, and check."""

import math
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import OrderedMap, Progress, no_progress
from sparsecli.tensor.bounds import evident_bounds, within
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.holdout import HoldoutScores, score
from sparsecli.tensor.ordered import with_smooth_slices
from sparsecli.tensor.refinement import Refined, refine
from sparsecli.tensor.residuals import look_like_noise
from sparsecli.tensor.search import TensorFit, fit
from sparsecli.tensor.settings import TensorSettings
from sparsecli.tensor.trials import EXACT, Choice, Trial, choose_units, predict_hidden
from sparsecli.tensor.units import Units
from sparsecli.tensor.validation import HIDDEN_SHARE, MIN_HIDDEN_CELLS, cells_like_the_gaps, whole_slices

# Averaging tames the noise of weak components, so those fits start from this multiple of the learned rank.
AVERAGED_RANK = 2.2
# A list of more cells than this is neither checked nor tried in other units, which would double a long fit.
MAX_CHECKED_CELLS = 500_000


@dataclass(frozen=True)
class FillPlan:
    """What may be done beside the fit itself."""

    transform: str = "auto"
    refinement: str = "auto"
    adapts: bool = True
    """Whether offsets, scales, bounds and smooth slices are used where the data asks for them."""
    lower: float | None = None
    upper: float | None = None
    column_mode: int | None = None
    """The mode that a table's columns form."""
    checks: bool = True


@dataclass(frozen=True, eq=False)
class Completion:
    """`mean` and `std` of a new observation, in the data's units. `fit` describes the data in `units`."""

    mean: Array
    std: Array
    fit: TensorFit
    units: Units
    gain: float | None
    """By how much the units cut the error on hidden cells, if others were tried."""
    refined: Refined | None
    bounds: tuple[float, float]
    smooth_modes: tuple[int, ...]
    scores: HoldoutScores | None


def complete(
    cells: Cells,
    settings: TensorSettings,
    plan: FillPlan,
    *,
    index: Array | None = None,
    seed: int = 0,
    map_trials: OrderedMap = map,
    progress: Progress = no_progress,
) -> Completion:
    """Predict every cell, or only those of `index`, in which case no dense array is made."""
    has_gaps, is_real = cells.count < cells.size, cells.values.dtype.kind != "c"
    is_tensor, is_dense = settings.model != "picture", index is None and not cells.is_sparse
    adapts = plan.adapts and has_gaps and is_real and is_tensor
    hidden = None
    if has_gaps and is_tensor and (is_dense or cells.count <= MAX_CHECKED_CELLS):
        hidden = cells_like_the_gaps(cells, HIDDEN_SHARE, np.random.default_rng(seed), is_dense=is_dense)
        hidden = hidden if MIN_HIDDEN_CELLS <= hidden.count < cells.count / 2 else None
    choice = Choice(Units("none" if plan.transform == "auto" else plan.transform))
    if adapts and plan.transform == "auto" and not settings.counts:
        choice = choose_units(
            cells,
            hidden,
            settings,
            tries_roots=is_dense,
            column_mode=plan.column_mode,
            seed=seed,
            map_trials=map_trials,
        )
    fitted = fit(choice.units.applied(cells), settings, seed, progress)
    mean, variance = fitted.model.predict(index)
    std = fitted.scale * np.sqrt(variance + 1 / fitted.model.noise.precision)

    refined = None
    may_refine = plan.refinement == "auto" and is_dense and not (cells.is_thin_matrix or settings.counts)
    if has_gaps and is_real and index is None and (may_refine or plan.refinement == "always"):
        residual = choice.units.applied(cells).dense() / fitted.scale - mean
        exact = np.sqrt(np.nanmean(residual**2)) < EXACT
        if plan.refinement == "always" or not (exact or look_like_noise(residual)):
            refined = _refined(cells, settings, choice, fitted, seed, map_trials)
    mean, std = (
        (refined.mean, refined.std) if refined else choice.units.restored(fitted.scale * mean, std, index)
    )

    smooth_modes: tuple[int, ...] = ()
    if adapts and is_dense:
        mean, std, smooth_modes = with_smooth_slices(cells, mean, std)
    lower, upper = evident_bounds(cells) if adapts else (-math.inf, math.inf)
    if settings.counts:
        upper = upper if upper == 1 else math.inf  # The largest count is no limit, but a 1 among zeros is.
    bounds = _overruled((lower, upper), plan)

    scores = None
    if plan.checks and hidden is not None:
        prediction = choice.prediction
        if refined:
            prediction = refined.held_out[0][tuple(hidden.index)], refined.held_out[1][tuple(hidden.index)]
        slices = whole_slices(cells, HIDDEN_SHARE, np.random.default_rng(seed)) if is_dense else None
        hidden, prediction = (hidden, prediction) if slices is None else (slices, None)
        seen = cells.without(hidden)
        if prediction is None:
            ranks = settings.limited(tuple(rank + 2 for rank in fitted.model.ranks), cells.shape)
            units = choice.units
            if units.offsets and units.mixed_mode is None:
                units = Units.with_offsets(seen)
            trial = Trial(
                seen,
                hidden.index,
                units,
                settings,
                fitted.start if settings.rank else ranks,
                seed,
                bool(smooth_modes),
            )
            prediction = predict_hidden(trial)
        scores = score(seen, hidden, within(prediction[0], bounds), prediction[1])
    return Completion(
        within(mean, bounds), std, fitted, choice.units, choice.gain, refined, bounds, smooth_modes, scores
    )


def _refined(
    cells: Cells,
    settings: TensorSettings,
    choice: Choice,
    fitted: TensorFit,
    seed: int,
    map_trials: OrderedMap,
) -> Refined:
    ranks = fitted.start
    if settings.model == "cp" and not settings.rank:
        ranks = settings.limited((math.ceil(AVERAGED_RANK * max(*fitted.model.ranks, 8)),), cells.shape)
    # Where roots were no clear gain, they still fill the small values better.
    is_plain = choice.units.transform == "none" and choice.units.mixed_mode is None
    units = (choice.units, Units("sqrt")) if choice.tried_roots and is_plain else (choice.units,)
    return refine(cells, units, settings, ranks, seed, map_trials)


def _overruled(bounds: tuple[float, float], plan: FillPlan) -> tuple[float, float]:
    """The user's bounds, and the evident ones where those leave room."""
    lower, upper = bounds
    if plan.lower is not None:
        lower, upper = plan.lower, max(upper, plan.lower)
    if plan.upper is not None:
        lower, upper = min(lower, plan.upper), plan.upper
    return lower, upper
