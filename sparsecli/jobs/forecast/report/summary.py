"""The words and metrics that close a forecast."""

import collections
import math
import unicodedata

import numpy as np

from sparsecli.core.errors import counted, listing
from sparsecli.core.result import Report, Scalar
from sparsecli.formats.series.panel import Panel, Track
from sparsecli.formats.series.spans import usual_stamp
from sparsecli.gp.series import ForecastSettings
from sparsecli.jobs.forecast.read import has_short_steps, unavailable
from sparsecli.jobs.forecast.report.findings import PREVIEW_ROWS, Findings
from sparsecli.options.forecast import ForecastOptions

_EXAMPLES = 4


def build_report(
    panel: Panel,
    options: ForecastOptions,
    settings: ForecastSettings,
    findings: Findings,
    backtest: dict[str, float],
) -> Report:
    """The summary of the whole table."""
    gaps = sum(int(np.isnan(track.values).sum()) for track in panel.given)
    metrics: dict[str, Scalar] = {"series": len(panel.tracks), "horizon": settings.horizon, "gaps": gaps}
    metrics["outliers"] = sum(kind == "spike" for _, _, kind in findings.anomalies)
    metrics |= {name: len(findings.treated[name]) for name in ("counts", "discontinued")}
    metrics |= {status: len(findings.statuses[status]) for status in ("fallback", "not_converged", "failed")}
    return Report(
        read=_read(panel, options, gaps),
        assumed=_assumed(panel, options, settings, findings) + _treatments(panel, options, findings),
        learned=_learned(panel, options, findings)
        + _effects(panel, settings, findings)
        + _pooling(panel, findings)
        + _backtest(backtest, settings),
        warnings=_warnings(panel, options, findings, backtest) + _demand_warnings(panel, options, findings),
        preview=_preview(panel, settings, findings),
        metrics=metrics | backtest,
        failures=len(findings.statuses["failed"]),
    )


def _series(count: int) -> str:
    return counted(count, "series", "series")


def _read(panel: Panel, options: ForecastOptions, gaps: int) -> list[str]:
    valued = [track for track in panel.given if len(track.values)]
    if not valued:
        return [f"{_series(len(panel.tracks))} without a value"]
    earliest = min(valued, key=lambda track: track.first_step)
    latest = max(valued, key=lambda track: track.stop)
    first, last = _time(panel, earliest, 0), _time(panel, latest, len(latest.values) - 1)
    rows = counted(panel.rows, "row")
    lines = [f"{rows}: {_series(len(panel.given))}, {panel.timeline.calendar.name}, from {first} to {last}"]
    if panel.members:
        levels = collections.Counter(track.level for track in panel.tracks[len(panel.given) :])
        described = listing((f"{level} ({count:,})" for level, count in levels.items()), 8)
        lines.append(f"{counted(len(panel.members), 'sum')}, forecast too and reconciled: {described}")
    if gaps:
        steps = sum(len(track.values) for track in panel.given)
        lines.append(f"{counted(gaps, 'missing step')} of {steps:,}, modelled as gaps")
        if options.absent == "gap" and all(_are_positive_counts(track) for track in panel.tracks):
            lines.append(
                "These are counts with gaps and no zeros. If a missing row means zero, add --absent zero."
            )
    return lines


def _time(panel: Panel, track: Track, step: int) -> str:
    return str(panel.labels(panel.moments(track, step, step + 1)).astype(str)[0])


def _assumed(
    panel: Panel, options: ForecastOptions, settings: ForecastSettings, findings: Findings
) -> list[str]:
    lines = list(panel.notes)
    if options.horizon is None:
        why = (
            "as far as the regressors go"
            if panel.regressors
            else "one season"
            if settings.periods or settings.calendar_periods or any(findings.periods)
            else "as there is no season"
        )
        lines.append(f"The horizon is {counted(settings.horizon, 'step')}, {why} (--horizon).")
    stops = [track.stop + track.lead for track in panel.tracks if len(track.values)]
    if early := len(stops) - stops.count(max(stops, default=0)):
        lines.append(f"Forecast {_series(early)} from an earlier last value than the rest.")
    if findings.outside_window:
        lines.append(
            f"Fitted {_series(len(findings.outside_window))} on the latest steps only, without "
            f"{counted(sum(findings.outside_window), 'earlier value')}."
            + (" Holidays, events and the year rest on all values." if has_short_steps(panel) else "")
        )
    if findings.unexplained:
        lines.append(f"Skipped {counted(findings.unexplained, 'value')} where a regressor is blank.")
    return lines


def _named(panel: Panel, entries: list[tuple[Track, int]], *, dated: bool = False) -> str:
    """How many series these are, and the first of them."""

    def word(entry: tuple[Track, int]) -> str:
        return f"'{entry[0].name}'" + (f" from {_time(panel, *entry)}" if dated else "")

    return listing(entries, 3, word=word)


