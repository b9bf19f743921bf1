"""What the user says about the series in a table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SeriesRequest:
    """The table flags of `forecast`, under their own names. What is left out is found from the table."""

    time: str | None = None
    value: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    hierarchy: tuple[str, ...] = ()
    regressor: tuple[str, ...] = ()
    available: str | None = None
    frequency: str | None = None
    date_format: str | None = None
    timezone: str | None = None
    aggregate: str | None = None
    absent: str = "gap"
