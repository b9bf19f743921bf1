"""Named days, as a reader finds them and a forecast takes them."""

from dataclasses import dataclass
from typing import Literal

from sparsecli.core.arrays import Integers


@dataclass(frozen=True, eq=False)
class Event:
    """All the days of one holiday, event or recurring peak, counted from 1970."""

    name: str
    kind: Literal["holiday", "event", "peak"]
    days: Integers
    offsets: Integers
    """How far each day lies from the event's own date."""
