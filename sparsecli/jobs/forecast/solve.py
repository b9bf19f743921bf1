"""`sparsecli forecast`: read the table, forecast its series piece by piece, and write each piece."""

import dataclasses
from pathlib import Path

import numpy as np

from sparsecli.core.errors import InputError
from sparsecli.core.progress import OrderedMap, Progress
from sparsecli.core.result import Report
from sparsecli.formats.machine import require_memory
from sparsecli.formats.series.calendars import DAY, Clock
from sparsecli.formats.series.panel import Panel
from sparsecli.gp.panels import backtest, forecast_in_pieces, with_default_horizon
from sparsecli.gp.periods import MIN_TURNS
from sparsecli.gp.series import ForecastSettings, Series
from sparsecli.jobs.context import JobContext, Writer
from sparsecli.jobs.forecast.export import (
    backtest_datasets,
    backtest_metrics,
    panel_datasets,
    piece_datasets,
)
from sparsecli.jobs.forecast.read import (
    ModelInputs,
    known_future,
    read_panel,
)
from sparsecli.jobs.forecast.report import Findings, build_report
from sparsecli.options.forecast import MAX_HORIZON, ForecastOptions

_LAST_MOMENT = np.datetime64("9999-12-31", "us").astype(np.int64)


def run(source: Path, options: ForecastOptions, context: JobContext) -> Report:
    """Forecast every series of one table."""
    panel = read_panel(source, options)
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
    """Forecast every series and write the result. Unless `may_all_fail`, one series at least must work."""
    tracks = panel.tracks
    settings = _settings(panel, options)
    inputs = ModelInputs(panel, options, settings)
    total = len(tracks) * (1 + (options.backtest or 0))

    findings = Findings(inputs.drift)
    for forecasts in forecast_in_pieces(inputs, settings, map_pieces):
        done = len(findings.periods)
        piece = tracks[done : done + len(forecasts)]
        for track, forecast in zip(piece, forecasts, strict=True):
            inputs.explain(track, forecast)
            findings.add(track, forecast)
        for dataset in piece_datasets(panel, piece, done, forecasts, settings):
            writer.append(*dataset)
        progress(len(findings.periods), total)
    if len(failed := findings.statuses["failed"]) == len(tracks) and not may_all_fail:
        raise InputError(f"no series could be forecast: {failed[0]}.")
    for dataset in panel_datasets(panel, settings, findings.anomalies):
        writer.put(*dataset)

    metrics = {}
    if options.backtest:
        scores = []
        # A period that was searched for in the whole series is searched for again at each origin.
        as_asked = dataclasses.replace(settings, periods=options.seasons)
        for entry in backtest(inputs, findings.periods, options.backtest, as_asked, map_pieces):
            scores.append(entry)
            progress(len(tracks) + len(scores) * options.backtest, total)
        for dataset in backtest_datasets(scores):
            writer.put(*dataset)
        metrics = backtest_metrics(scores, settings.levels)
    return build_report(panel, options, settings, findings, metrics)


def _settings(panel: Panel, options: ForecastOptions) -> ForecastSettings:
    tracks, timeline = panel.tracks, panel.timeline
    horizon = options.horizon
    if horizon is None and panel.regressors:
        horizon = int(np.clip(np.median([known_future(track) for track in tracks]), 1, MAX_HORIZON))
    calendar = timeline.calendar
    year, has_days = calendar.steps_per_year, isinstance(calendar, Clock) and calendar.step <= DAY / 2
    longest = max(len(track.values) for track in tracks)
    settings = ForecastSettings(
        horizon or 1,
        options.level,
        options.kernel,
        options.seasons,
        calendar.periods,
        options.allow_negative,
        options.likelihood,
        options.samples or 0,
        options.seed,
        year,
        adds_year=has_days and not options.period and longest >= MIN_TURNS * (year or 0),
    )
    if horizon is None:
        settings = with_default_horizon([Series(track.values) for track in tracks], settings)
        settings = dataclasses.replace(settings, horizon=min(settings.horizon, MAX_HORIZON))
    require_memory(8.0 * len(tracks) * settings.horizon, f"A horizon of {settings.horizon:,}")
    if draws := settings.samples:
        # One series' covariance with its factors, and its paths.
        require_memory(
            64.0 * settings.horizon * (settings.horizon + draws),
            f"Drawing {draws:,} paths of {settings.horizon:,} steps",
        )
    if timeline.is_dated:
        last = timeline.calendar.steps(timeline.moments.max(keepdims=True))
        if not timeline.moments.max() < timeline.calendar.moments(last + settings.horizon)[0] < _LAST_MOMENT:
            raise InputError(f"--horizon {settings.horizon} reaches beyond the year 9999.")
    return settings
