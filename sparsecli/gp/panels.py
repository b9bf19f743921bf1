"""Series in, forecasts out, in pieces that depend on the series alone."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

from sparsecli.core.progress import OrderedMap
from sparsecli.gp.backtest import DECILE_LEVELS, BacktestScores, naive_lag, rolling_origins, score
from sparsecli.gp.continuous import MAX_WINDOW
from sparsecli.gp.counts import panel_drift
from sparsecli.gp.forecast import find_periods, forecast_series
from sparsecli.gp.series import Forecast, ForecastSettings, Series

HORIZON_WITHOUT_SEASON = 10
# The work in one piece, in points of short series. More saves on hand-overs; less spreads better.
_PIECE_WORK = 48_000
# Beyond this length a series' quadratic cost outweighs its linear one.
_QUADRATIC_FROM = 400
_SERIES_THAT_SET_THE_HORIZON = 9
# It keeps a piece's sample paths to a few dozen megabytes.
_DRAWS_PER_POINT = 100


def with_default_horizon(series: Sequence[Series], settings: ForecastSettings) -> ForecastSettings:
    """The horizon is one season: the shortest, of those that the longest series mostly have."""
    periods = settings.calendar_periods if settings.periods is None else settings.periods
    if settings.periods is None and not settings.calendar_periods:
        longest = sorted(series, key=lambda one: -len(one.values))[:_SERIES_THAT_SET_THE_HORIZON]
        periods = collections.Counter(find_periods(longest, settings)).most_common(1)[0][0]
        if len(series) == 1:
            settings = dataclasses.replace(settings, periods=periods)
    return dataclasses.replace(settings, horizon=round(min(periods, default=HORIZON_WITHOUT_SEASON)))


def forecast_in_pieces(
    series: Iterable[Series], settings: ForecastSettings, ordered_map: OrderedMap
) -> Iterator[list[Forecast]]:
    """The forecasts in the order of the series, a piece at a time."""
    return ordered_map(functools.partial(forecast_series, settings=settings), _pieces(series, settings))


def backtest(
    series: Iterable[Series],
    periods: Iterable[tuple[float, ...]],
    count: int,
    settings: ForecastSettings,
    ordered_map: OrderedMap,
) -> Iterator[BacktestScores]:
    """Each series' scores from `count` origins. Each origin is fitted anew, without what followed it.

    `series` is gone through twice.
    """
    unmodelled = () if settings.kernel == "auto" else settings.periods or settings.calendar_periods
    lags = [naive_lag(found or unmodelled) for found in periods]
    values = [one.values for one in series]
    drifts = [
        panel_drift((one[: -back * settings.horizon] for one in values), settings.steps_per_year)
        for back in range(1, count + 1)
    ]
    plans, ahead = itertools.tee(
        (one, rolling_origins(one, settings.horizon, count, lag), lag)
        for one, lag in zip(series, lags, strict=True)
    )
    drifting = (
        dataclasses.replace(origin, drift=drift)
        for _, origins, _ in ahead
        for origin, drift in zip(origins, drifts, strict=False)
    )
    scored = dataclasses.replace(settings, levels=(*settings.levels, *DECILE_LEVELS), samples=0)
    forecasts = itertools.chain.from_iterable(forecast_in_pieces(drifting, scored, ordered_map))
    for one, origins, lag in plans:
        yield score(one, origins, list(itertools.islice(forecasts, len(origins))), lag, settings)


def _pieces(series: Iterable[Series], settings: ForecastSettings) -> Iterator[list[Series]]:
    # The published kernels cost many times as much.
    budget = _PIECE_WORK if settings.kernel == "auto" else _PIECE_WORK / 30
    piece: list[Series] = []
    work = 0.0
    for one in series:
        piece.append(one)
        size = min(len(one.values), MAX_WINDOW)
        work += (size + settings.horizon) * max(1, size / _QUADRATIC_FROM) ** 1.5
        work += settings.samples * settings.horizon / _DRAWS_PER_POINT
        if work >= budget:
            yield piece
            piece, work = [], 0.0
    if piece:
        yield piece
