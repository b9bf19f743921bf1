"""What goes into a forecast, and what comes out."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from sparsecli.core.arrays import Flags, Floats, Integers
from sparsecli.core.events import Event
from sparsecli.gp.loadings import LoadingPrior, SharedShapes
from sparsecli.gp.pooled_priors import Priors, WeightMove

Status = Literal["ok", "fallback", "not_converged", "failed"]
YEAR_DAYS = 365.25
MAX_SEARCHED_PERIODS = 2
NO_STEPS: Integers = np.zeros(0, dtype=np.intp)


@dataclass(frozen=True, eq=False)
class Series:
    """Values on a regular grid, with NaN at gaps. The first and the last value are not gaps.

    The horizon starts after `lead` further steps. The other arrays run over the values' steps, those steps,
    and then the horizon's.
    """

    values: Floats
    regressors: Floats | None = None
    """[regressor, step]"""
    lead: int = 0
    spans: Floats | None = None
    """[2, step]: when each step starts and stops, in days since 1970 on the local clock."""
    events: tuple[Event, ...] = ()
    closed: Flags | None = None
    """The steps at which nothing can be sold."""
    minimum: float | None = None
    """Without one, a series that was never negative stays so."""
    maximum: float = math.inf
    key: int = 0
    """It gives the series random draws of its own."""
    drift: float = 0.0
    """If it is a slow seller, the change in the logarithm of its demand with each step."""
    start: int = 0
    """The step of its first value, on the calendar of its panel."""
    ids: tuple[str, ...] = ()
    coverage: Floats | None = None
    """For a sum, the share of its parts that had started by each step of the history."""
    shapes: SharedShapes | None = None
    loadings: LoadingPrior | None = None

    @property
    def stop(self) -> int:
        """The panel's step after its last value."""
        return self.start + len(self.values)

    def before(self, step: int) -> "Series":
        """As it stood before this step of the panel, where its horizon then starts. It may be empty."""
        values = self.values[: max(0, step - self.start)]
        if not len(values):
            return Series(values)
        return dataclasses.replace(self, values=values, lead=step - self.start - len(values)).with_values(
            values
        )

    def between(self, start: int, stop: int) -> "Series":
        """The values of these steps, with all that is known about them and about later steps."""
        return dataclasses.replace(
            self.at(slice(start, None)),
            values=self.values[start:stop],
            lead=self.lead if stop == len(self.values) else 0,
            start=self.start + start,
            coverage=None if self.coverage is None else self.coverage[start:],
        )

    def at(self, steps: slice | Integers) -> "Series":
        """The same values, with what is known about these steps."""
        return dataclasses.replace(
            self,
            regressors=None if self.regressors is None else self.regressors[:, steps],
            spans=None if self.spans is None else self.spans[:, steps],
            closed=None if self.closed is None else self.closed[steps],
            shapes=None if self.shapes is None else self.shapes.at(steps),
        )

    def with_values(self, values: Floats) -> "Series":
        """Other values for the same steps. Gaps at the end become part of the lead."""
        stop = len(values) - int((~np.isnan(values[::-1])).argmax())
        return dataclasses.replace(self, values=values[:stop], lead=self.lead + len(self.values) - stop)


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
    likelihood: Literal["auto", "gaussian", "counts"] = "auto"
    samples: int = 0
    seed: int = 0
    steps_per_year: float | None = None
    """None if the times are no dates."""
    adds_year: bool = False
    """Whether to learn the year too, beside the calendar's seasons of steps shorter than a day."""
    pools: bool = True
    """Whether the series may learn from each other."""
    priors: Priors = dataclasses.field(default_factory=dict)
    """What the panel says about the atoms' weights."""
    widths: Floats | None = None
    """What the panel's errors say about the intervals: a factor for each step."""
    borrows_below: float = 0
    """Series with fewer steps than this take the panel's shapes."""
    couples_draws: bool = False
    """Whether series that moved together get paths that do. Their horizons must start together."""

    @property
    def probabilities(self) -> tuple[float, ...]:
        """Of the median, the lower bounds and the upper bounds."""
        return (0.5, *(0.5 + side * level / 200 for side in (-1, 1) for level in self.levels))

    @property
    def season_count(self) -> int:
        """The most seasons that one series can have, and at least 1."""
        if self.periods is not None:
            return max(1, len(self.periods))
        return (len(self.calendar_periods) or MAX_SEARCHED_PERIODS) + self.adds_year


