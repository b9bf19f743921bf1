"""Sample paths that move together across series, as the series did.

Every series mixes the same random numbers, one set for each recent step, by its own standardised changes at
those steps. Two series' mixtures are then correlated as their changes were, though each is drawn without the
other. The mixture only orders a series' own draws (the Schaake shuffle; Clark et al., J. Hydrometeorology 5,
2004).
"""

import functools
import math

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.gp.series import Series

RECENT_STEPS = 64
# A series' own random numbers weigh as much as this many changes, so a short series is mostly independent.
OWN_STEPS = 2


def coupled(draws: Floats, series: Series, lag: int, seed: int, random: np.random.Generator) -> Floats:
    """The draws [step, draw], each step's in a new order. Their correlation between steps is kept."""
    values = np.append(series.values, np.full(series.lead, np.nan))
    lag = lag if len(series.values) > 2 * lag else 1
    changes = (values[lag:] - values[:-lag])[::-1][:RECENT_STEPS]
    if (count := np.count_nonzero(~np.isnan(changes))) < 2 or not np.nanstd(changes):
        return draws
    weights = np.nan_to_num((changes - np.nanmean(changes)) / np.nanstd(changes))
    normal = np.tensordot(weights, _shared_numbers(seed, *draws.shape)[: len(weights)], 1)
    normal = (normal + math.sqrt(OWN_STEPS) * random.standard_normal(draws.shape)) / math.sqrt(
        count + OWN_STEPS
    )

    centred = draws - draws.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(centred, axis=1, keepdims=True)
    centred = np.divide(centred, norms, out=np.zeros_like(centred), where=norms > 0)
    eigenvalues, vectors = np.linalg.eigh(centred @ centred.T)
    # Only the symmetric root ties each step to its own random numbers in every series.
    template = (vectors * np.sqrt(np.maximum(eigenvalues, 0))) @ vectors.T @ normal
    ordered = np.empty_like(draws)
    np.put_along_axis(ordered, template.argsort(axis=1), np.sort(draws, axis=1), axis=1)
    return ordered


@functools.lru_cache(maxsize=1)
def _shared_numbers(seed: int, horizon: int, count: int) -> Floats:
    return np.random.default_rng(seed).standard_normal((RECENT_STEPS, horizon, count))
