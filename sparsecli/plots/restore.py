"""A picture before and after, with whatever else the restoration learned."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparsecli.core.result import Result
from sparsecli.plots.pictures import TOP_PERCENTILE, draw_bound, show_picture, show_std

# A larger picture is shown by its middle, as shrinking it would hide the noise and the detail.
MAX_SIDE = 800


def draw(result: Result) -> Figure:
    """Up to three panels in a row. A stack is shown by its middle page."""
    result, place = _middle_page(result)
    height, width = result["image"].shape[:2]
    factor, pixel_type = height // len(result["input"]), str(result.metrics["pixel_type"])
    spans = [(max(n - MAX_SIDE, 0) // (2 * factor), (n + MAX_SIDE) // (2 * factor)) for n in (height, width)]
    window = tuple(slice(factor * start, factor * stop) for start, stop in spans)
    given, image = result["input"][tuple(slice(*span) for span in spans)], result["image"][window]

    def title(text: str, metric: str) -> str:
        middle = " (the middle)" if max(height, width) > MAX_SIDE else ""
        return (
            text + place + middle + (f", {result.metrics[metric]:.2f} dB" if metric in result.metrics else "")
        )

    panels: list[Callable[[Axes], None]] = [
        lambda panel: show_picture(panel, given, pixel_type, title("Input", "input_psnr"), like=image),
        lambda panel: show_picture(panel, image, pixel_type, title("Restored", "psnr")),
    ]
    top = 2 * float(np.percentile(result["std"][window], TOP_PERCENTILE)) if "std" in result else None
    if "std" in result:
        panels.append(lambda panel: show_std(panel, result["std"][window], "Standard deviation", top=top))
    if "reference" in result:
        panels.append(
            lambda panel: show_std(panel, np.abs(image - result["reference"][window]), "Error", top=top)
        )
    if "blur" in result:
        panels.append(lambda panel: _draw_blur(panel, result))
    if "atoms" in result:
        panels.append(lambda panel: _draw_atoms(panel, result))
    if "bound" in result:
        panels.append(lambda panel: draw_bound(panel, result["bound"][len(result["bound"]) // 2]))
    rows = math.ceil(len(panels) / 3)
    columns = math.ceil(len(panels) / rows)
    aspect = float(np.clip(image.shape[0] / image.shape[1], 0.4, 1.6))
    figure = Figure(figsize=(4.6 * columns, (4.3 * aspect + 0.4) * rows))
    for number, draw_panel in enumerate(panels, 1):
        draw_panel(figure.add_subplot(rows, columns, number))
    return figure


def _middle_page(result: Result) -> tuple[Result, str]:
    """The page as a result of its own, and its place for a title. The first channel stands for the others."""
    axes = result.axes["image"][: result.axes["image"].index("row")]
    if not axes:
        return result, ""
    lengths = result["image"].shape
    index = tuple(
        0 if axis == "channel" else length // 2 for axis, length in zip(axes, lengths, strict=False)
    )
    pages = {name: result[name][index] for name in ("image", "input", "std", "reference") if name in result}
    place = "".join(f", {axis} {at + 1}" for axis, at in zip(axes, index, strict=True))
    return dataclasses.replace(result, datasets=pages), place


def _draw_blur(panel: Axes, result: Result) -> None:
    is_blind, blur = "sharp" in result.metrics, result["blur"][()]
    is_absent = is_blind and blur.size == 1
    panel.imshow(np.pad(blur, 7 if is_absent else 1), cmap="gray", interpolation="nearest")
    panel.set_title("No blur found" if is_absent else "Blur found" if is_blind else "Blur, as given")
    panel.set_axis_off()


def _draw_atoms(panel: Axes, result: Result) -> None:
    atoms = result["atoms"][()]
    levels = 0.5 + atoms / (2 * np.abs(atoms).max(axis=(1, 2, 3), keepdims=True) + 1e-12)
    across = math.isqrt(len(atoms))
    framed = np.pad(levels[: across**2], [(0, 0), (1, 0), (1, 0), (0, 0)], constant_values=1)
    sheet = framed.reshape(across, across, *framed.shape[1:]).swapaxes(1, 2)
    show_picture(
        panel, sheet.reshape(across * framed.shape[1], -1, atoms.shape[3]), "float32", "Learned atoms"
    )