def _treatments(panel: Panel, options: ForecastOptions, findings: Findings) -> list[str]:
    lines = []
    sentences = {
        "counts": "Modelled as counts (--likelihood): {}.",
        "launched": "Not yet launched during their first zeros: {}.",
        "discontinued": "Probably discontinued, so forecast near 0: {}.",
        "returns": "Negative values are returns, and no bound is negative (--allow-negative): {}.",
        "clock": "The seasons follow the clock across its changes: {}.",
    }
    for treatment, sentence in sentences.items():
        if entries := findings.treated[treatment]:
            lines.append(
                sentence.format(_named(panel, entries, dated=treatment in ("launched", "discontinued")))
            )
    if options.max is None and (capped := [(track, 0) for track in panel.tracks if track.is_percentage]):
        lines.append(f"Percentages that never passed 100 stay below it (--max): {_named(panel, capped)}.")
    if options.available:
        lost = sum(int(unavailable(track).sum()) for track in panel.tracks)
        lines.append(f"Skipped {counted(lost, 'step')} where '{panel.available_name}' is 0 or no.")
    is_coarse = (panel.timeline.calendar.steps_per_year or math.inf) < 250
    if (options.holidays or any(track.events for track in panel.tracks)) and is_coarse and not options.stamp:
        stamps = sorted({usual_stamp(panel, track) for track in panel.tracks})
        lines.append(f"Each date is the {' or '.join(stamps)} of its step (--stamp).")
    return lines


def _effects(panel: Panel, settings: ForecastSettings, findings: Findings) -> list[str]:
    lines, many = [], len(panel.tracks) > 1
    if findings.effects:
        described = []
        for regressor, effects in zip(panel.regressors, np.transpose(findings.effects), strict=True):
            if 2 * np.isnan(effects).sum() >= len(effects):
                described.append(f"a curve in {regressor.label}")
            else:
                effect = np.nanmedian(effects[effects != 0]) if np.nansum(np.abs(effects)) else 0
                described.append(
                    f"{effect:+.4g} {'for' if regressor.category else 'per unit of'} {regressor.label}"
                )
        lines.append(f"{'median effect' if many else 'effect'}: {listing(described)}")
    if findings.calendar_effects:
        names = (
            f"{name} ({count:,})" if many else name for name, count in findings.calendar_effects.most_common()
        )
        lines.append(f"calendar effects{' (series)' if many else ''}: {listing(names, 6)}")
    if findings.drift and findings.treated["counts"]:
        yearly = math.expm1(findings.drift * (settings.steps_per_year or 0))
        lines.append(f"slow sellers change by {yearly:+.0%} a year, like for like")
    return lines


def _pooling(panel: Panel, findings: Findings) -> list[str]:
    pool, lines = findings.pool, []

    def held_out(gain: float) -> str:
        return f"held-out loss {-gain:+.1%}"

    if pool.prior_gain is not None:
        lines.append(f"pooled (--pool): the priors of trends and seasons; {held_out(pool.prior_gain)}")
    if pool.factors is not None and (borrowers := findings.treated["borrows"]):
        shapes = counted(len(pool.factors.typical), "shared seasonal shape")
        lines.append(
            f"pooled (--pool): {shapes}, lent to the short series {_named(panel, borrowers)}"
            if pool.shape_gain is None
            else f"pooled (--pool): {shapes}; {held_out(pool.shape_gain)}"
        )
    if pool.tried and not lines:
        lines.append(f"each series alone, as pooling did not help {pool.tried:,} of them on held-out steps")
    if (widths := pool.settings.widths) is not None and np.abs(widths - 1).max() >= 0.005:
        lines.append(
            f"intervals scaled by {widths[0]:.2f} at the first step and {widths[-1]:.2f} at the last, "
            "from the errors at earlier origins"
        )
    return lines


def _demand_warnings(panel: Panel, options: ForecastOptions, findings: Findings) -> list[str]:
    warnings = []
    if entries := findings.treated["stockout"]:
        warnings.append(
            "Runs of improbable zeros were taken for stock-outs, and skipped: "
            f"{_named(panel, entries, dated=True)}. Mark such steps with --available; "
            "--likelihood gaussian takes zeros as they are."
        )
    low, high = (
        -math.inf if options.min is None else options.min,
        math.inf if options.max is None else options.max,
    )
    bounded = panel.tracks if options.min is not None or options.max is not None else []
    if outside := [(t, 0) for t in bounded if ((t.values < low) | (t.values > high)).any()]:
        warnings.append(f"The history has values beyond --min or --max: {_named(panel, outside)}.")
    for position, regressor in enumerate(panel.regressors):
        histories = (track.regressors[position, : len(track.values)] for track in panel.tracks)
        if not any(
            np.fmax.reduce(one, initial=-np.inf) > np.fmin.reduce(one, initial=np.inf) for one in histories
        ):
            warnings.append(f"{regressor.label} never varied in the history, so no effect could be learned.")
    return warnings


