"""What runs of zeros say about an item: not yet launched, out of stock, or discontinued."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from sparsecli.core.arrays import Flags, Floats, Integers
from sparsecli.gp.series import NO_STEPS

# A run is improbable below this chance. One inside the series had a chance at every step, and counts them.
MAX_CHANCE = 1e-3
MAX_INNER_CHANCE = 1e-2
# The steps on each side of a run, at the least, that tell how common zeros are.
CONTEXT = 100
FAR_FROM_ZERO = 5
# A last run is the item's end if it has lasted this share of a year (six weeks), and three steps.
DISCONTINUED_YEARS = 6 / 52
MIN_DISCONTINUED_STEPS = 3
UNDATED_DISCONTINUED_STEPS = 6
# Negative values are returns up to this share of the values.
MAX_RETURN_SHARE = 0.05


class ZeroRuns(NamedTuple):
    """The improbable runs of zeros in a series."""

    launch: int = 0
    stockouts: Integers = NO_STEPS
    discontinued: int | None = None


def count_returns(observed: Floats) -> int:
    """The negative values of whole numbers, if they are few and stand alone; otherwise 0."""
    negative = observed < 0
    count = int(np.count_nonzero(negative))
    is_rare = count <= max(1, MAX_RETURN_SHARE * len(observed)) and not (negative[1:] & negative[:-1]).any()
    return count if is_rare and observed.sum() > 0 else 0


def improbable_runs(
    values: Floats, explained: Flags, periods: tuple[float, ...], steps_per_year: float | None
) -> ZeroRuns:
    """Judge each run by the share of zeros around it, under Jeffreys' prior.

    A run is no surprise if it is mostly `explained`, or if it came a season earlier or later too.
    """
    steps = (~np.isnan(values)).nonzero()[0]
    zero, size = values[steps] == 0, len(steps)
    edges = np.concatenate(([False], zero, [False]))
    starts, stops = (edges[1:] != edges[:-1]).nonzero()[0].reshape(-1, 2).T
    if not len(starts) or zero.all():
        return ZeroRuns()
    lengths, first_sale, zeros = stops - starts, int(zero.argmin()), np.append(0, zero.cumsum())
    reach = np.maximum(lengths, CONTEXT)
    before, after = (
        np.minimum(np.maximum(starts - reach, first_sale), starts),
        np.minimum(stops + reach, size),
    )
    other_zeros = zeros[after] - zeros[before] - lengths + 0.5
    sales = after - before - lengths - other_zeros + 1
    # Sales that never came near zero say more against a zero than their number does.
    if size - zeros[-1] >= MIN_DISCONTINUED_STEPS and values[steps][~zero].min() >= FAR_FROM_ZERO:
        sales = np.where(other_zeros < 1, FAR_FROM_ZERO * sales, sales)
    log_chance = betaln(other_zeros + lengths, sales) - betaln(other_zeros, sales)
    is_outer = (starts == 0) | (stops == size)
    improbable = log_chance < np.where(is_outer, math.log(MAX_CHANCE), math.log(MAX_INNER_CHANCE / size))

    launch, stockouts, discontinued = 0, [NO_STEPS], None
    lasting = UNDATED_DISCONTINUED_STEPS if steps_per_year is None else DISCONTINUED_YEARS * steps_per_year
    seasons = (*periods, steps_per_year or math.inf)
    for start, stop in zip(starts[improbable].tolist(), stops[improbable].tolist(), strict=True):
        run = steps[start:stop]
        if start == 0:
            launch = int(steps[stop])
        elif explained[run].mean() > 0.5 or _recurs(
            values[steps[first_sale] :], run - steps[first_sale], seasons
        ):
            continue
        elif stop == size and len(run) >= max(lasting, MIN_DISCONTINUED_STEPS):
            discontinued = int(run[0])
        else:
            stockouts.append(run)
    return ZeroRuns(launch, np.concatenate(stockouts), discontinued)


def _recurs(values: Floats, run: Integers, periods: tuple[float, ...]) -> bool:
    for period in periods:
        for others in (run - period, run + period) if len(run) < period else ():
            inside = np.rint(others[(others >= 0) & (others <= len(values) - 1)]).astype(int)
            if np.count_nonzero(values[inside] == 0) > 0.7 * len(run):
                return True
    return False
