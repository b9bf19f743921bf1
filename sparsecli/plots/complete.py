"""The strongest components of each mode, their shares, and the course of the fit."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from sparsecli.core.result import Result
from sparsecli.plots.pictures import show_picture, show_std
from sparsecli.plots.style import ACCENT, MUTED, SERIES

MAX_MODES = 6
# Up to this many names, a mode is drawn as a grid of cells. Longer or numbered modes are drawn as curves.
MAX_NAMES = 40
MAX_POINTS = 5000


def draw(result: Result) -> Figure:
    """The factors, or for a picture the picture itself, above the shares, the rank and the ELBO."""
    modes = min(len(result["mode_name"]), MAX_MODES)
    rows = 1 if result.metrics["picture"] else -(-modes // 3)
    figure = Figure(figsize=(12, 4.2 * rows + 2.4))
    top, bottom = figure.subfigures(2, squeeze=False, height_ratios=[4.2 * rows, 2.4])[:, 0]
    if result.metrics["picture"]:
        _draw_picture(top, result)
    else:
        for mode in range(modes):
            _draw_factor(top.add_subplot(rows, -(-modes // rows), mode + 1), result, mode)
    share_panel, rank_panel, elbo_panel = bottom.subplots(1, 3)
    shares = result["shares/0"][:]
    colours = [SERIES[n] if n < len(SERIES) else MUTED for n in range(len(shares))]
    share_panel.bar(np.arange(len(shares)) + 1, 100 * shares, color=colours)
    which = "" if result.metrics["model"] == "cp" else f", along {result['mode_name'][:][0]}"
    share_panel.set(title=f"Share of the signal{which}", xlabel="component", ylabel="%")
    rank_panel.plot(result["history/rank"][:], color=ACCENT, drawstyle="steps-post")
    rank_panel.set(title="Rank", xlabel="iteration", ylim=(0, None))
    elbo_panel.plot(result["history/elbo"][:], color=ACCENT)
    elbo_panel.set(title="ELBO", xlabel="iteration")
    for axis in (share_panel.xaxis, rank_panel.xaxis, rank_panel.yaxis, elbo_panel.xaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True))
    return figure


def _draw_picture(figure: SubFigure, result: Result) -> None:
    given, completed, std_panel = figure.subplots(1, 3)
    pixels, pixel_type = result["completed"][()], str(result.metrics["pixel_type"])
    show_picture(given, np.where(result["observed"][()], pixels, np.nan), pixel_type, "Observed", like=pixels)
    show_picture(completed, pixels, pixel_type, "Completed")
    show_std(std_panel, result["std"][()], "Standard deviation")


def _draw_factor(panel: Axes, result: Result, mode: int) -> None:
    factor, labels = result[f"factors/{mode}"], result[result.axes[f"factors/{mode}"][-2]][:]
    if factor.shape[-1] == 0 or factor.shape[0] == 0:
        panel.set(title=f"{result['mode_name'][:][mode]}: no component", xticks=[], yticks=[])
        return
    if len(factor.shape) == 2:
        columns = factor[:, : len(SERIES)]
    else:  # A train's core, along the strongest index of its other bond.
        columns = factor[0, :, : len(SERIES)] if factor.shape[2] > 1 else factor[: len(SERIES), :, 0].T
    columns = np.abs(columns) if columns.dtype.kind == "c" else columns
    panel.set_title(result["mode_name"][:][mode])
    named = labels.dtype.kind == "U"
    if named and len(labels) <= MAX_NAMES:
        reach = np.abs(columns).max() or 1
        panel.imshow(columns, cmap="RdBu", vmin=-reach, vmax=reach, aspect="auto", interpolation="nearest")
        panel.set_yticks(range(len(labels)), [f"{label:.20}" for label in labels], fontsize=7)
        panel.set_xticks(range(columns.shape[1]), map(str, range(1, columns.shape[1] + 1)))
        panel.set_xlabel("component (blue is positive)")
        return
    shown = slice(None, None, -(-len(labels) // MAX_POINTS))
    positions = np.arange(len(labels)) if named else labels
    for number, (column, colour) in enumerate(zip(columns.T, SERIES, strict=False)):
        panel.plot(
            positions[shown], column[shown], color=colour, linewidth=1.1, zorder=9 - number, label=number + 1
        )
    if named:
        ticks = np.linspace(0, len(labels) - 1, 4).astype(int)
        panel.set_xticks(ticks, [f"{label:.16}" for label in labels[ticks]], fontsize=7)
    panel.legend(
        ncols=len(SERIES), fontsize=7, loc="upper center", bbox_to_anchor=(0.5, -0.07), columnspacing=1
    )
