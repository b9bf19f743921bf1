"""What goes into a forecast, and what comes out."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from sparsecli.core.arrays import Floats, Integers

Status = Literal["ok", "fallback", "not_converged", "failed"]


@dataclass(frozen=True, eq=False)
class Series:
    """Values on a regular grid, with NaN at gaps. The first and the last value are not gaps.

    `regressors` and `holidays` have one row per effect, over the values' steps and then the horizon's.
    The horizon starts after `lead` further steps, which the regressors and holidays cover too.
    """

    values: Floats
    regressors: Floats | None = None
    holidays: Floats | None = None
    lead: int = 0

    def between(self, start: int, stop: int) -> "Series":
        """The values of these steps, with their regressors and all later ones."""
        regressors, holidays = (None if x is None else x[:, start:] for x in (self.regressors, self.holidays))
        return Series(self.values[start:stop], regressors, holidays)


@dataclass(frozen=True)
class ForecastSettings:
    """What is asked of every series."""

    horizon: int
    levels: tuple[float, ...] = (80.0, 95.0)
    kernel: Literal["auto", "gsm", "sm", "ss"] = "auto"
    periods: tuple[float, ...] | None = None
    """Seasons to model, whatever the series' length. None leaves them to the calendar or the data."""
    calendar_periods: tuple[float, ...] = ()
    """Seasons to model if the series is long enough. With none, they are searched for."""
    allow_negative: bool = False


class Components(NamedTuple):
    """Parts that add up to the fit and then to the forecast, over the modelled steps and the horizon."""

    trend: Floats
    season: Floats
    """[period, step]"""
    spectral: Floats
    transient: Floats
    regressors: Floats
    holidays: Floats
    outliers: Floats

    @classmethod
    def of_trend(cls, trend: Floats) -> "Components":
        """A trend and nothing else."""
        zeros = np.zeros(len(trend))
        return cls(trend, np.zeros((0, len(trend))), zeros, zeros, zeros, zeros, zeros)


@dataclass(frozen=True, eq=False)
class Forecast:
    """The forecast of one series: the median [step], and bounds [step, level]."""

    median: Floats
    lower: Floats
    upper: Floats
    components: Components
    status: Status = "ok"
    message: str = ""
    periods: tuple[float, ...] = ()
    cycles: tuple[float, ...] = ()
    """The periods of the spectral atoms that entered."""
    first_modelled: int = 0
    """Earlier steps lie outside the window that was fitted."""
    outliers: Integers = field(default_factory=lambda: np.zeros(0, dtype=np.intp))
    shifts: Integers = field(default_factory=lambda: np.zeros(0, dtype=np.intp))
    """The first step of each new level."""
    spectrum: Floats | None = None
    effects: Floats | None = None
    """The change in the value for one unit of each regressor, at a typical level."""
