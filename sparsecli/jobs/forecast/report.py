"""The words and metrics that close a forecast."""

import collections
import unicodedata
from dataclasses import dataclass, field

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.core.errors import counted, listing
from sparsecli.core.result import Report, Scalar
from sparsecli.formats.series.panel import Panel, Track
from sparsecli.gp.forecast import USUAL_WINDOW
from sparsecli.gp.series import Forecast, ForecastSettings
from sparsecli.jobs.forecast.read import unexplained
from sparsecli.options.forecast import ForecastOptions

_PREVIEW_ROWS = 5
_EXAMPLES = 4


@dataclass
class Findings:
    """What the summary needs from the forecasts, gathered as they stream past."""

    statuses: dict[str, list[str]] = field(default_factory=lambda: collections.defaultdict(list))
    periods: list[tuple[float, ...]] = field(default_factory=list)
    cycles: list[tuple[float, ...]] = field(default_factory=list)
    events: list[tuple[int, int, str]] = field(default_factory=list)
    """The series, the step within it, and 'spike' or 'shift'."""
    outside_window: list[int] = field(default_factory=list)
    """For each series that is longer than its window, how many values lie before that."""
    unexplained: int = 0
    """Values that count as gaps because a regressor is blank."""
    thin: list[str] = field(default_factory=list)
    """The series whose forecast rests on a small part of their values."""
    effects: list[Floats] = field(default_factory=list)
    first: list[Forecast] = field(default_factory=list)

    def add(self, track: Track, forecast: Forecast) -> None:
        """Note the next series."""
        index = len(self.periods)
        self.statuses[forecast.status].append(f"'{track.name}' ({forecast.message})")
        self.periods.append(forecast.periods)
        if forecast.cycles:
            self.cycles.append(forecast.cycles)
        self.events += [(index, step, "spike") for step in forecast.outliers.tolist()]
        self.events += [(index, step, "shift") for step in forecast.shifts.tolist()]
        if forecast.status != "failed":
            self._count_unused(track, forecast.first_modelled)
        if forecast.effects is not None:
            self.effects.append(forecast.effects)
        if len(self.first) < _PREVIEW_ROWS:
            self.first.append(forecast)

    def _count_unused(self, track: Track, first_modelled: int) -> None:
        known, blank = ~np.isnan(track.values), unexplained(track)
        total, used = int(known.sum()), int((known & ~blank)[first_modelled:].sum())
        self.unexplained += int((known & blank)[first_modelled:].sum())
        if first_modelled:
            self.outside_window.append(int(known[:first_modelled].sum()))
        # A long series fills the window, which is no cause for a warning. Gaps can shrink it.
        if 2 * used < min(total, USUAL_WINDOW):
            self.thin.append(f"'{track.name}' ({used:,} of {total:,})")


def build_report(
    panel: Panel,
    options: ForecastOptions,
    settings: ForecastSettings,
    findings: Findings,
    backtest: dict[str, float],
) -> Report:
    """The summary of the whole table."""
    gaps = sum(int(np.isnan(track.values).sum()) for track in panel.tracks)
    metrics: dict[str, Scalar] = {"series": len(panel.tracks), "horizon": settings.horizon, "gaps": gaps}
    metrics["outliers"] = sum(kind == "spike" for _, _, kind in findings.events)
    metrics |= {status: len(findings.statuses[status]) for status in ("fallback", "not_converged", "failed")}
    return Report(
        read=_read(panel, options, gaps),
        assumed=_assumed(panel, options, settings, findings),
        learned=_learned(panel, options, findings) + _backtest(backtest, settings),
        warnings=_warnings(panel, options, findings, backtest),
        preview=_preview(panel, settings, findings),
        metrics=metrics | backtest,
        failures=len(findings.statuses["failed"]),
    )


def _series(count: int) -> str:
    return counted(count, "series", "series")


