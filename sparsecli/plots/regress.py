"""The kept features with their intervals, and held-out predictions against the truth."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparsecli.core.result import Result
from sparsecli.core.scores import NORMAL_95
from sparsecli.plots.style import ACCENT, MUTED

MAX_FEATURES, MAX_POINTS, BINS = 25, 5000, 10
# With more features than this, their order may mean something, as in a spectrum or an echo.
MIN_FOR_A_PROFILE = 60


def draw(result: Result) -> Figure:
    """Complex values are shown by their size, or their real part."""
    many = len(result["feature"]) >= MIN_FOR_A_PROFILE
    figure = Figure(figsize=(11, 6.8 if many else 4.8))
    layout: Any = [["effects", "held out"], *[["all", "all"]] * many]
    panels = figure.subplot_mosaic(layout, height_ratios=[4.8, 2][: len(layout)])
    coefficients = result["coefficient"][()]
    coefficients = np.abs(coefficients) if coefficients.dtype.kind == "c" else coefficients
    _draw_effects(panels["effects"], result, coefficients)
    (_draw_calibration if result.metrics["task"] == "classify" else _draw_held_out)(
        panels["held out"], result
    )
    if many:
        kept = np.flatnonzero(coefficients)
        panels["all"].vlines(kept, 0, coefficients[kept], color=ACCENT, linewidth=1.2)
        panels["all"].hlines(0, 0, len(coefficients) - 1, color=MUTED, linewidth=0.6)
        panels["all"].set(title="All coefficients, in the input's order", xlabel="feature")
    return figure


def _draw_effects(panel: Axes, result: Result, coefficients: np.typing.NDArray[np.float64]) -> None:
    stds, kept = result["feature_std"][()], np.count_nonzero(coefficients)
    effects, reach = coefficients * stds, NORMAL_95 * result["coefficient_std"][()] * stds
    shown = np.argsort(-np.abs(effects), kind="stable")[: min(kept, MAX_FEATURES)]
    panel.axvline(0, color=MUTED, linewidth=0.8)
    panel.errorbar(effects[shown], range(len(shown)), xerr=reach[shown], fmt="o", color=ACCENT, markersize=4)
    panel.set_yticks(range(len(shown)), [f"{name:.28}" for name in result["feature"][:][shown]])
    unit = "log odds" if result.metrics["task"] == "classify" else result.metrics["target"]
    count = f"The {len(shown)} strongest of {kept:,} kept features" if kept > len(shown) else "Kept features"
    panel.set(title=f"{count}, with 95% intervals" if kept else "No feature was kept")
    panel.set(xlabel=f"change in {unit} for one standard deviation", ylim=(max(len(shown), 1) - 0.4, -0.6))


def _draw_held_out(panel: Axes, result: Result) -> None:
    step = -(-len(result["held_out/target"]) // MAX_POINTS)
    truth, predicted = (result[f"held_out/{name}"][::step].real for name in ("target", "prediction"))
    panel.axline((truth.mean(), truth.mean()), slope=1, color=MUTED, linewidth=0.8)
    panel.scatter(truth, predicted, s=12, color=ACCENT, alpha=0.6, linewidths=0)
    title = f"Held-out predictions, RMSE {result.metrics['holdout_rmse']:.4g}"
    panel.set(title=title, xlabel=f"true {result.metrics['target']}", ylabel="predicted")


def _draw_calibration(panel: Axes, result: Result) -> None:
    truth, predicted = result["held_out/target"][()], result["held_out/prediction"][()]
    bins = np.array_split(np.argsort(predicted), np.clip(len(truth) // 10, 2, BINS))
    step = -(-len(truth) // MAX_POINTS)
    panel.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8)
    panel.plot(predicted[::step], truth[::step], "|", color=MUTED, alpha=0.5)
    panel.plot(
        *np.transpose([[predicted[rows].mean(), truth[rows].mean()] for rows in bins]), "o-", color=ACCENT
    )
    title = f"Held-out probabilities, accuracy {result.metrics['holdout_accuracy']:.1%}"
    panel.set(title=title, xlabel="predicted probability", ylabel="true share")
