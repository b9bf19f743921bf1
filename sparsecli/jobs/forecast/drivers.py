"""What explains a series from outside: regressor columns, and public holidays."""

import numpy as np
from numpy.typing import NDArray

from sparsecli.core.errors import InputError, counted, import_extra
from sparsecli.formats.calendars import DAY, Moments
from sparsecli.gp.arrays import Floats
from sparsecli.gp.design import fill_gaps
from sparsecli.gp.series import Series
from sparsecli.jobs.forecast.panel import Panel, Track


class UnknownFutureError(InputError):
    """A series lacks the regressor values that its forecast needs."""


def known_future(track: Track) -> int:
    """For how many steps of its forecast all of a track's regressors are given."""
    given = ~np.isnan(track.regressors[:, len(track.values) + track.lead :]).any(axis=0)
    return int(np.append(given, False).argmin())


def unexplained(track: Track) -> NDArray[np.bool_]:
    """The steps where a regressor is blank, which count as gaps. A series' two ends must stay."""
    blank = np.asarray(np.isnan(track.regressors[:, : len(track.values)]).any(axis=0))
    blank[:1] = blank[-1:] = False
    return blank


def model_input(panel: Panel, track: Track, horizon: int, holidays: "Holidays | None") -> Series:
    """The track with its regressors and holidays, over its history and the horizon."""
    if not len(track.values):
        return Series(track.values)
    size = len(track.values) + track.lead
    values, regressors = track.values, None
    if len(track.regressors):
        if (known := known_future(track)) < horizon:
            raise UnknownFutureError(
                f"--regressor needs its values for {counted(horizon, 'future step')}, and '{track.name}' has "
                f"them for {known}. Add rows with a blank value at the end"
                + ", or lower --horizon"
                * bool(known)
            )
        given = ~np.isnan(track.regressors[:, : size + horizon])
        regressors = np.array(
            [
                fill_gaps(row[: size + horizon], known)
                for row, known in zip(track.regressors, given, strict=True)
            ]
        )
        values = np.where(unexplained(track), np.nan, values)
    edges = None if holidays is None else panel.timeline.clock(panel.moments(track, 0, size + horizon + 1))
    return Series(
        values,
        regressors,
        None if holidays is None or edges is None else holidays.indicators(edges),
        track.lead,
    )


class Holidays:
    """A country's public holidays. Each name gets an effect of its own."""

    def __init__(self, panel: Panel, country: str, horizon: int) -> None:
        if not panel.timeline.is_dated:
            raise InputError("--holidays needs dates, and the times are plain numbers.")
        library = import_extra("holidays", extra="holidays", purpose="--holidays")
        calendar, moments = panel.timeline.calendar, panel.timeline.moments
        ends = np.append(
            moments.min(), calendar.moments(calendar.steps(moments.max(keepdims=True)) + horizon + 1)
        )
        first, last = (ends.astype("M8[us]").astype("M8[Y]").astype(int) + 1970).tolist()
        code, _, subdivision = country.upper().partition("-")
        try:
            found = library.country_holidays(
                code, subdiv=subdivision or None, years=range(first - 1, last + 2)
            )
        except NotImplementedError as error:
            raise InputError(
                f"--holidays {country}: {error}. Use an ISO 3166 code, such as US, GB or DE-BY."
            ) from error
        days: dict[str, list[int]] = {}
        for date in sorted(found):
            for name in found.get_list(date):
                # A day off in lieu acts as the holiday itself does.
                days.setdefault(name.partition(" (")[0], []).append(int(np.datetime64(date, "D").astype(int)))
        self._days = [np.array(days[name]) for name in sorted(days)]

    def indicators(self, edges: Moments) -> Floats | None:
        """[holiday, step]: 1 where a step that starts at one of the edges holds the holiday."""
        starts = edges[:-1] // DAY
        # A step of a day or less lies within its day, even if a closed weekend follows it.
        stops = (
            starts + 1 if np.median(np.diff(edges)) <= DAY or np.diff(starts).min() <= 1 else edges[1:] // DAY
        )
        rows = [np.searchsorted(days, stops) > np.searchsorted(days, starts) for days in self._days]
        varying = [row for row in rows if row.any() and not row.all()]
        return np.array(varying, dtype=float) if varying else None
