"""A country's public holidays, as indicators over the steps of a panel."""

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.core.errors import InputError, import_extra
from sparsecli.formats.series.calendars import DAY, Moments
from sparsecli.formats.series.panel import Panel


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
