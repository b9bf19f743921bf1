"""A country's public holidays, as events."""

import numpy as np

from sparsecli.core.errors import InputError, import_extra, listing
from sparsecli.core.events import Event
from sparsecli.formats.series.panel import Panel


def public_holidays(panel: Panel, place: str, horizon: int) -> tuple[tuple[Event, ...], list[str]]:
    """One event for each name, over the panel's years and the horizon; and any warnings."""
    if not panel.timeline.is_dated:
        raise InputError("--holidays needs dates, and the times are plain numbers.")
    library = import_extra("holidays", extra="holidays", purpose="--holidays")
    calendar, moments = panel.timeline.calendar, panel.timeline.moments
    ends = np.append(
        moments.min(), calendar.moments(calendar.steps(moments.max(keepdims=True)) + horizon + 1)
    )
    first, last = (ends.astype("M8[us]").astype("M8[Y]").astype(int) + 1970).tolist()
    code, _, region = place.upper().partition("-")
    try:
        country = library.country_holidays(code, years=last)
    except NotImplementedError as error:
        raise InputError(
            f"--holidays {place}: {error}. Use an ISO 3166 code, such as US, GB or DE-BY."
        ) from error
    regions = {name.upper(): name for name in (*country.subdivisions, *country.subdivisions_aliases)}
    if region and region not in regions:
        known = f"Its regions are {listing(country.subdivisions, 60)}" if regions else "It has no regions"
        raise InputError(f"--holidays {place}: {code} has no such region. {known}.")

    found = library.country_holidays(code, subdiv=regions.get(region), years=range(first - 1, last + 2))
    days: dict[str, list[int]] = {}
    for date in sorted(found):
        for name in found.get_list(date):
            # A day off in lieu acts as the holiday itself does.
            days.setdefault(name.partition(" (")[0], []).append(int(np.datetime64(date, "D").astype(int)))
    events = tuple(
        Event(name, "holiday", np.array(days[name]), np.zeros(len(days[name]), int)) for name in sorted(days)
    )
    if region:
        return events, []

    # Holidays that most regions keep, and the country as a whole does not, are probably the user's too.
    local = [library.country_holidays(code, subdiv=name, years=last) for name in country.subdivisions]
    dates = [(date, name) for one in local for date, name in one.items() if date not in country]
    common = dict(
        entry for entry in sorted(dates) if 2 * sum(date == entry[0] for date, _ in dates) > len(local)
    )
    if not common:
        return events, []
    examples = listing((f"{code}-{name}" for name in country.subdivisions), 4)
    return events, [
        f"--holidays {code} lacks {listing(common.values(), 3)}, which most of its regions keep. "
        f"Name the region: {examples}."
    ]
