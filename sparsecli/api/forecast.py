"""`sparsecli.forecast`."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from sparsecli.core.errors import InputError
from sparsecli.core.result import Report, Result
from sparsecli.gp.arrays import Floats
from sparsecli.gp.series import Series
from sparsecli.gp.spectrum import SPECTRUM_FREQUENCIES
from sparsecli.jobs.forecast import datasets, solve
from sparsecli.options.forecast import ForecastOptions


def forecast(
    values: ArrayLike,
    *,
    horizon: int | None = None,
    period: float | Sequence[float] | None = None,
    level: float | Sequence[float] = (80, 95),
    kernel: str = "auto",
    regressor: ArrayLike | None = None,
    allow_negative: bool = False,
    backtest: int | None = None,
    seed: int = 0,
) -> Result:
    """Forecast evenly spaced values, [step] or [series, step], in which NaN is a gap.

    The forecast starts after the array's last step. `regressor` is [step] or [regressor, step], shared by
    all series, and runs on over the horizon. The result has the datasets of a result file that do not need
    times, and always an axis of series: `result["forecast"][0]` is the first series' forecast.
    """
    keywords = {"horizon": horizon, "period": period, "level": level, "kernel": kernel, "backtest": backtest}
    options = ForecastOptions.from_values(keywords | {"allow_negative": allow_negative, "seed": seed})
    rows = _rows(values, "values")
    regressors = None if regressor is None else _rows(regressor, "regressor")
    if regressors is not None:
        future = regressors.shape[1] - rows.shape[1]
        if future < (horizon or 1) or np.isnan(regressors).any():
            raise InputError("regressor needs a value for every step of the series and of the horizon.")
        horizon = horizon or future
    observed = [np.flatnonzero(~np.isnan(row)) for row in rows]
    spans = [(int(steps[0]), int(steps[-1]) + 1) if len(steps) else (0, 0) for steps in observed]
    series = [Series(row, regressors).between(*span) for row, span in zip(rows, spans, strict=True)]

    with threadpool_limits(1):
        settings = solve.choose_settings(series, options, (), horizon)
        # A series that ends in gaps is forecast through them first.
        leads = [rows.shape[1] - stop if stop else 0 for _, stop in spans]
        forecasts: dict[int, Any] = {}
        for lead in set(leads):
            members = [index for index, other in enumerate(leads) if other == lead]
            longer = dataclasses.replace(settings, horizon=settings.horizon + lead)
            pieces = solve.forecast_in_pieces([series[index] for index in members], longer, map)
            for index, one in zip(members, itertools.chain.from_iterable(pieces), strict=True):
                forecasts[index] = dataclasses.replace(
                    one, median=one.median[lead:], lower=one.lower[lead:], upper=one.upper[lead:]
                )
        ordered = [forecasts[index] for index in range(len(series))]
        scores = (
            list(solve.backtest(series, [one.periods for one in ordered], options, settings, map))
            if options.backtest
            else []
        )

    found = [
        *datasets.forecast_datasets(ordered, settings),
        *datasets.component_datasets(ordered, settings),
        ("level", np.array(settings.levels), ("level",)),
        ("frequency", SPECTRUM_FREQUENCIES.copy(), ("frequency",)),
        *(datasets.backtest_datasets(scores) if scores else ()),
    ]
    report = Report(metrics=dict(datasets.backtest_metrics(scores, settings.levels)) if scores else {})
    arrays, axes = {name: array for name, array, _ in found}, {name: names for name, _, names in found}
    return Result("forecast", arrays, axes, report, {"options": options.settings(), "seed": seed})


def _rows(array: ArrayLike, name: str) -> Floats:
    rows: Floats = np.atleast_2d(np.ma.filled(np.ma.asarray(array, dtype=float), np.nan))
    if rows.ndim != 2 or not rows.size or np.isinf(rows).any():
        raise InputError(f"{name} must be one or two axes of finite numbers, with NaN at gaps.")
    return rows
