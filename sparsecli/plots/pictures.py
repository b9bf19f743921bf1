"""Panels that show a picture, a map over it, or the course of its inference."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from sparsecli.core.pixels import black_and_white
from sparsecli.plots.style import ACCENT

# A map's colour scale ends at this percentile, so that a few pixels do not darken the rest.
TOP_PERCENTILE = 99.5


def show_picture(
    panel: Axes, pixels: NDArray[Any], pixel_type: str, title: str, *, like: NDArray[Any] | None = None
) -> None:
    """Three channels are colours, and any other number is averaged. NaN is black. `like` lends its range."""
    ranged = pixels if like is None else like
    # A 16-bit camera seldom fills its range, and would look black.
    black, white = black_and_white(ranged, "uint8" if pixel_type == "uint8" else "float32")
    levels = np.atleast_3d(np.clip((pixels - black) / (white - black), 0, 1))
    shown = np.nan_to_num(levels if levels.shape[2] == 3 else levels.mean(axis=2))
    panel.imshow(shown, cmap="gray", vmin=0, vmax=1)
    channels = levels.shape[2]
    panel.set_title(title if channels in (1, 3) else f"{title}\nthe mean of {channels} channels")
    panel.set_axis_off()


def show_std(panel: Axes, std: NDArray[Any], title: str, *, top: float | None = None) -> None:
    """A standard deviation or an error, with its colour scale."""
    plane = np.atleast_3d(std).mean(axis=2)
    image = panel.imshow(
        plane, cmap="magma", vmin=0, vmax=top or float(np.percentile(plane, TOP_PERCENTILE)) or 1
    )
    panel.figure.colorbar(image, ax=panel, shrink=0.8)
    panel.set_title(title)
    panel.set_axis_off()


def draw_bound(panel: Axes, bounds: NDArray[Any]) -> None:
    """The variational bound, which is known up to a constant."""
    panel.plot(np.arange(1, len(bounds) + 1), bounds - bounds[0], "o-", color=ACCENT)
    panel.set(title="Bound on −log evidence", xlabel="outer iteration", ylabel="nats per unknown")
    panel.locator_params(axis="x", integer=True)