class Components(NamedTuple):
    """Parts that add up to the fit and then to the forecast, over the modelled steps and the horizon."""

    trend: Floats
    season: Floats
    """[period, step]"""
    spectral: Floats
    transient: Floats
    regressors: Floats
    holidays: Floats
    events: Floats
    outliers: Floats

    @classmethod
    def of_trend(cls, trend: Floats) -> "Components":
        """A trend and nothing else."""
        zeros = np.zeros(len(trend))
        return cls(trend, np.zeros((0, len(trend))), zeros, zeros, zeros, zeros, zeros, zeros.copy())

    @classmethod
    def of_running_sums(cls, sums: Floats, outliers: Floats) -> "Components":
        """Each component is what it adds, in the input's units, to the trend and those before it."""
        parts = sums[1:] - sums[:-1]
        return cls(sums[0], parts[:-5], parts[-5], parts[-4], parts[-3], parts[-2], parts[-1], outliers)


@dataclass(eq=False)
class Explanation:
    """What was learned about one series. Each stage of a forecast adds what it found."""

    components: Components
    status: Status = "ok"
    message: str = ""
    likelihood: Literal["gaussian", "counts"] = "gaussian"
    periods: tuple[float, ...] = ()
    cycles: tuple[float, ...] = ()
    """The periods of the spectral atoms that entered."""
    first_modelled: int = 0
    """Earlier steps lie before the launch, or outside the window that was fitted."""
    outliers: Integers = dataclasses.field(default_factory=NO_STEPS.copy)
    shifts: Integers = dataclasses.field(default_factory=NO_STEPS.copy)
    """The first step of each new level."""
    stockouts: Integers = dataclasses.field(default_factory=NO_STEPS.copy)
    """The steps of improbable runs of zeros, which were taken as gaps."""
    launch: int = 0
    """The first step after leading zeros that were left out."""
    discontinued: int | None = None
    """The first of the zeros with which the series seems to have ended."""
    returns: int = 0
    """How many negative values were taken for returns."""
    follows_clock: bool = False
    """Whether the seasons were moved with a clock change."""
    spectrum: Floats | None = None
    effects: Floats | None = None
    """The change in the value for one unit of each regressor, at a typical level; NaN along a curve."""
    calendar_effects: tuple[str, ...] = ()
    """The names of the holidays, events and recurring peaks that have an effect of their own."""
    weights: WeightMove | None = None
    borrows: bool = False
    """Whether it took the panel's shapes."""

    def move(self, steps: int) -> None:
        """Count from so many steps earlier."""
        self.first_modelled += steps
        self.outliers, self.shifts, self.stockouts = (
            self.outliers + steps,
            self.shifts + steps,
            self.stockouts + steps,
        )
        self.launch += steps if self.launch else 0
        self.discontinued = None if self.discontinued is None else self.discontinued + steps


class Summary(NamedTuple):
    """A distribution at each step: the mean and median [step], and the bounds [step, level]."""

    mean: Floats
    median: Floats
    lower: Floats
    upper: Floats


class Support(NamedTuple):
    """What reconciliation must respect: each step's bounds, whole numbers, and each step's variance."""

    lower: Floats
    upper: Floats
    is_whole: bool
    variance: Floats


@dataclass(frozen=True, eq=False)
class Forecast:
    """The forecast of one series."""

    steps: Summary
    totals: Summary
    """Of the sum up to each step."""
    samples: Floats
    """Joint paths [draw, step]."""
    explanation: Explanation
    support: Support | None = None
    """In a hierarchy, unless the series failed."""


Spool = Callable[[Iterator[Forecast]], Iterator[Forecast]]
"""Takes in all the forecasts, perhaps onto a disk, and then gives them back in their order."""
