"""Skewed variables as normal scores: the Gaussian copula of Liu, Lafferty and Wasserman (JMLR 10, 2009)."""

import numpy as np
from scipy.special import ndtri

from sparsecli.core.arrays import Array

# A column is skewed from this skewness, if that is also so many of a Gaussian sample's standard errors.
MIN_SKEWNESS, MIN_STANDARD_ERRORS = 1.0, 4.0


def skewed_columns(x: Array) -> Array:
    """Which standardised columns are, with NaN at gaps. Ranks would not change a column of two values."""
    counts = np.sum(~np.isnan(x), axis=0)
    skewness = np.abs(np.nanmean(x * x * x, axis=0)) / np.nanmean(x * x, axis=0) ** 1.5
    has_middle = np.any((x > np.nanmin(x, axis=0)) & (x < np.nanmax(x, axis=0)), axis=0)
    return np.asarray(
        has_middle & (skewness > np.maximum(MIN_SKEWNESS, MIN_STANDARD_ERRORS * np.sqrt(6 / counts)))
    )


def normal_scores(values: Array) -> Array:
    """The normal quantile of each value's rank, standardised. Ties stay tied, and gaps stay NaN."""
    known, scores = ~np.isnan(values), values.copy()
    _, places, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    quantiles = ndtri((np.cumsum(counts) - counts / 2) / counts.sum())[places]
    scores[known] = (quantiles - quantiles.mean()) / quantiles.std()
    return scores
