"""The datasets of a forecast result, and the forecast as CSV."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.arrays import Floats
from sparsecli.core.result import Result
from sparsecli.formats.series.panel import Panel, Track
from sparsecli.formats.tables.export import write_csv
from sparsecli.gp.backtest import RELATIVE_SCORES, BacktestScores, relative_scores
from sparsecli.gp.pooling import Pool
from sparsecli.gp.series import Components, Explanation, Forecast, ForecastSettings
from sparsecli.gp.spectrum import SPECTRUM_FREQUENCIES
from sparsecli.jobs.context import Exporter

_ROWS_AT_ONCE = 50_000


def export_csv(result: Result, path: Path) -> list[str]:
    """One row per series and step. A backtest adds the scores of the row's series, and of its step."""
    levels = result["level"][:]
    bounds = [f"{side}_{level:g}" for level in levels for side in ("lower", "upper")]
    count, horizon = result["forecast"].shape
    stride = max(1, _ROWS_AT_ONCE // horizon)
    # A result of release 0.1 has neither.
    has_mean, scores = "mean" in result, RELATIVE_SCORES if "backtest/bias" in result else ()
    labels = ["hierarchy_level"] if "hierarchy_level" in result else []

    def blocks() -> Iterator[list[Any]]:
        for start in range(0, count, stride):
            rows = slice(start, start + stride)
            limits = np.stack((result["lower"][rows], result["upper"][rows]), axis=-1).reshape(
                -1, len(bounds)
            )
            names, statuses = (np.repeat(result[name][rows], horizon) for name in ("series", "status"))
            columns = [
                names,
                result["time"][rows].ravel(),
                result["forecast"][rows].ravel(),
                *limits.T,
                statuses,
            ]
            if has_mean:
                columns.append(result["mean"][rows].ravel())
            columns += [np.repeat(result[f"backtest/{name}"][rows], horizon) for name in scores]
            columns += [np.tile(result[f"backtest/step_{name}"][:], len(names) // horizon) for name in scores]
            yield columns + [np.repeat(result[name][rows], horizon) for name in labels]

    header = ["series", "time", "forecast", *bounds, "status", *(["mean"] if has_mean else [])]
    return write_csv(
        path, header + [f"{by}_{name}" for by in ("series", "step") for name in scores] + labels, blocks()
    )


Dataset = tuple[str, NDArray[Any], tuple[str, ...]]
"""A name, the values, and the names of their axes."""


def forecast_datasets(forecasts: Sequence[Forecast], settings: ForecastSettings) -> Iterator[Dataset]:
    """What has one entry per series."""
    names = {"": ("mean", "forecast", "lower", "upper"), "total/": ("mean", "median", "lower", "upper")}
    for group, summaries in ("", [f.steps for f in forecasts]), ("total/", [f.totals for f in forecasts]):
        for name, parts in zip(names[group], zip(*summaries, strict=True), strict=True):
            yield group + name, np.array(parts), ("series", "step", "level")[: 1 + parts[0].ndim]
    if settings.samples:
        yield "samples", np.array([forecast.samples for forecast in forecasts]), ("series", "draw", "step")
    explanations = [forecast.explanation for forecast in forecasts]
    for name in ("status", "message", "likelihood"):
        yield name, np.array([getattr(explanation, name) for explanation in explanations]), ("series",)
    stages = [
        "discontinued" if e.discontinued is not None else "launched" if e.launch else "" for e in explanations
    ]
    yield "borrows", np.array([e.borrows for e in explanations], dtype=np.int8), ("series",)
    yield "lifecycle", np.array(stages), ("series",)
    periods = np.full((len(forecasts), settings.season_count), np.nan)
    spectra = np.full((len(forecasts), len(SPECTRUM_FREQUENCIES)), np.nan)
    for row, explanation in enumerate(explanations):
        periods[row, : len(explanation.periods)] = explanation.periods
        if explanation.spectrum is not None:
            spectra[row] = explanation.spectrum
    yield "period", periods, ("series", "season")
    yield "spectrum", spectra, ("series", "frequency")


def component_datasets(
    explanations: Sequence[Explanation], settings: ForecastSettings, first_index: int
) -> Iterator[Dataset]:
    """The components of one series after another, each over its modelled steps and the horizon."""
    lengths = np.array([len(explanation.components.trend) for explanation in explanations])
    indices = np.arange(first_index, first_index + len(explanations), dtype=np.int32)
    yield "components/series_index", np.repeat(indices, lengths), ("point",)
    seasons = np.zeros((lengths.sum(), settings.season_count))
    for explanation, end, length in zip(explanations, np.cumsum(lengths), lengths, strict=True):
        seasons[end - length : end, : len(explanation.periods)] = explanation.components.season.T
    yield "components/season", seasons, ("point", "season")
    for name in Components._fields:
        if name != "season":
            parts = [getattr(explanation.components, name) for explanation in explanations]
            yield f"components/{name}", np.concatenate(parts), ("point",)


def _mean_scores(scores: Sequence[BacktestScores]) -> dict[str, Floats]:
    means = [entry.means() for entry in scores]
    return {name: np.array([entry[name] for entry in means]) for name in means[0]}


def backtest_datasets(scores: Sequence[BacktestScores]) -> Iterator[Dataset]:
    """One dataset per score: by series, and by step over all series."""
    yield "backtest/origins", np.array([entry.origins for entry in scores]), ("series",)
    for name, values in _mean_scores(scores).items():
        yield f"backtest/{name}", values, ("series", "level")[: values.ndim]
    sums = np.stack([entry.sums for entry in scores], axis=1)
    by_series, by_step = relative_scores(sums.sum(axis=2)), relative_scores(sums.sum(axis=1))
    for position, name in enumerate(RELATIVE_SCORES):
        yield f"backtest/{name}", by_series[position], ("series",)
        yield f"backtest/step_{name}", by_step[position], ("step",)


def backtest_metrics(scores: Sequence[BacktestScores], levels: tuple[float, ...]) -> dict[str, float]:
    """The means over the series that have a score. Relative scores are those of all series together."""
    columns = _mean_scores(scores)
    coverage = columns.pop("coverage")
    columns |= {f"coverage_{level:g}": coverage[:, position] for position, level in enumerate(levels)}
    together = relative_scores(np.sum([entry.sums for entry in scores], axis=(0, 2))[:, None])
    columns |= dict(zip(RELATIVE_SCORES, together, strict=True))
    return {f"backtest_{name}": float(np.nanmean(v)) for name, v in columns.items() if not np.isnan(v).all()}


def piece_datasets(
    panel: Panel,
    tracks: Sequence[Track],
    first_index: int,
    forecasts: Sequence[Forecast],
    settings: ForecastSettings,
) -> Iterator[Dataset]:
    yield from forecast_datasets(forecasts, settings)
    sizes = np.array([len(track.values) for track in tracks])
    spans = sizes + np.array([track.lead for track in tracks]) + settings.horizon
    owners = np.repeat(np.arange(len(tracks)), spans)
    positions = np.arange(spans.sum()) - (np.cumsum(spans) - spans)[owners]
    first_steps, shifts = np.array([(track.first_step, track.shift) for track in tracks]).T
    times = panel.labels(panel.timeline.calendar.moments(first_steps[owners] + positions) + shifts[owners])
    is_past = positions < sizes[owners]
    yield (
        "time",
        times[positions >= (spans - settings.horizon)[owners]].reshape(len(tracks), -1),
        ("series", "step"),
    )

    yield "history/series_index", (first_index + owners[is_past]).astype(np.int32), ("observation",)
    yield "history/time", times[is_past], ("observation",)
    yield "history/value", np.concatenate([track.values for track in tracks]), ("observation",)

    explanations = [forecast.explanation for forecast in forecasts]
    modelled = np.array([len(explanation.components.trend) for explanation in explanations])
    yield "components/time", times[positions >= (spans - modelled)[owners]], ("point",)
    yield from component_datasets(explanations, settings, first_index)


def panel_datasets(
    panel: Panel, settings: ForecastSettings, anomalies: list[tuple[int, int, str]]
) -> Iterator[Dataset]:
    yield "series", np.array([track.name for track in panel.tracks]), ("series",)
    yield "level", np.array(settings.levels), ("level",)
    yield "frequency", SPECTRUM_FREQUENCIES, ("frequency",)
    if panel.id_names:
        yield "id_column", np.array(panel.id_names), ("id_column",)
        yield "id", np.array([track.ids for track in panel.tracks]), ("series", "id_column")
    if panel.members:
        yield "hierarchy_level", np.array([track.level for track in panel.tracks]), ("series",)
        sums = np.repeat(np.arange(len(panel.given), len(panel.tracks)), list(map(len, panel.members)))
        yield "hierarchy/sum_index", sums.astype(np.int32), ("link",)
        yield "hierarchy/part_index", np.concatenate(panel.members).astype(np.int32), ("link",)
    if events := sorted(anomalies):
        indices, _, kinds = zip(*events, strict=True)
        moments = [panel.moments(panel.tracks[index], step, step + 1) for index, step, _ in events]
        yield "anomalies/series_index", np.array(indices, dtype=np.int32), ("anomaly",)
        yield "anomalies/time", panel.labels(np.concatenate(moments)), ("anomaly",)
        yield "anomalies/kind", np.array(kinds), ("anomaly",)


def pool_datasets(panel: Panel, pool: Pool) -> Iterator[Dataset]:
    """The intervals' calibration, and the shared shapes, each at the size that a typical series has of it."""
    if pool.settings.widths is not None:
        yield "width_factor", pool.settings.widths, ("step",)
    if (factors := pool.factors) is not None:
        shapes = factors.typical_shapes()
        moments = panel.timeline.calendar.moments(factors.start + np.arange(shapes.shape[1]))
        yield "shared/time", panel.labels(moments), ("point",)
        yield "shared/shape", shapes, ("factor", "point")
        yield "shared/period", np.full(len(shapes), factors.shapes.period), ("factor",)
        yield (
            "shared/is_relative",
            np.full(len(shapes), factors.shapes.are_factors, dtype=np.int8),
            ("factor",),
        )


EXPORTERS: dict[str, Exporter] = {".csv": export_csv}