def _learned(panel: Panel, options: ForecastOptions, findings: Findings) -> list[str]:
    many = len(panel.tracks) > 1
    if options.kernel == "auto":
        seasons = []
        for periods, count in collections.Counter(findings.periods).most_common():
            lengths = " and ".join(f"{round(period, 2):g}" for period in periods)
            season = f"period {lengths}" if periods else "no season"
            seasons.append(f"{season} in {_series(count)}" if many else season)
        lines = [listing(seasons, _EXAMPLES)]
    else:
        lines = [f"the spectrum, with the {options.kernel} kernel"]
    if findings.cycles:
        lengths = listing((f"{length:.4g}" for length in findings.cycles[0]), _EXAMPLES)
        lines.append(
            f"further cycles in {_series(len(findings.cycles))}"
            if many
            else f"further cycles of {lengths} steps"
        )

    def place(event: tuple[Track, int]) -> str:
        return (f"'{event[0].name}' " if many else "") + _time(panel, *event)

    for kind, noun, verb in (("spike", "outlier", "discounted"), ("shift", "level shift", "followed")):
        if events := [
            (panel.tracks[index], step) for index, step, other in findings.anomalies if other == kind
        ]:
            shown = listing(events, _EXAMPLES, word=place)
            lines.append(f"{counted(len(events), noun)} {verb}: {shown}")
    return lines


def _backtest(metrics: dict[str, float], settings: ForecastSettings) -> list[str]:
    if not metrics:
        return []
    error = "mase" if "backtest_mase" in metrics else "mae"
    coverage = ", ".join(
        f"{level:g}% covers {metrics[f'backtest_coverage_{level:g}']:.0%}" for level in settings.levels
    )
    lines = [
        f"backtest: {error.upper()} {metrics[f'backtest_{error}']:.3f}, against "
        f"{metrics[f'backtest_naive_{error}']:.3f} for the seasonal naive forecast; {coverage}"
    ]
    if "backtest_bias" in metrics:
        lines.append(
            f"backtest: bias {metrics['backtest_bias']:+.1%}, WAPE {metrics['backtest_wape']:.1%}, "
            f"quantile loss {metrics['backtest_quantile_loss']:.3f}"
        )
    return lines


def _warnings(
    panel: Panel, options: ForecastOptions, findings: Findings, backtest: dict[str, float]
) -> list[str]:
    warnings = list(panel.warnings)
    troubles = {"fallback": "got a fallback", "not_converged": "did not converge", "failed": "failed"}
    for status, trouble in troubles.items():
        if names := findings.statuses[status]:
            warnings.append(f"{_series(len(names))} {trouble}: {listing(names, 3)}.")
    if coarse := [f"'{track.name}'" for track in panel.tracks if _has_coarser_step(track)]:
        warnings.append(
            f"{listing(coarse, 3)}: no two values in neighbouring steps. A table has one calendar, here "
            f"{panel.timeline.calendar.name}, so series with another step need a file of their own."
        )
    spellings = collections.defaultdict(list)
    for track in panel.tracks:
        spellings[unicodedata.normalize("NFKC", track.name).casefold()].append(f"'{track.name}'")
    if twins := [" and ".join(names) for names in spellings.values() if len(names) > 1]:
        warnings.append(
            f"These names are spelled almost alike, and were forecast apart: {listing(twins, 3)}."
        )
    if findings.thin:
        warnings.append(
            f"The forecast of {_series(len(findings.thin))} rests on a small part of the values, because of "
            f"gaps or blank regressors: {listing(findings.thin, 3)}."
        )
    if options.backtest and not backtest:
        warnings.append("No series is long enough for a backtest at this horizon.")
    return warnings


def _has_coarser_step(track: Track) -> bool:
    distances = np.diff(np.flatnonzero(~np.isnan(track.values)))
    return bool(len(distances) > 5 and distances.min() > max(1, distances.max() / 1.5))


def _are_positive_counts(track: Track) -> bool:
    values = track.values[~np.isnan(track.values)]
    return bool(((values > 0) & (values == np.round(values))).all())


def _preview(panel: Panel, settings: ForecastSettings, findings: Findings) -> list[list[str]]:
    bounds = [f"{side}_{level:g}" for level in settings.levels[-2:] for side in ("lower", "upper")]
    rows = [["series", "time", "forecast", *bounds, "mean"]]
    for track, forecast in zip(panel.tracks, findings.first, strict=False):
        size = len(track.values) + track.lead
        times = panel.labels(panel.moments(track, size, size + min(settings.horizon, PREVIEW_ROWS))).astype(
            str
        )
        mean, median, lower, upper = (part[: len(times)] for part in forecast.steps)
        table = np.column_stack((median, np.stack((lower, upper), axis=2)[:, -2:].reshape(len(times), -1)))
        if forecast.explanation.status != "failed":
            form = _number_form(max(float(np.abs(table).max()), 1.0 * (table % 1 == 0).all()))
            whole = ",.0f" if (table % 1 == 0).all() and form.endswith("f") else form
            rows += [
                [track.name, str(time), *(format(value, whole) for value in row), format(average, form)]
                for time, row, average in zip(times, table, mean, strict=True)
            ]
    return rows[: 1 + PREVIEW_ROWS]


def _number_form(largest: float) -> str:
    """One number of decimals for a whole block, so that its columns line up."""
    if not 1e-3 <= largest < 1e12:
        return ".4g"
    return f",.{max(0, 3 - int(np.floor(np.log10(largest))))}f"
