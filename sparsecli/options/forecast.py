"""Options of `sparsecli forecast`."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from sparsecli.core.frequency import parse_frequency
from sparsecli.options.base import flag
from sparsecli.options.kinds import Levels
from sparsecli.options.table import TableOptions

MAX_HORIZON = 20_000


class ForecastOptions(TableOptions):
    """Forecast each series of a table, with prediction intervals.

    The time column, the value columns, the calendar and the seasons are found from the table.
    """

    command = "forecast"
    input_name = "TABLE"
    input_help = "CSV (also gzipped), Excel or Parquet files; - is standard input."
    exports = (".csv",)
    examples = (
        "sparsecli forecast sales.csv --horizon 12 -o forecast.csv --plot forecast.png",
        "sparsecli forecast orders.csv --id store --id product --aggregate sum --frequency day --absent zero",
        "sparsecli forecast shop.csv --regressor price --future plan.csv --events fairs.csv --holidays US",
        "sparsecli forecast trips.csv --hierarchy State/Region --hierarchy Purpose",
        "sparsecli forecast traffic.csv --backtest 5",
    )

    horizon: int | None = flag(
        None, "Steps to forecast. Without it: one season, or 10 steps.", ge=1, le=MAX_HORIZON
    )
    level: Levels = flag(
        (80.0, 95.0),
        "Coverage of a prediction interval, in percent.",
        metavar="PERCENT",
        min_length=1,
        max_length=50,
    )
    period: tuple[Annotated[float, Field(ge=1, le=1e6)], ...] = flag(
        (),
        "Length of a season in steps; 1 means none. Without it: from the calendar and the data.",
        max_length=8,
    )
    kernel: Literal["auto", "gsm", "sm", "ss"] = flag(
        "auto",
        "auto: trend, seasons and the cycles that earn their place. gsm: grid spectral mixture. "
        "sm: spectral mixture. ss: sparse spectrum.",
    )
    likelihood: Literal["auto", "gaussian", "counts"] = flag(
        "auto",
        "auto: counts for whole numbers that are small or often zero. gaussian also takes zeros and negative "
        "values as they are.",
    )
    min: float | None = flag(None, "No forecast or bound goes below this.", metavar="NUMBER")
    max: float | None = flag(
        None,
        "No forecast or bound goes above this. Without it: 100 for a column of percentages.",
        metavar="NUMBER",
    )
    pool: Literal["auto", "never"] = flag(
        "auto",
        "auto: the series of a table learn from each other, where held-out steps show that it helps. "
        "never: each is fitted alone.",
    )
    hierarchy: tuple[str, ...] = flag(
        (),
        "Id columns that nest, the coarsest first, as in State/Region. Every level is forecast, "
        "and they add up.",
        metavar="COLUMNS",
    )
    samples: int | None = flag(None, "Also draw this many joint paths of each series.", ge=1, le=100_000)
    regressor: tuple[str, ...] = flag(
        (),
        "A column of numbers or categories that explains the value. Its future is in --future, or in the "
        "last rows, where the value is blank.",
        metavar="COLUMN",
    )
    future: Path | None = flag(None, "A table of times and the regressors' future values.", metavar="FILE")
    events: Path | None = flag(
        None,
        "A table of dates and names, with optional columns before and after (in days) and ids.",
        metavar="FILE",
    )
    holidays: str | None = flag(
        None, "Learn the effect of public holidays, as in US, DE or DE-BY.", metavar="COUNTRY"
    )
    allow_negative: bool = flag(False, "Let a series that was never negative be forecast below zero.")
    backtest: int | None = flag(
        None, "Also forecast from this many earlier origins, and score those forecasts.", ge=1, le=1000
    )

    time: str | None = flag(None, "The column of times.", metavar="COLUMN", panel="Table")
    value: tuple[str, ...] = flag((), "A column to forecast.", metavar="COLUMN", panel="Table")
    id: tuple[str, ...] = flag((), "A column that tells the series apart.", metavar="COLUMN", panel="Table")
    available: str | None = flag(
        None,
        "A column that is 0 or no where nothing could be sold: stock-outs and closed days.",
        metavar="COLUMN",
        panel="Table",
    )
    stamp: Literal["start", "end"] | None = flag(
        None,
        "Whether a time starts or ends its step, for holidays and events. Without it: by the column's name; "
        "else a month's last days, and weeks dated Friday to Sunday, end theirs.",
        panel="Table",
    )
    frequency: str | None = flag(
        None,
        "The step: hour, day, weekday, week, month, quarter, year, a multiple such as 15min, or a number.",
        metavar="STEP",
        panel="Table",
    )
    date_format: str | None = flag(
        None, "How dates are written, such as %d/%m/%Y.", metavar="FORMAT", panel="Table"
    )
    timezone: str | None = flag(
        None,
        "The zone whose clock changes the times follow, such as Europe/Berlin.",
        metavar="ZONE",
        panel="Table",
    )
    aggregate: Literal["sum", "mean"] | None = flag(
        None, "How to combine rows that fall on one step.", panel="Table"
    )
    absent: Literal["gap", "zero"] = flag(
        "gap", "What a step without a row means: unknown, or zero.", panel="Table"
    )

    @field_validator("frequency")
    @classmethod
    def _known_frequency(cls, frequency: str) -> str:
        parse_frequency(frequency)
        return frequency

    @field_validator("timezone")
    @classmethod
    def _known_timezone(cls, timezone: str) -> str:
        import zoneinfo

        try:
            zoneinfo.ZoneInfo(timezone)
        except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"'{timezone}' is not a time zone such as Europe/Berlin.") from None
        return timezone

    @field_validator("period")
    @classmethod
    def _resolvable_periods(cls, periods: tuple[float, ...]) -> tuple[float, ...]:
        if any(1 < period < 2 for period in periods):
            raise ValueError("a season lasts at least 2 steps; 1 means no season.")
        return tuple(sorted(set(periods)))

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError(f"min must be below max, and {self.min:g} is not below {self.max:g}.")
        if self.likelihood == "counts" and self.kernel != "auto":
            raise ValueError(f"the kernel {self.kernel} needs the likelihood gaussian.")
        if self.likelihood == "counts" and (
            self.allow_negative or (self.min or 0) < 0 or (self.max or 0) < 0
        ):
            raise ValueError("counts are never negative. Use the likelihood gaussian.")
        if self.future and not (self.regressor or self.available):
            raise ValueError("future needs a regressor, or available, to name its columns.")
        return self

    @property
    def seasons(self) -> tuple[float, ...] | None:
        """The periods that were given, without the 1 that means none; None if none was given."""
        return tuple(period for period in self.period if period > 1) if self.period else None
