"""A design beside the usual masks: their lines, their errors on one slice, and what each line gained."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparsecli.core.result import Result
from sparsecli.plots.pictures import TOP_PERCENTILE, show_std
from sparsecli.plots.style import ACCENT, MUTED

PANEL_INCHES = 3.4


def draw(result: Result) -> Figure:
    """The errors share one colour scale."""
    names, reference = list(result["pattern"][:]), result["example_reference"][:]
    white = float(np.percentile(reference, TOP_PERCENTILE)) or 1.0
    errors = 100 * np.abs(result["example"][:] - reference) / white
    height = PANEL_INCHES * float(np.clip(0.8 * reference.shape[0] / reference.shape[1], 0.5, 1.5)) + 0.6
    figure = Figure(figsize=(PANEL_INCHES * (len(names) + 1), height + 2.6))
    images, details = figure.subfigures(2, squeeze=False, height_ratios=[height, 2.6])[:, 0]
    where = "slices kept out of training" if result.metrics["test_slices"] else "the training data"
    images.suptitle(f"Error in % of white at R = {result.metrics['acceleration']:.1f}, on {where}")
    first, *panels = images.subplots(1, len(names) + 1)
    first.imshow(reference, cmap="gray", vmin=0, vmax=white)
    first.set_title("Full scan")
    first.set_axis_off()
    top = float(np.percentile(errors, TOP_PERCENTILE))
    for panel, name, error, psnr in zip(panels, names, errors, result["psnr"][:], strict=True):
        show_std(panel, error, f"{name}: {psnr:.2f} dB", top=top)
    lines_panel, gain_panel = details.subplots(1, 2, width_ratios=[3, 2])
    _draw_lines(lines_panel, names, result["pattern_mask"][:])
    gain = result["gain"][:]
    gain_panel.plot(np.arange(1, len(gain) + 1), gain, color=ACCENT, marker=".")
    gain_panel.set(
        title="Expected gain of each line, in bits", xlabel="lines so far", xlim=(0, None), ylim=(0, None)
    )
    return figure


def _draw_lines(panel: Axes, names: list[str], masks: np.ndarray) -> None:
    for row, mask in enumerate(masks):
        panel.vlines(np.flatnonzero(mask), row - 0.35, row + 0.35, color=MUTED if row else ACCENT)
    panel.set_yticks(range(len(names)), names)
    panel.set(title="Measured lines", xlabel="line", xlim=(-1, masks.shape[1]))
    panel.invert_yaxis()
