"""The plot of a forecast: history, forecast and intervals, with the components and the learned spectrum."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from sparsecli.core.result import Result
from sparsecli.plots.forecast_panel import PanelOverview, rows_of, times_of
from sparsecli.plots.style import ACCENT, ALERT, INK, MUTED

MAX_SERIES = 6
_SERIES_UNDER_AN_OVERVIEW = 4
# History beyond this many horizons would squeeze the forecast; the components still show all of it.
_HORIZONS_SHOWN = 10
_MIN_STEPS_SHOWN = 60


def draw(result: Result) -> Figure:
    """One row for each series. A larger panel gets an overview, and rows for the series that need a look."""
    names, statuses = result["series"][:], result["status"][:]
    shown = np.flatnonzero(statuses != "failed")[:MAX_SERIES].tolist()
    overview, reasons = None, {}
    # A result of release 0.1 has no mean to add up.
    if np.count_nonzero(statuses != "failed") > MAX_SERIES and "mean" in result:
        overview = PanelOverview(result)
        shown = list(reasons := overview.needing_a_look(_SERIES_UNDER_AN_OVERVIEW))
    first_row = int(overview is not None)
    # Fixed margins, in inches: laying out this many axes automatically would take longer than the forecast.
    row_height, top, bottom = 4.8 if len(shown) == 1 else 3.2, 0.55, 0.5
    height = row_height * (first_row + len(shown)) + 0.3
    figure = Figure(figsize=(15, height))
    figure.set_layout_engine("none")
    if len(shown) < len(names):
        figure.suptitle(f"{len(shown)} of {len(names):,} series", color=MUTED, y=1 - 0.08 / height)
    margins = {"left": 0.05, "right": 0.985, "top": 1 - top / height, "bottom": bottom / height}
    grid = figure.add_gridspec(
        first_row + len(shown), 3, width_ratios=(5, 3.4, 2.2), wspace=0.3, hspace=0.32, **margins
    )
    if overview is not None:
        overview.draw_total(figure.add_subplot(grid[0, 0]), _steps_shown(result))
        overview.draw_seasons(figure.add_subplot(grid[0, 1:]))
    for row, index in enumerate(shown, first_row):
        axes = figure.add_subplot(grid[row, 0])
        _draw_forecast(axes, result, index)
        stage = result["lifecycle"][index] if "lifecycle" in result else ""
        remark = reasons.get(index) or (stage if statuses[index] == "ok" else statuses[index])
        status = f" ({remark})" if remark else ""
        axes.set_title(f"{names[index]:.80}{status}", fontweight="bold")
        if row == first_row or _has_counts(result, index) != _has_counts(result, shown[row - first_row - 1]):
            # A reason fills the title's line, so the legend goes below it.
            place: Any = "upper right" if reasons else "lower right"
            axes.legend(loc=place, bbox_to_anchor=(1, 0.99), ncols=6, borderpad=0, columnspacing=1)
            axes.margins(y=0.15 if reasons else None)
        _draw_components(figure, grid[row, 1], result, index)
        draw_last = _draw_total if _has_counts(result, index) else _draw_spectrum
        draw_last(figure.add_subplot(grid[row, 2]), result, index)
    return figure


def _steps_shown(result: Result) -> int:
    return int(max(_MIN_STEPS_SHOWN, _HORIZONS_SHOWN * result["time"].shape[1]))


def _draw_forecast(axes: Axes, result: Result, index: int) -> None:
    rows = rows_of(result, "history", index)
    rows = slice(max(rows.start, rows.stop - _steps_shown(result)), rows.stop)
    past, values = times_of(result["history/time"][rows]), result["history/value"][rows]
    if _has_counts(result, index):
        _draw_counts(axes, result, index, past, values)
    else:
        _draw_curves(axes, result, index, past, values)
    if "anomalies/time" in result:
        _draw_anomalies(axes, result, index, past, values)


def _has_counts(result: Result, index: int) -> bool:
    return "likelihood" in result and bool(result["likelihood"][index] == "counts")


def _band_alpha(position: int, count: int) -> float:
    return 0.4 / count + (0.06 if position == 0 else -0.06 / count)


def _draw_counts(axes: Axes, result: Result, index: int, past: NDArray[Any], values: NDArray[Any]) -> None:
    """Bars for the counts and blocks for the intervals; and the mean, as rare sales have the median 0."""
    future, levels = times_of(result["time"][index]), result["level"][:]
    times = np.concatenate((past, future))
    half_step = np.diff(times).min() / 2
    edges = np.append(times - half_step, times[-1] + half_step)
    sides = np.column_stack((past - half_step * 0.7, past + half_step * 0.7))
    heights = np.repeat(np.nan_to_num(values), 2)
    axes.fill_between(
        sides.ravel(),
        heights * np.resize([1, 0], len(heights)),
        step="post",
        color=INK,
        linewidth=0,
        label="history",
    )

    def stairs(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        return edges[len(past) :], np.append(values, values[-1])

    axes.step(*stairs(result["forecast"][index]), where="post", color=ACCENT, label="median", clip_on=False)
    axes.step(
        *stairs(result["mean"][index]), where="post", color=INK, linestyle="--", linewidth=0.9, label="mean"
    )
    for position, level in enumerate(levels):
        (at, lower), (_, upper) = (stairs(result[side][index][:, position]) for side in ("lower", "upper"))
        alpha = _band_alpha(position, len(levels))
        axes.fill_between(
            at, lower, upper, step="post", color=ACCENT, alpha=alpha, linewidth=0, label=f"{level:g}%"
        )
    axes.set_ylim(0, max(1, axes.get_ylim()[1]))
    axes.yaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True))


def _draw_curves(axes: Axes, result: Result, index: int, past: NDArray[Any], values: NDArray[Any]) -> None:
    future, levels = times_of(result["time"][index]), result["level"][:]
    axes.plot(past, values, color=INK, linewidth=0.9, label="history")
    present = np.pad(~np.isnan(values), 1)
    alone = present[1:-1] & ~present[:-2] & ~present[2:]
    axes.plot(past[alone], values[alone], ".", color=INK, markersize=2)

    axes.plot(
        future,
        result["forecast"][index],
        color=ACCENT,
        marker="." if len(future) < 25 else "",
        label="forecast",
    )
    lower, upper = result["lower"][index], result["upper"][index]
    for position, level in enumerate(levels):
        band = axes.fill_between if len(future) > 1 else axes.vlines
        width = 0 if len(future) > 1 else 6
        band(
            future,
            lower[:, position],
            upper[:, position],
            color=ACCENT,
            alpha=_band_alpha(position, len(levels)),
            linewidth=width,
            label=f"{level:g}%",
        )


def _draw_anomalies(axes: Axes, result: Result, index: int, past: NDArray[Any], values: NDArray[Any]) -> None:
    found = rows_of(result, "anomalies", index)
    times, kinds = times_of(result["anomalies/time"][found]), result["anomalies/kind"][found]
    for kind, marker, label in ("spike", "o", "outlier"), ("stockout", "x", "stock-out"):
        if (marked := np.isin(past, times[kinds == kind])).any():
            axes.plot(
                past[marked],
                values[marked],
                marker,
                color=ALERT,
                fillstyle="none",
                label=label,
                clip_on=False,
            )
    for number, time in enumerate(times[(kinds == "shift") & (times >= past[0])]):
        axes.axvline(time, color=ALERT, linewidth=0.7, linestyle=":", label="" if number else "shift")


def _draw_total(axes: Axes, result: Result, index: int) -> None:
    """Counts have no spectrum. Their planner wants the demand over a lead time."""
    axes.set_title("total up to each step")
    mean, levels = result["total/mean"][index], result["level"][:]
    steps = np.arange(len(mean) + 1)
    axes.plot(steps, np.append(0, mean), color=INK, linestyle="--", linewidth=0.9)
    for position in range(len(levels)):
        lower, upper = (
            np.append(0, result[f"total/{side}"][index][:, position]) for side in ("lower", "upper")
        )
        axes.fill_between(
            steps,
            lower,
            upper,
            step="pre",
            color=ACCENT,
            alpha=_band_alpha(position, len(levels)),
            linewidth=0,
        )
    axes.set_ylim(0, max(1, axes.get_ylim()[1]))
    axes.set_xlabel("steps ahead")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(ticker.MaxNLocator(5, integer=True))


def _draw_components(figure: Figure, cell: Any, result: Result, index: int) -> None:
    rows = rows_of(result, "components", index)
    times, horizon = times_of(result["components/time"][rows]), result["forecast"].shape[1]
    # Each part with the steps of history to show: a few turns of a season, and all of anything else.
    parts = [("trend", result["components/trend"][rows], len(times))]
    for period, season in zip(result["period"][index], result["components/season"][rows].T, strict=True):
        parts.append((f"season {round(period, 2):g}", season, 0 if np.isnan(period) else int(8 * period)))
    parts += [
        (name, result[f"components/{name}"][rows], len(times))
        for name in ("spectral", "transient", "regressors", "holidays", "events", "outliers")
        if f"components/{name}" in result
    ]
    parts = [part for part in parts if part[1].any()] or parts[:1]
    spans = [min(len(times), steps + horizon) for _, _, steps in parts]
    cells = cell.subgridspec(len(parts), 1, hspace=0.4)
    for position, ((name, values, _), span) in enumerate(zip(parts, spans, strict=True)):
        axes = figure.add_subplot(cells[position])
        axes.plot(times[-span:-horizon], values[-span:-horizon], color=INK, linewidth=0.7)
        axes.plot(times[-horizon - 1 :], values[-horizon - 1 :], color=ACCENT, linewidth=0.9)
        axes.set_ylabel(name.replace(" ", "\n"), rotation=0, ha="right", va="center", fontsize=8)
        axes.yaxis.set_major_locator(ticker.MaxNLocator(2))
        axes.tick_params(
            labelsize=7, length=2, pad=1, labelbottom=spans[position + 1 : position + 2] != [span]
        )
        axes.xaxis.get_offset_text().set_visible(False)
        if position == 0:
            axes.set_title("components")


def _draw_spectrum(axes: Axes, result: Result, index: int) -> None:
    axes.set_title("learned spectrum")
    amplitude = result["spectrum"][index]
    if not (amplitude > 0).any():
        axes.set_axis_off()
        return
    axes.loglog(1 / result["frequency"][:], amplitude, color=ACCENT, linewidth=1)
    for period in result["period"][index]:
        if not np.isnan(period):
            axes.axvline(period, color=MUTED, linewidth=0.7, linestyle=":")
    axes.set_xlabel("period, in steps")
    axes.set_ylabel("amplitude density")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(ticker.NullFormatter())
