"""A reconstruction beside the zero-filled image and, where the result has them, its error and its std."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparsecli.core.result import Result
from sparsecli.plots.pictures import draw_bound
from sparsecli.plots.style import ACCENT, MUTED

MAX_SLICES = 3
PANEL_INCHES = 3.6
WHITE_PERCENTILE = 99.8
# The error's colour scale ends at this share of the images' white.
ERROR_RANGE = 0.2
# With a standard deviation, both scales end at this multiple of its highest values.
STD_RANGE = 1.2


def draw(result: Result) -> Figure:
    """One row for each of a few evenly spaced slices, over the mask and the residuals of the middle one."""
    *series, height, width = result["reconstruction"].shape
    count = int(np.prod(series))
    rows = min(count, MAX_SLICES)
    shown = [np.unravel_index(int((row + 0.5) * count / rows), series) for row in range(rows)]
    columns = 2 + 2 * ("reference" in result) + ("std" in result)
    row_inches = PANEL_INCHES * float(np.clip(height / width, 0.5, 1.8)) + 0.3
    figure = Figure(figsize=(PANEL_INCHES * columns, row_inches * rows + 2))
    images, details = figure.subfigures(2, squeeze=False, height_ratios=[row_inches * rows, 2])[:, 0]
    for panels, index in zip(images.subplots(rows, columns, squeeze=False), shown, strict=True):
        place = zip(result.axes["reconstruction"], series, index, strict=False)
        label = "".join(f", {axis} {at}" for axis, length, at in place if length > 1)
        _draw_slice(list(panels), result, index, label)
    mask_panel, residual_panel, *others = details.subplots(1, 2 + (len(series) > 1) + ("bound" in result))
    _draw_mask(mask_panel, result)
    _draw_residuals(residual_panel, result)
    if "bound" in result:
        draw_bound(others.pop(0), result["bound"][_middle(result["bound"].shape[:-1])])
    for panel in others:
        _draw_profile(panel, result)
    return figure


def _draw_slice(panels: list[Axes], result: Result, index: tuple[np.intp, ...], label: str) -> None:
    image = result["reconstruction"][index]
    white = float(np.percentile(image, WHITE_PERCENTILE)) or 1.0
    title = "Reconstruction"
    if "psnr" in result and np.isfinite(result["psnr"][index]):
        title += f": {result['psnr'][index]:.1f} dB, HFEN {result['hfen'][index]:.3f}"
    greys = {f"Zero-filled{label}": result["zero_filled"][index], title: image}
    error_maps, top = {}, ERROR_RANGE * white
    if "reference" in result:
        greys["Reference"] = result["reference"][index]
        error_maps["Error"] = np.abs(image - greys["Reference"])
    if "std" in result:
        error_maps["Standard deviation"] = std = result["std"][index]
        top = STD_RANGE * float(np.percentile(std, WHITE_PERCENTILE)) or top
    for panel, (name, values) in zip(panels[len(greys) :], error_maps.items(), strict=True):
        colours = panel.imshow(100 * values / white, cmap="magma", vmin=0, vmax=100 * top / white)
        panel.set_title(f"{name}, in % of white")
        panel.figure.colorbar(colours, cax=panel.inset_axes((1.02, 0, 0.04, 1)))
    for panel, (name, values) in zip(panels, greys.items(), strict=False):
        panel.imshow(values / white, cmap="gray", vmin=0, vmax=1)
        panel.set_title(name)
    for panel in panels:
        panel.set_axis_off()


def _middle(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(length // 2 for length in shape)


def _draw_mask(panel: Axes, result: Result) -> None:
    mask, (*_, rows, columns) = result["mask"][_middle(result["mask"].shape[:-2])], result.axes["mask"]
    panel.imshow(mask, cmap="Blues", vmin=0, vmax=1.2, aspect="auto", interpolation="nearest")
    panel.set(title=f"Measured samples: {mask.mean():.0%}", xlabel=columns, ylabel=rows)


def _draw_profile(panel: Axes, result: Result) -> None:
    """The line of the middle slice that changes most, frame after frame."""
    images, axes = result["reconstruction"], result.axes["reconstruction"]
    frames = np.reshape(images[..., images.shape[-3] // 2, :, :], (-1, *images.shape[-2:]))
    row = int(frames.var(axis=0).sum(axis=1).argmax())
    panel.imshow(frames[:, row], cmap="gray", vmin=0, aspect="auto", interpolation="nearest")
    panel.set(title=f"Profile at readout {row}", xlabel="phase", ylabel=", ".join(axes[:-3]))
    panel.locator_params(axis="y", integer=True)
    panel.grid(False)


def _draw_residuals(panel: Axes, result: Result) -> None:
    index = _middle(result["iterations"].shape)
    if result["iterations"][index] == 0:
        panel.set_axis_off()
        return
    for name, colour in ("primal", ACCENT), ("dual", MUTED):
        residuals = result[f"{name}_residual"][index]
        panel.plot(np.arange(1, len(residuals) + 1), np.maximum(residuals, 1e-8), color=colour, label=name)
    panel.set(title="Residuals", xlabel="iteration", yscale="log")
    panel.yaxis.set_major_formatter("{x:g}")
    panel.minorticks_off()
    panel.legend()
