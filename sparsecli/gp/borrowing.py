"""A series is fitted without the shape that it shares with its panel, which is then put back."""

import dataclasses

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.gp.distribution import Offset, WarpedStudent
from sparsecli.gp.fallback import MIN_POINTS, needs_fallback
from sparsecli.gp.loadings import OwnShape, own_shape
from sparsecli.gp.series import Explanation, ForecastSettings, Series


def borrowed_shape(series: Series, settings: ForecastSettings) -> OwnShape | None:
    """The series' share of the panel's shapes, if it is short enough to take one. A constant stays one."""
    if series.shapes is None or series.loadings is None or len(series.values) >= settings.borrows_below:
        return None
    if np.count_nonzero(~np.isnan(series.values)) >= MIN_POINTS and needs_fallback(series.values):
        return None
    return own_shape(series.values, series.shapes, series.loadings)


def without_shape(series: Series, shape: OwnShape) -> Series:
    """What the series' own model has left to explain."""
    size = len(series.values)
    if shape.is_factor:
        return dataclasses.replace(series, values=series.values / shape.factor[:size])
    return dataclasses.replace(series, values=series.values - shape.parts[:, :size].sum(axis=0))


def with_shape(distribution: WarpedStudent, shape: OwnShape, horizon: int) -> WarpedStudent:
    """The distribution of the series itself. Its own error and that of its loadings are independent."""
    mean = (np.log(shape.factor) if shape.is_factor else shape.parts.sum(axis=0))[-horizon:]
    own = distribution.scale(is_relative=shape.is_factor)
    offset = Offset(mean, np.hypot(own, shape.std[-horizon:]) - own, shape.is_factor)
    return dataclasses.replace(distribution, offsets=(*distribution.offsets, offset))


def explain_shape(explanation: Explanation, shape: OwnShape, settings: ForecastSettings) -> None:
    """Add the shape to the components of the series without it."""
    parts, steps = explanation.components, slice(explanation.first_modelled, None)
    added: Floats = shape.parts[:, steps]
    if shape.is_factor:
        added = added * np.vstack(parts[:-1]).sum(axis=0)
        parts = parts._replace(outliers=parts.outliers * shape.factor[steps])
    seasons = parts.season.copy()
    if shape.period not in explanation.periods and len(seasons) < settings.season_count:
        explanation.periods += (shape.period,)
        seasons = np.vstack([seasons, added[0]])
    else:
        seasons[np.abs(np.subtract(explanation.periods, shape.period)).argmin()] += added[0]
    explanation.components = parts._replace(season=seasons, events=parts.events + added[1])
    explanation.borrows = True
