"""`sparsecli forecast`: read the table, forecast its series piece by piece, and write each piece."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from sparsecli.core.errors import InputError
from sparsecli.core.progress import Progress
from sparsecli.core.result import Report
from sparsecli.formats.machine import require_memory
from sparsecli.gp.series import Forecast, Series, Settings
from sparsecli.gp.spectrum import SPECTRUM_FREQUENCIES
from sparsecli.jobs.context import JobContext, OrderedMap, Writer
from sparsecli.jobs.features import table_of
from sparsecli.jobs.forecast import datasets
from sparsecli.jobs.forecast.columns import assign_roles
from sparsecli.jobs.forecast.drivers import Holidays, UnknownFutureError, known_future, model_input
from sparsecli.jobs.forecast.panel import Panel, Track
from sparsecli.jobs.forecast.solve import backtest, choose_settings, forecast_in_pieces
from sparsecli.jobs.forecast.summary import Findings, build_report
from sparsecli.jobs.forecast.table_panel import build_panel
from sparsecli.options.forecast import MAX_HORIZON, ForecastOptions

_LAST_MOMENT = np.datetime64("9999-12-31", "us").astype(np.int64)


def run(source: Path, options: ForecastOptions, context: JobContext) -> Report:
    """Forecast every series of one table."""
    panel = build_panel(assign_roles(table_of(source, options), options), options)
    return forecast_panel(panel, options, context.writer, context.map, context.progress)


def forecast_panel(
    panel: Panel,
    options: ForecastOptions,
    writer: Writer,
    map_pieces: OrderedMap,
    progress: Progress,
    *,
    may_all_fail: bool = False,
) -> Report:
    """Forecast every series and write the datasets. Unless `may_all_fail`, one series at least must work."""
    tracks = panel.tracks
    settings = _settings(panel, options)
    inputs = _Inputs(panel, options, settings)
    total = len(tracks) * (1 + (options.backtest or 0))

    findings = Findings()
    for forecasts in forecast_in_pieces(inputs, settings, map_pieces):
        done = len(findings.periods)
        piece = tracks[done : done + len(forecasts)]
        forecasts = [
            inputs.explained(track, forecast) for track, forecast in zip(piece, forecasts, strict=True)
        ]
        for dataset in _piece_datasets(panel, piece, done, forecasts, settings):
            writer.append(*dataset)
        for track, forecast in zip(piece, forecasts, strict=True):
            findings.add(track, forecast)
        progress(len(findings.periods), total)
    if len(failed := findings.statuses["failed"]) == len(tracks) and not may_all_fail:
        raise InputError(f"no series could be forecast: {failed[0]}.")
    for dataset in _table_datasets(panel, settings, findings):
        writer.put(*dataset)

    metrics = {}
    if options.backtest:
        scores = []
        for entry in backtest(inputs, findings.periods, options, settings, map_pieces):
            scores.append(entry)
            progress(len(tracks) + len(scores) * options.backtest, total)
        for dataset in datasets.backtest_datasets(scores):
            writer.put(*dataset)
        metrics = datasets.backtest_metrics(scores, settings.levels)
    return build_report(panel, options, settings, findings, metrics)


def _settings(panel: Panel, options: ForecastOptions) -> Settings:
    tracks, timeline = panel.tracks, panel.timeline
    horizon = options.horizon
    if horizon is None and panel.regressor_names:
        horizon = int(np.clip(np.median([known_future(track) for track in tracks]), 1, MAX_HORIZON))
    settings = choose_settings(
        [Series(track.values) for track in tracks], options, timeline.calendar.periods, horizon
    )
    require_memory(8.0 * len(tracks) * settings.horizon, f"A horizon of {settings.horizon:,}")
    if timeline.is_dated:
        last = timeline.calendar.steps(timeline.moments.max(keepdims=True))
        if not timeline.moments.max() < timeline.calendar.moments(last + settings.horizon)[0] < _LAST_MOMENT:
            raise InputError(f"--horizon {settings.horizon} reaches beyond the year 9999.")
    return settings


class _Inputs:
    """The model's input for each track, made as it is needed. One that cannot be made is an empty series."""

    def __init__(self, panel: Panel, options: ForecastOptions, settings: Settings) -> None:
        self._panel, self._horizon = panel, settings.horizon
        self._holidays = Holidays(panel, options.holidays, settings.horizon) if options.holidays else None
        self._reasons: dict[Track, str] = {}

    def __iter__(self) -> Iterator[Series]:
        for track in self._panel.tracks:
            try:
                yield model_input(self._panel, track, self._horizon, self._holidays)
            except UnknownFutureError as error:
                self._reasons[track] = str(error)
                yield Series(track.values[:0])

    def explained(self, track: Track, forecast: Forecast) -> Forecast:
        """The forecast, with the true reason if its input could not be made."""
        return (
            dataclasses.replace(forecast, message=self._reasons[track])
            if track in self._reasons
            else forecast
        )


def _piece_datasets(
    panel: Panel, tracks: Sequence[Track], first_index: int, forecasts: Sequence[Forecast], settings: Settings
) -> Iterator[datasets.Dataset]:
    yield from datasets.forecast_datasets(forecasts, settings)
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

    modelled = np.array([len(forecast.components.trend) for forecast in forecasts])
    yield "components/time", times[positions >= (spans - modelled)[owners]], ("point",)
    yield from datasets.component_datasets(forecasts, settings, first_index)


def _table_datasets(panel: Panel, settings: Settings, findings: Findings) -> Iterator[datasets.Dataset]:
    yield "series", np.array([track.name for track in panel.tracks]), ("series",)
    yield "level", np.array(settings.levels), ("level",)
    yield "frequency", SPECTRUM_FREQUENCIES, ("frequency",)
    if panel.id_names:
        yield "id_column", np.array(panel.id_names), ("id_column",)
        yield "id", np.array([track.ids for track in panel.tracks]), ("series", "id_column")
    if events := sorted(findings.events):
        indices, _, kinds = zip(*events, strict=True)
        moments = [panel.moments(panel.tracks[index], step, step + 1) for index, step, _ in events]
        yield "anomalies/series_index", np.array(indices, dtype=np.int32), ("anomaly",)
        yield "anomalies/time", panel.labels(np.concatenate(moments)), ("anomaly",)
        yield "anomalies/kind", np.array(kinds), ("anomaly",)
