"""The plot of a forecast: history, forecast and intervals, with the components and the learned spectrum."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from sparsecli.core.result import Result
from sparsecli.plots.style import ACCENT, ALERT, INK, MUTED

MAX_SERIES = 6
# History beyond this many horizons would squeeze the forecast; the components still show all of it.
_HORIZONS_SHOWN = 10
_MIN_STEPS_SHOWN = 60


def draw(result: Result) -> Figure:
    """One row for each of the first series."""
    names, statuses = result["series"][:], result["status"][:]
    shown = np.flatnonzero(statuses != "failed")[:MAX_SERIES].tolist()
    # Fixed margins, in inches: laying out this many axes automatically would take longer than the forecast.
    row_height, top, bottom = 4.8 if len(shown) == 1 else 3.2, 0.55, 0.5
    height = row_height * len(shown) + 0.3
    figure = Figure(figsize=(15, height))
    figure.set_layout_engine("none")
    if len(shown) < len(names):
        figure.suptitle(f"{len(shown)} of {len(names):,} series", color=MUTED, y=1 - 0.08 / height)
    margins = {"left": 0.05, "right": 0.985, "top": 1 - top / height, "bottom": bottom / height}
    grid = figure.add_gridspec(len(shown), 3, width_ratios=(5, 3.4, 2.2), wspace=0.3, hspace=0.32, **margins)
    for row, index in enumerate(shown):
        axes = figure.add_subplot(grid[row, 0])
        _draw_forecast(axes, result, index)
        status = "" if statuses[index] == "ok" else f" ({statuses[index]})"
        axes.set_title(f"{names[index]:.80}{status}", fontweight="bold")
        if row == 0:
            axes.legend(loc="lower right", bbox_to_anchor=(1, 0.99), ncols=6, borderpad=0, columnspacing=1)
        _draw_components(figure, grid[row, 1], result, index)
        _draw_spectrum(figure.add_subplot(grid[row, 2]), result, index)
    return figure


def _rows(result: Result, group: str, index: int) -> slice:
    start, stop = np.searchsorted(result[f"{group}/series_index"][:], [index, index + 1])
    return slice(start, stop)


def _times(labels: NDArray[Any]) -> NDArray[Any]:
    """Numbers as they are; dates as the local clock showed them."""
    if labels.dtype.kind != "U":
        return labels
    has_offset = len(labels) and len(labels[0]) > 19 and labels[0][-3] == ":"
    return np.array([label[:-6] if has_offset else label for label in labels.tolist()], dtype="M8[us]")


def _draw_forecast(axes: Axes, result: Result, index: int) -> None:
    future, levels = _times(result["time"][index]), result["level"][:]
    rows = _rows(result, "history", index)
    rows = slice(max(rows.start, rows.stop - max(_MIN_STEPS_SHOWN, _HORIZONS_SHOWN * len(future))), rows.stop)
    past, values = _times(result["history/time"][rows]), result["history/value"][rows]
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
        alpha = 0.4 / len(levels) + 0.06 * (position == 0) - 0.06 * (position > 0) / len(levels)
        band(
            future,
            lower[:, position],
            upper[:, position],
            color=ACCENT,
            alpha=alpha,
            linewidth=width,
            label=f"{level:g}%",
        )

    if "anomalies/time" in result:
        found = _rows(result, "anomalies", index)
        times, kinds = _times(result["anomalies/time"][found]), result["anomalies/kind"][found]
        if (spikes := np.isin(past, times[kinds == "spike"])).any():
            axes.plot(past[spikes], values[spikes], "o", color=ALERT, fillstyle="none", label="outlier")
        for number, time in enumerate(times[(kinds == "shift") & (times >= past[0])]):
            axes.axvline(time, color=ALERT, linewidth=0.7, linestyle=":", label="" if number else "shift")


def _draw_components(figure: Figure, cell: Any, result: Result, index: int) -> None:
    rows = _rows(result, "components", index)
    times, horizon = _times(result["components/time"][rows]), result["forecast"].shape[1]
    # Each part with the steps of history to show: a few turns of a season, and all of anything else.
    parts = [("trend", result["components/trend"][rows], len(times))]
    for period, season in zip(result["period"][index], result["components/season"][rows].T, strict=True):
        parts.append((f"season {round(period, 2):g}", season, 0 if np.isnan(period) else int(8 * period)))
    parts += [
        (name, result[f"components/{name}"][rows], len(times))
        for name in ("spectral", "transient", "regressors", "holidays", "outliers")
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
