"""A drawing of the graph, in which neighbours lie close."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from sparsecli.core.errors import counted
from sparsecli.core.result import Result
from sparsecli.plots.style import ACCENT, ALERT, INK

MAX_EDGES, MAX_LABELS, LAYOUT_STEPS = 400, 120, 300


def draw(result: Result) -> Figure:
    """Variables without an edge are counted, and not drawn."""
    names, strengths = result["feature"][:], result["partial_correlation"][:MAX_EDGES]
    nodes, ends = np.unique(result["edges"][:MAX_EDGES], return_inverse=True)
    ends, total = ends.reshape(-1, 2), len(result["edges"])
    figure = Figure(figsize=(9, 7.5))
    panel = figure.add_subplot()
    panel.set_axis_off()
    count = f"The {MAX_EDGES} strongest of {total:,} edges" if total > MAX_EDGES else counted(total, "edge")
    unseen = (
        f"; {counted(len(names) - len(nodes), 'variable')} without one" if len(names) > len(nodes) else ""
    )
    panel.set_title(f"{count}{unseen}. Blue is a positive partial correlation, red a negative one.")
    if not total:
        return figure
    places = _layout(len(nodes), ends)
    colours = np.where(strengths > 0, ACCENT, ALERT).tolist()
    panel.add_collection(
        LineCollection(list(places[ends]), colors=colours, linewidths=0.4 + 5 * np.abs(strengths))
    )
    panel.scatter(places[:, 0], places[:, 1], s=14, color=INK, zorder=3)
    box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": INK, "linewidth": 0.4}
    for name, (across, up) in zip(names[nodes] if len(nodes) <= MAX_LABELS else (), places, strict=False):
        panel.text(
            across, up, f"{name:.20}", ha="center", va="center", size=9 if len(nodes) < 40 else 6, bbox=box
        )
    panel.margins(0.07)
    return figure


def _layout(count: int, ends: NDArray[Any]) -> NDArray[Any]:
    """Stress majorisation: distances in the plane follow those along the edges."""
    steps = csgraph.shortest_path(
        csr_array((np.ones(len(ends)), ends.T.astype("i4")), (count, count)), directed=False
    )
    apart = np.isinf(steps)
    steps[apart] = np.sqrt(count)
    weights = np.where(apart, 0.3, 1) * (1 - np.eye(count)) / np.maximum(steps, 1) ** 2
    centring = np.eye(count) - 1 / count
    places = np.linalg.eigh(centring @ steps**2 @ centring)[1][:, :2] * count**0.5
    places += np.random.default_rng(0).normal(0, 0.1, places.shape)
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    for _ in range(LAYOUT_STEPS):
        attractions = weights * steps / (np.hypot(*(line[:, None] - line for line in places.T)) + 1e-9)
        places = inverse @ (attractions.sum(axis=1)[:, None] * places - attractions @ places)
    return np.asarray(places)
