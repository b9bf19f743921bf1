"""The overview of a panel's forecast: its total, its shared seasons, and which series need a look."""

import bisect
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from sparsecli.core.result import Result
from sparsecli.plots.style import ACCENT, INK, MUTED, SERIES

_ROWS_AT_ONCE = 500_000
_MAX_SEASONS_DRAWN = 200
_MIN_RECENT_STEPS = 12


def times_of(labels: NDArray[Any]) -> NDArray[Any]:
    """Numbers as they are; dates as the local clock showed them."""
    if labels.dtype.kind != "U":
        return labels
    has_offset = len(labels) and len(labels[0]) > 19 and labels[0][-3] == ":"
    return np.array([label[:-6] if has_offset else label for label in labels.tolist()], dtype="M8[us]")


def rows_of(result: Result, group: str, index: int) -> slice:
    """Where a series lies in a group that holds one after another."""
    indices = result[f"{group}/series_index"]
    return slice(bisect.bisect_left(indices, index), bisect.bisect_right(indices, index))


class PanelOverview:
    """One pass over the history, a block at a time. Sums of a hierarchy and failed series are left out."""

    @np.errstate(over="ignore")
    def __init__(self, result: Result) -> None:
        self._result, count = result, len(result["series"])
        self._is_part = result["status"][:] != "failed"
        if "hierarchy/sum_index" in result:
            self._is_part[result["hierarchy/sum_index"][:]] = False
        ends = np.zeros(count, dtype=np.intp)
        for rows in self._blocks():
            ends += np.bincount(result["history/series_index"][rows], minlength=count)
        self._ends = ends.cumsum()
        # A whole season, or every December would be a surprise.
        recent = np.maximum(np.nan_to_num(result["period"][:]).max(axis=1), _MIN_RECENT_STEPS)
        self._recent = np.zeros((3, count))
        """The number of each series' latest values, their sum, and the sum of their squares."""
        totals: dict[Any, float] = {}
        for rows in self._blocks():
            indices, values = result["history/series_index"][rows], result["history/value"][rows]
            used = self._is_part[indices] & ~np.isnan(values)
            _add(totals, result["history/time"][rows][used], values[used])
            used &= self._ends[indices] - np.arange(rows.start, rows.start + len(values)) <= recent[indices]
            self._recent += [np.bincount(indices[used], values[used] ** power, count) for power in range(3)]
        self._totals = totals

    def _blocks(self) -> Iterator[slice]:
        size = len(self._result["history/value"])
        return (slice(start, start + _ROWS_AT_ONCE) for start in range(0, size, _ROWS_AT_ONCE))

    def draw_total(self, axes: Axes, steps_shown: int) -> None:
        """Means add up, and bounds do not. So only a hierarchy's total has intervals."""
        result, future = self._result, dict[Any, float]()
        labels = result["time"][:][self._is_part]
        _add(future, labels.ravel(), result["mean"][:][self._is_part].ravel())
        latest = labels[labels[:, 0].argsort()[-1]]
        past = sorted(self._totals)[-steps_shown:]
        axes.plot(times_of(np.array(past)), [self._totals[t] for t in past], color=INK, linewidth=0.9)
        times = times_of(latest)
        axes.plot(
            times, [future[t] for t in latest.tolist()], color=ACCENT, marker="." if len(times) < 25 else ""
        )
        levels = result["hierarchy_level"][:] if "hierarchy_level" in result else np.zeros(0, str)
        if len(top := np.flatnonzero(levels == "total")) == 1:
            for lower, upper in zip(result["lower"][top[0]].T, result["upper"][top[0]].T, strict=True):
                axes.fill_between(times, lower, upper, color=ACCENT, alpha=0.15, linewidth=0)
        ending = np.count_nonzero(labels[:, 0] == latest[0])
        count = np.count_nonzero(self._is_part)
        remark = f", of which {count - ending:,} end earlier" if ending < count else ""
        axes.set_title(f"total of {count:,} series{remark}, and the mean of its forecast", fontweight="bold")

    def draw_seasons(self, axes: Axes) -> None:
        """The shapes that the panel shares, or else each series' own longest season."""
        result = self._result
        if "shared/shape" in result:
            shown = slice(-max(2, round(result["shared/period"][0]) + 1), None)
            times, unit = (
                times_of(result["shared/time"][:][shown]),
                100 if result["shared/is_relative"][0] else 1,
            )
            for number, (shape, color) in enumerate(zip(result["shared/shape"][:], SERIES, strict=False), 1):
                axes.plot(
                    times,
                    unit * shape[shown],
                    color=color,
                    linewidth=1 if number > 1 else 1.6,
                    label=f"shape {number}",
                )
            axes.legend(
                loc="lower right",
                bbox_to_anchor=(1, 0.99),
                ncols=6,
                borderpad=0,
                columnspacing=1,
                handlelength=1,
            )
            axes.set_title("shared seasons", fontweight="bold")
            axes.set_ylabel("% of the level" if unit > 1 else "")
        else:
            self._draw_own_seasons(axes)

    def _draw_own_seasons(self, axes: Axes) -> None:
        result, periods = self._result, np.nan_to_num(self._result["period"][:]).max(axis=1)
        seasonal = np.flatnonzero(self._is_part & (periods > 0))
        if not len(seasonal):
            axes.set_title("no season", fontweight="bold")
            axes.set_axis_off()
            return
        lengths, counts = np.unique(periods[seasonal], return_counts=True)
        period = lengths[counts.argmax()]
        seasonal, steps, curves = seasonal[periods[seasonal] == period], round(period) + 1, []
        for index in seasonal[:: 1 + len(seasonal) // _MAX_SEASONS_DRAWN].tolist():
            rows = rows_of(result, "components", index)
            rows = slice(max(rows.start, rows.stop - steps), rows.stop)
            season = result["components/season"][rows].sum(axis=1)
            if len(season) == steps and (
                size := np.abs(result["components/trend"][rows]).mean() + np.abs(season).mean()
            ):
                curves.append((result["components/time"][rows], 100 * season / size))
        # Only series that end together can be laid over each other.
        labels = max((times for times, _ in curves), key=lambda times: times[-1], default=np.zeros(0))
        table = np.array([curve for times, curve in curves if times[-1] == labels[-1]])
        if len(table):
            axes.fill_between(
                times_of(labels),
                *np.quantile(table, [0.1, 0.9], axis=0),
                color=MUTED,
                alpha=0.25,
                linewidth=0,
            )
            axes.plot(times_of(labels), np.median(table, axis=0), color=ACCENT)
        axes.set_title("the series' own seasons: median, and 80% of them", fontweight="bold")
        axes.set_ylabel("% of the level")

    @np.errstate(over="ignore", invalid="ignore")
    def needing_a_look(self, count: int) -> dict[int, str]:
        """Up to `count` series, each with its reason. Every reason gets a turn, largest series first."""
        result, (points, sums, squares) = self._result, self._recent
        level = sums / np.maximum(points, 1)
        std = np.sqrt(np.maximum(squares / np.maximum(points, 1) - level**2, 0))
        expected, statuses = np.nan_to_num(result["mean"][:].mean(axis=1)), result["status"][:]
        size, change = np.maximum(np.abs(level), np.abs(expected)), expected - level
        reasons = {"no model": statuses == "fallback", "not converged": statuses == "not_converged"}
        reasons |= {stage: result["lifecycle"][:] == stage for stage in ("discontinued", "launched")}
        reasons |= self._recent_anomalies()
        if "backtest/mase" in result:
            reasons["worse than naive in the backtest"] = (
                result["backtest/mae"][:] > 1.2 * result["backtest/naive_mae"][:]
            )
        if "borrows" in result and 2 * result["borrows"][:].sum() < len(size):
            reasons["short, so its season is borrowed"] = result["borrows"][:] > 0
        reasons |= {
            "forecast well above its recent values": change > 2 * std,
            "forecast well below its recent values": -change > 2 * std,
        }
        ranked = np.argsort(-size, kind="stable")
        ranked = ranked[self._is_part[ranked]]
        queues = {reason: ranked[applies[ranked]][:count].tolist() for reason, applies in reasons.items()}
        chosen: dict[int, str] = {}
        for turn in itertools.zip_longest(*queues.values()):
            for index, reason in zip(turn, queues, strict=True):
                if index is not None:
                    chosen.setdefault(index, reason)
        chosen |= {index: "among the largest" for index in ranked[:count].tolist() if index not in chosen}
        return dict(itertools.islice(chosen.items(), count))

    def _recent_anomalies(self) -> dict[str, NDArray[np.bool_]]:
        """Those within a series' latest values."""
        result, found = self._result, {}
        if "anomalies/time" in result:
            indices, times, kinds = (
                result[f"anomalies/{name}"][:] for name in ("series_index", "time", "kind")
            )
            series, positions = np.unique(indices, return_inverse=True)
            firsts = self._ends[series] - np.maximum(self._recent[0, series], 1).astype(np.intp)
            is_recent = times >= np.array([result["history/time"][row] for row in firsts.tolist()])[positions]
            for kind, name in ("shift", "level shift"), ("stockout", "stock-out"), ("spike", "outlier"):
                found[f"recent {name}"] = np.isin(
                    np.arange(len(self._ends)), indices[is_recent & (kinds == kind)]
                )
        return found


def _add(totals: dict[Any, float], times: NDArray[Any], values: NDArray[Any]) -> None:
    distinct, positions = np.unique(times, return_inverse=True)
    for time, total in zip(distinct.tolist(), np.bincount(positions, values).tolist(), strict=True):
        totals[time] = totals.get(time, 0) + total