def _read(panel: Panel, options: ForecastOptions, gaps: int) -> list[str]:
    valued = [track for track in panel.tracks if len(track.values)]
    if not valued:
        return [f"{_series(len(panel.tracks))} without a value"]
    earliest = min(valued, key=lambda track: track.first_step)
    latest = max(valued, key=lambda track: track.first_step + len(track.values))
    first, last = _time(panel, earliest, 0), _time(panel, latest, len(latest.values) - 1)
    rows = counted(panel.rows, "row")
    lines = [f"{rows}: {_series(len(panel.tracks))}, {panel.timeline.calendar.name}, from {first} to {last}"]
    if gaps:
        steps = sum(len(track.values) for track in panel.tracks)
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
            if panel.regressor_names
            else "one season"
            if settings.periods or settings.calendar_periods or any(findings.periods)
            else "as there is no season"
        )
        lines.append(f"The horizon is {counted(settings.horizon, 'step')}, {why} (--horizon).")
    stops = [track.first_step + len(track.values) + track.lead for track in panel.tracks if len(track.values)]
    if early := len(stops) - stops.count(max(stops, default=0)):
        lines.append(f"Forecast {_series(early)} from an earlier last value than the rest.")
    if findings.outside_window:
        lines.append(
            f"Fitted {_series(len(findings.outside_window))} on the latest steps only, without "
            f"{counted(sum(findings.outside_window), 'earlier value')}."
        )
    if findings.unexplained:
        lines.append(f"Skipped {counted(findings.unexplained, 'value')} where a regressor is blank.")
    return lines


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
    for kind, noun, verb in (("spike", "outlier", "discounted"), ("shift", "level shift", "followed")):
        if events := [(panel.tracks[index], step) for index, step, other in findings.events if other == kind]:
            shown = [
                f"'{t.name}' {_time(panel, t, s)}" if many else _time(panel, t, s)
                for t, s in events[:_EXAMPLES]
            ]
            rest = f" and {len(events) - len(shown):,} more" if len(events) > len(shown) else ""
            lines.append(f"{counted(len(events), noun)} {verb}: {', '.join(shown)}{rest}")
    if findings.effects:
        effects = zip(panel.regressor_names, np.median(findings.effects, axis=0), strict=True)
        described = listing(f"{effect:+.4g} per unit of '{name}'" for name, effect in effects)
        lines.append(f"{'median effect' if many else 'effect'}: {described}")
    return lines


def _backtest(metrics: dict[str, float], settings: ForecastSettings) -> list[str]:
    if not metrics:
        return []
    error = "mase" if "backtest_mase" in metrics else "mae"
    coverage = ", ".join(
        f"{level:g}% covers {metrics[f'backtest_coverage_{level:g}']:.0%}" for level in settings.levels
    )
    return [
        f"backtest: {error.upper()} {metrics[f'backtest_{error}']:.3f}, against "
        f"{metrics[f'backtest_naive_{error}']:.3f} for the seasonal naive forecast; {coverage}"
    ]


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
    if findings.effects:
        learned = zip(panel.regressor_names, np.any(findings.effects, axis=0), strict=True)
        if unlearned := [f"'{name}'" for name, has_effect in learned if not has_effect]:
            warnings.append(
                f"{listing(unlearned)} never varied in the history, so no effect could be learned."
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
    rows = [["series", "time", "forecast", *bounds]]
    for track, forecast in zip(panel.tracks, findings.first, strict=False):
        size = len(track.values) + track.lead
        times = panel.labels(panel.moments(track, size, size + min(settings.horizon, _PREVIEW_ROWS))).astype(
            str
        )
        table = np.column_stack(
            (
                forecast.median,
                np.stack((forecast.lower, forecast.upper), axis=2)[:, -2:].reshape(settings.horizon, -1),
            )
        )
        if forecast.status != "failed":
            form = _number_form(float(np.abs(table[: len(times)]).max()))
            rows += [
                [track.name, str(time), *(format(v, form) for v in row)]
                for time, row in zip(times, table, strict=False)
            ]
    return rows[: 1 + _PREVIEW_ROWS]


def _number_form(largest: float) -> str:
    """One number of decimals for a whole block, so that its columns line up."""
    if not 1e-3 <= largest < 1e12:
        return ".4g"
    return f",.{max(0, 3 - int(np.floor(np.log10(largest))))}f"
