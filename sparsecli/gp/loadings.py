"""How much of each shared shape one series has: a Bayesian regression, whose prior comes from its siblings.

    y / level = 1 + Σ loadingₖ·shapeₖ + noise

A panel with negative values has y − level on the left. The level is the mean over the surrounding season.
"""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsecli.core.arrays import Floats, Integers

# A shape lowers a series to this share at most, so that dividing by it stays harmless.
MIN_FACTOR = 0.1
# The siblings' noise weighs as much as this many of the series' own steps.
NOISE_PRIOR_STEPS = 4
MAX_CORRELATION = 0.9


@dataclass(frozen=True, eq=False)
class SharedShapes:
    """Seasons and effects of events that several series have in common."""

    paths: Floats
    """[2, factor, step]: the seasons, and the holidays and events."""
    period: float
    """The longest season."""
    window: int
    """The steps that a level is the mean of: whole seasons."""
    are_factors: bool

    def at(self, steps: slice | Integers) -> "SharedShapes":
        """Over these steps."""
        return dataclasses.replace(self, paths=self.paths[..., steps])


class LoadingPrior(NamedTuple):
    """What the siblings say about a series' loadings [factor], and about its noise's variance."""

    mean: Floats
    variance: Floats
    noise: float


class LoadingFit(NamedTuple):
    """The posterior of the loadings, and the variance of the noise."""

    mean: Floats
    covariance: Floats
    noise: float


def local_means(rows: Floats, known: Floats, window: int) -> Floats:
    """The mean of the known values in a window around each step. The ends take the nearest whole window."""
    size = rows.shape[-1]
    width = min(size, window)
    starts = np.clip(np.arange(size) - width // 2, 0, size - width)

    def sums(values: Floats) -> Floats:
        running = np.concatenate((np.zeros((*values.shape[:-1], 1)), values.cumsum(axis=-1)), axis=-1)
        result: Floats = running[..., starts + width] - running[..., starts]
        return result

    return sums(np.where(known, rows, 0)) / np.maximum(sums(known), 1)


def departures(values: Floats, window: int, *, are_factors: bool) -> Floats:
    """From the level, as a share of it or as they are. They are NaN at gaps, and where the level is 0."""
    level = local_means(values, 1.0 * ~np.isnan(values), window)
    if not are_factors:
        return values - level
    result: Floats = np.divide(values, level, out=np.full_like(values, np.nan), where=level > 0) - 1
    return result


def fit_loadings(values: Floats, shapes: SharedShapes, prior: LoadingPrior) -> LoadingFit:
    """The shapes start at the values' first step."""
    target = departures(values, shapes.window, are_factors=shapes.are_factors)
    known = ~np.isnan(target)
    rows = shapes.paths[..., : len(values)].sum(axis=0)
    level = local_means(rows, 1.0 * known, shapes.window)
    if shapes.are_factors:
        # A few months are no whole season, so their mean holds some of the shape.
        target *= np.maximum(1 + prior.mean @ level, MIN_FACTOR)
    rows = (rows - level)[:, known]
    residual = target[known] - prior.mean @ rows
    gram, move, noise = rows @ rows.T, np.zeros(len(rows)), prior.noise
    for _ in range(2):
        left = residual - move @ rows
        energy = float(left @ left)
        noise = (energy + NOISE_PRIOR_STEPS * prior.noise) / (len(left) + NOISE_PRIOR_STEPS)
        # Errors that last, such as a new item's growth, tell less than independent ones.
        correlation = min(max(float(left[1:] @ left[:-1]) / (energy or 1), 0), MAX_CORRELATION)
        effective = noise * (1 + correlation) / (1 - correlation)
        covariance = np.linalg.inv(gram / effective + np.diag(1 / prior.variance))
        move = covariance @ rows @ residual / effective
    return LoadingFit(prior.mean + move, covariance, noise)


class OwnShape(NamedTuple):
    """The shared shapes at one series' loadings, over its steps and the horizon."""

    parts: Floats
    """[2, step]: the seasons, and the holidays and events."""
    std: Floats
    """That of the shape's change since the last season of values, as far as the loadings are unknown."""
    period: float
    is_factor: bool

    @property
    def factor(self) -> Floats:
        """What the level is multiplied by, if it `is_factor`."""
        result: Floats = 1 + self.parts.sum(axis=0)
        return result


def own_shape(values: Floats, shapes: SharedShapes, prior: LoadingPrior) -> OwnShape:
    """The shape of the series with these values."""
    fit = fit_loadings(values, shapes, prior)
    parts, rows = fit.mean @ shapes.paths, shapes.paths.sum(axis=0)
    rows = rows - rows[:, : len(values)][:, -round(shapes.period) :].mean(axis=1, keepdims=True)
    std = np.sqrt(np.maximum((fit.covariance @ rows * rows).sum(axis=0), 0))
    if shapes.are_factors:
        parts[0] = np.maximum(parts[0], MIN_FACTOR - 1 - parts[1])
        std = np.minimum(std / (1 + parts.sum(axis=0)), 1)
    return OwnShape(parts, std, shapes.period, shapes.are_factors)
