"""The fills among the values of their columns, and the check on hidden cells."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparsecli.core.result import Result
from sparsecli.core.scores import NORMAL_95
from sparsecli.plots.style import ACCENT, ALERT, MUTED, SERIES

MAX_PANELS, MAX_CHECKED, MAX_CATEGORIES = 6, 24, 8
# A longer table shows the stretch of this many rows that has the most even mix of values and fills.
MAX_ROWS = 400


def draw(result: Result) -> Figure:
    """The columns with the most gaps, above each column's error on hidden cells."""
    filled = result["filled"][()]
    counts = filled.sum(axis=0)
    shown = [n for n in np.argsort(-counts, kind="stable")[:MAX_PANELS] if counts[n]]
    rows = max(1, -(-len(shown) // 3))
    figure = Figure(figsize=(12, 2.8 * rows + 3))
    top, bottom = figure.subfigures(2, squeeze=False, height_ratios=[2.8 * rows, 3])[:, 0]
    for number, column in enumerate(shown):
        panel = top.add_subplot(rows, -(-len(shown) // rows), number + 1)
        is_numeric = result["kind"][:][column] in ("number", "count")
        (_draw_numbers if is_numeric else _draw_categories)(panel, result, column, filled[:, column])
        panel.set_title(f"{result['column'][:][column]:.30}: {counts[column]:,} filled, in red")
    _draw_check(bottom.subplots(), result)
    return figure


def _draw_numbers(panel: Axes, result: Result, column: int, filled: np.ndarray) -> None:
    starts = range(0, len(filled), MAX_ROWS)
    start = max(starts, key=lambda first: filled[first : first + MAX_ROWS].var())
    part = slice(start, start + MAX_ROWS)
    values, std, gaps = result["completed"][part, column], result["std"][part, column], filled[part]
    rows = start + 1 + np.arange(len(values))
    panel.plot(rows[~gaps], values[~gaps], ".", color=MUTED, markersize=3)
    panel.vlines(rows, values - NORMAL_95 * std, values + NORMAL_95 * std, ALERT, linewidth=0.6, alpha=0.35)
    panel.plot(rows[gaps], values[gaps], ".", color=ALERT, markersize=4)
    panel.set_xlabel("row")


def _draw_categories(panel: Axes, result: Result, column: int, filled: np.ndarray) -> None:
    labels, codes = np.unique(result["table"][:, column], return_inverse=True)
    shown = np.argsort(-np.bincount(codes), kind="stable")[:MAX_CATEGORIES]
    for offset, rows, colour in ((-0.2, ~filled, MUTED), (0.2, filled, ALERT)):
        shares = np.bincount(codes[rows], minlength=len(labels)) / rows.sum()
        panel.barh(np.arange(len(shown)) + offset, 100 * shares[shown], 0.4, color=colour)
    panel.set_yticks(range(len(shown)), [f"{label:.18}" for label in labels[shown]], fontsize=7)
    panel.invert_yaxis()
    panel.set_xlabel("% of the values, and of the fills")


def _draw_check(panel: Axes, result: Result) -> None:
    baseline = result["holdout/mean_fill_error"][:]
    if not len(checked := np.flatnonzero(baseline > 0)[:MAX_CHECKED]):
        panel.set(title="No cells were hidden to check the fill", xticks=[], yticks=[])
        return
    bars = (("error", "this fill", ACCENT), ("interpolation_error", "interpolation", SERIES[1]))
    for offset, (name, label, colour) in zip((-0.2, 0.2), bars, strict=True):
        ratios = result[f"holdout/{name}"][:][checked] / baseline[checked]
        panel.bar(np.arange(len(checked)) + offset, ratios, 0.4, color=colour, label=label)
    panel.axhline(1, color=MUTED, linewidth=1, label="the mean, or the commonest")
    names = [f"{name:.16}" for name in result["column"][:][checked]]
    panel.set_xticks(range(len(checked)), names, fontsize=7, rotation=30, ha="right")
    panel.set_title("Error on hidden cells, over that of the column's mean")
    panel.legend(ncols=3, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
