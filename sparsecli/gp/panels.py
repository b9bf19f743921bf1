"""A whole panel: what it learns, its forecasts, and its backtest."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Integers
from sparsecli.core.progress import OrderedMap, Progress
from sparsecli.gp.backtest import DECILE_LEVELS, BacktestScores, naive_lag, rolling_origins, score
from sparsecli.gp.counts import panel_drift
from sparsecli.gp.forecast import find_periods
from sparsecli.gp.pieces import Batch, forecast_in_pieces
from sparsecli.gp.pooling import Pool, learn_pool
from sparsecli.gp.series import Forecast, ForecastSettings, Series, Spool

HORIZON_WITHOUT_SEASON = 10
_SERIES_THAT_SET_THE_HORIZON = 9
# A hierarchy's quantiles come from this many paths, or from fewer where the paths' values would pass this
# number.
MAX_PATHS, MIN_PATHS = 1000, 200
_MAX_PATH_VALUES = 20_000_000


@dataclass(frozen=True, eq=False)
class SeriesPanel:
    """Series that are made as they are needed. The last ones are sums, one for each entry of `members`."""

    count: int
    series: Callable[[int], Series]
    members: Sequence[Integers] = ()

    @property
    def groups(self) -> tuple[range, ...]:
        """Sums are far smoother than their parts, so each kind learns from its own."""
        bottom = self.count - len(self.members)
        return (range(bottom), range(bottom, self.count))[: 1 + bool(self.members)]

    def path_count(self, settings: ForecastSettings) -> int:
        """How many paths of each series are drawn."""
        fitting = _MAX_PATH_VALUES // (self.count * settings.horizon)
        return max(settings.samples, min(max(fitting, MIN_PATHS), MAX_PATHS) if self.members else 0)


def with_default_horizon(series: Sequence[Series], settings: ForecastSettings) -> ForecastSettings:
    """The horizon is one season: the shortest, of those that the longest series mostly have."""
    periods = settings.calendar_periods if settings.periods is None else settings.periods
    if settings.periods is None and not settings.calendar_periods:
        longest = sorted(series, key=lambda one: -len(one.values))[:_SERIES_THAT_SET_THE_HORIZON]
        periods = collections.Counter(find_periods(longest, settings)).most_common(1)[0][0]
        if len(series) == 1:
            settings = dataclasses.replace(settings, periods=periods)
    return dataclasses.replace(settings, horizon=round(min(periods, default=HORIZON_WITHOUT_SEASON)))


def learn_pools(panel: SeriesPanel, settings: ForecastSettings, ordered_map: OrderedMap) -> list[Pool]:
    """One for each of the panel's groups."""
    return [learn_pool(panel.series, group, settings, ordered_map) for group in panel.groups]


def panel_forecasts(
    panel: SeriesPanel, pools: list[Pool], ordered_map: OrderedMap, spool: Spool
) -> Iterator[Forecast]:
    """The forecasts in the order of the series. `spool` holds those of a hierarchy until all are known."""
    return _coherent(forecast_in_pieces(_batches(panel, pools), ordered_map), panel, pools[0].settings, spool)


def backtest(
    panel: SeriesPanel,
    periods: Sequence[tuple[float, ...]],
    count: int,
    settings: ForecastSettings,
    ordered_map: OrderedMap,
    spool: Spool,
    progress: Progress,
) -> list[BacktestScores]:
    """Each series' scores from `count` origins. At each, all is learned anew, without what followed it."""
    unmodelled = () if settings.kernel == "auto" else settings.periods or settings.calendar_periods
    lags = [naive_lag(found or unmodelled) for found in periods]
    origins = [
        rolling_origins(panel.series(index), settings.horizon, count, lag) for index, lag in enumerate(lags)
    ]
    if panel.members:
        origins = [max(origins, key=lambda steps: (steps[:1], len(steps)))] * panel.count
    steps = [
        [one[back] if back < len(one) else None for one in origins] for back in range(max(map(len, origins)))
    ]
    earlier = [_before(panel, ends, settings) for ends in steps]
    scored = dataclasses.replace(settings, levels=(*settings.levels, *DECILE_LEVELS), samples=0)
    pools = [learn_pools(one, scored, ordered_map) for one in earlier]
    forecasts = forecast_in_pieces(itertools.chain.from_iterable(map(_batches, earlier, pools)), ordered_map)

    scores = [BacktestScores.empty(settings)] * panel.count
    for back, (past, ends) in enumerate(zip(earlier, steps, strict=True)):
        for index, forecast in enumerate(
            _coherent(itertools.islice(forecasts, panel.count), past, scored, spool)
        ):
            if (end := ends[index]) is not None:
                scores[index] += score(panel.series(index), end, forecast, lags[index], settings)
            progress(back * panel.count + index + 1, count * panel.count)
    return scores


def _before(panel: SeriesPanel, ends: list[int | None], settings: ForecastSettings) -> SeriesPanel:
    """The panel as it stood before a step for each series. A series without one is empty."""

    def series(index: int, drift: float = 0.0) -> Series:
        end = ends[index]
        return (
            Series(np.zeros(0))
            if end is None
            else dataclasses.replace(panel.series(index).before(end), drift=drift)
        )

    drift = panel_drift((series(index).values for index in panel.groups[0]), settings.steps_per_year)
    # What was not yet on sale adds nothing to a sum.
    has_begun = np.array([len(series(index).values) > 0 for index in panel.groups[0] if panel.members])
    members = [indices[has_begun[indices]] for indices in panel.members]
    return SeriesPanel(panel.count, functools.partial(series, drift=drift), members)


def _batches(panel: SeriesPanel, pools: list[Pool]) -> Iterator[Batch]:
    for group, pool in zip(panel.groups, pools, strict=True):
        paths = panel.path_count(pool.settings)
        settings = dataclasses.replace(pool.settings, samples=paths, couples_draws=bool(panel.members))
        yield map(pool.lend, map(panel.series, group)), settings


def _coherent(
    forecasts: Iterator[Forecast], panel: SeriesPanel, settings: ForecastSettings, spool: Spool
) -> Iterator[Forecast]:
    if not panel.members:
        return forecasts
    from sparsecli.gp.reconciliation import reconciled  # SciPy's sparse solvers are slow to load.

    return reconciled(forecasts, len(panel.groups[0]), panel.members, settings, spool)
