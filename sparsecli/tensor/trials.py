"""Choosing the units of a fit, by quick fits without some of the cells."""

from dataclasses import dataclass, replace

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import OrderedMap
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.ordered import with_smooth_slices
from sparsecli.tensor.search import RankSearch, normalised
from sparsecli.tensor.settings import TensorSettings
from sparsecli.tensor.units import Units, mode_of_mixed_units
from sparsecli.tensor.validation import FIRST_SWEEPS

# Other units make the factors harder to read, so they must cut the absolute error by this share.
CLEAR_GAIN = 0.03
# Errors under this share of the data's size are rounding, whatever they look like.
EXACT = 1e-4
# Offsets are tried with fewer cells than this for each index. With more, a component learns them as well.
MAX_CELLS_PER_INDEX = 100
# They must also explain this share of the mean square.
MIN_OFFSET_SHARE = 0.2
# Standardising lists every zero, so it is not tried on a larger tensor of mostly zeros.
MAX_LISTED_ZEROS = 10_000_000


@dataclass(frozen=True, eq=False)
class Trial:
    """A quick fit to the `seen` cells, which predicts those of `index`."""

    seen: Cells
    index: Array
    units: Units
    settings: TensorSettings
    ranks: tuple[int, ...]
    seed: int
    smooths: bool = False


@dataclass(frozen=True, eq=False)
class Choice:
    """The best units, and what their trial predicted."""

    units: Units
    gain: float | None = None
    """By how much they cut the error of the data's own units."""
    prediction: tuple[Array, Array] | None = None
    tried_roots: bool = False


def predict_hidden(trial: Trial) -> tuple[Array, Array]:
    """The mean and standard deviation, in the data's units."""
    cells, scale = normalised(trial.units.applied(trial.seen))
    search = RankSearch(cells, trial.settings, trial.ranks, np.random.default_rng([trial.seed]), scale)
    search.settle(FIRST_SWEEPS)
    index = None if trial.smooths else trial.index
    mean, variance = search.model.completed_by(cells).predict(index)
    std = scale * np.sqrt(variance + 1 / search.model.noise.precision)
    mean, std = trial.units.restored(scale * mean, std, index)
    if not trial.smooths:
        return mean, std
    mean, std, _ = with_smooth_slices(trial.seen, mean, std)
    return mean[tuple(trial.index)], std[tuple(trial.index)]


def choose_units(
    cells: Cells,
    hidden: Cells | None,
    settings: TensorSettings,
    *,
    tries_roots: bool,
    column_mode: int | None,
    seed: int,
    map_trials: OrderedMap,
) -> Choice:
    """Among the data's own units, square roots, offsets, and standardised slices. For real cells."""
    mixed = (
        None
        if cells.rest_is_zero and cells.size > MAX_LISTED_ZEROS
        else mode_of_mixed_units(cells, column_mode)
    )
    has_offsets = mixed is None and _offsets_matter(cells)
    if has_offsets and cells.is_thin_matrix:  # Such as ratings, where trials would take most of the time.
        return Choice(Units.with_offsets(cells))

    def candidates(known: Cells) -> list[Units]:
        found = [Units()]
        if tries_roots and np.nanmin(cells.values, initial=0) >= 0:
            found.append(Units("sqrt"))
        if has_offsets:
            found.append(Units.with_offsets(known))
        if mixed is not None:
            found.append(Units.standardising(known, mixed))
        return found

    final = candidates(cells)
    if hidden is None or len(final) == 1:
        return Choice(final[0 if mixed is None else -1])
    seen, ranks = cells.without(hidden), settings.starting_ranks(cells)
    trials = [Trial(seen, hidden.index, units, settings, ranks, seed) for units in candidates(seen)]
    predictions = list(map_trials(predict_hidden, trials))
    # Where units are mixed, each slice counts alike.
    weights = 1 / final[-1].scale(hidden.index)
    errors = np.array([np.mean(weights * np.abs(mean - hidden.values)) for mean, _ in predictions])
    if errors[0] <= EXACT * np.max(weights * np.abs(hidden.values)):
        return Choice(final[0], None, predictions[0])
    best = int(errors.argmin()) if errors.min() < (1 - CLEAR_GAIN) * errors[0] else 0
    units = final[best]
    if units.mixed_mode is not None:
        # The first errors are those of a fit that took the noise for even, so a second fit measures it again.
        misses = predictions[best][0] - hidden.values
        again = replace(trials[best], units=trials[best].units.with_even_noise(hidden.index, misses))
        predictions[best] = predict_hidden(again)
        units = units.with_even_noise(hidden.index, misses).with_even_noise(
            hidden.index, predictions[best][0] - hidden.values
        )
    return Choice(units, float(1 - errors[best] / errors[0]), predictions[best], final[1].transform == "sqrt")


def _offsets_matter(cells: Cells) -> bool:
    if cells.rest_is_zero or cells.count >= MAX_CELLS_PER_INDEX * sum(cells.shape):
        return False
    unit, _ = normalised(cells)
    return Units.with_offsets(unit).applied(unit).energy < (1 - MIN_OFFSET_SHARE) * unit.energy
