"""The spellings of `--frequency`."""

import re

_UNITS = {
    "number": ("",),
    "second": ("s", "sec"),
    "minute": ("min", "t"),
    "hour": ("h", "hourly"),
    "day": ("d", "daily"),
    "weekday": ("b", "business", "businessday"),
    "week": ("w", "weekly"),
    "month": ("m", "ms", "me", "monthly"),
    "quarter": ("q", "qs", "qe", "quarterly"),
    "year": ("y", "ys", "ye", "a", "yearly", "annual"),
}
_WHOLE_UNITS = ("day", "weekday", "week", "month", "quarter", "year")


def parse_frequency(text: str) -> tuple[float, str]:
    """'15min' gives (15, 'minute'). pandas' short names, such as D, W and MS, are understood too."""
    if match := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)?\s*([a-z]*)", text.strip().lower()):
        count, word = float(match[1] or 1), match[2]
        if match[1] and text.strip().endswith(("m", "ms")):
            raise ValueError(
                f"'{text}' is ambiguous. Write the unit out, as in {match[1]}min or {match[1]}month."
            )
        for unit, spellings in _UNITS.items():
            fits = count.is_integer() if unit in _WHOLE_UNITS else True
            if (
                word in (unit, unit + "s", *spellings)
                and count > 0
                and fits
                and (unit != "weekday" or count == 1)
            ):
                return count, unit
    raise ValueError(
        f"'{text}' is not a step. Use hour, day, weekday, week, month, quarter or year, "
        "a multiple such as 15min or 2week, or a number."
    )
