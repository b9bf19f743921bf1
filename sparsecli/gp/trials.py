"""Forecasts of a sample of the panel from earlier origins, and what their errors say."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsecli.core.arrays import Floats
from sparsecli.core.progress import OrderedMap
from sparsecli.gp.backtest import DECILE_LEVELS, MIN_POINTS, pinball_loss
from sparsecli.gp.pieces import forecast_in_pieces
from sparsecli.gp.series import Forecast, ForecastSettings, Series

# A trial holds out at most this share of a series, and the origins differ by up to one horizon.
MAX_HELD_OUT_SHARE = 0.25
_ORIGINS = (1.0, 1.5, 2.0)
# The series share their shocks, so however many they are, a width's logarithm has this standard error. What
# lies beyond it is trusted in part, as the trials have less history. Halves of the benchmarks' panels chose
# both.
SHARED_ERROR = 0.1
TRUST = 0.6


class Gain(NamedTuple):
    """The share of the held-out quantile loss that a change saves, and that saving in standard errors."""

    share: float
    score: float


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Series without their last steps, and the values [series, step] that followed."""

    series: list[Series]
    actual: Floats


def hold_out(series: Sequence[Series], horizon: int, window: int) -> HeldOut:
    """Keep at most `window` steps. The origins are staggered, so that one odd stretch cannot decide."""
    horizon = max(1, min(horizon, int(MAX_HELD_OUT_SHARE * np.median([len(one.values) for one in series]))))
    kept, actual = [], []
    for one, origin in zip(series, itertools.cycle(_ORIGINS)):
        size = len(one.values)
        stop = size - max(horizon, min(int(origin * horizon), int(MAX_HELD_OUT_SHARE * size)))
        known = np.flatnonzero(~np.isnan(one.values[: max(0, stop)]))
        if len(known := known[known >= stop - window]) >= MIN_POINTS:
            past = one.between(int(known[0]), stop)
            kept.append(past.with_values(past.values))
            actual.append(one.values[stop : stop + horizon])
    return HeldOut(kept, np.reshape(actual, (len(kept), horizon)))


@dataclass(frozen=True, eq=False)
class Trial:
    """Forecasts of held-out steps, with the deciles as their bounds."""

    forecasts: list[Forecast]
    actual: Floats

    @classmethod
    def of(cls, held_out: HeldOut, settings: ForecastSettings, ordered_map: OrderedMap) -> "Trial":
        """Forecast the held-out steps."""
        settings = dataclasses.replace(settings, horizon=held_out.actual.shape[1], levels=DECILE_LEVELS)
        return cls(list(forecast_in_pieces([(held_out.series, settings)], ordered_map)), held_out.actual)

    def evidence_over(self, other: "Trial") -> float:
        """The median of the nats by which each series' past is likelier than under the other's priors."""
        pairs = (
            (f.explanation.weights, g.explanation.weights)
            for f, g in zip(self.forecasts, other.forecasts, strict=True)
        )
        return float(np.median([theirs.nats - ours.nats for ours, theirs in pairs if ours and theirs] or [0]))

    def gain_over(self, other: "Trial") -> Gain:
        """Each series' loss counts in the width that the other gave it, which the outcome cannot sway."""
        ours, theirs = (
            np.array([pinball_loss(f.steps, y) for f, y in zip(trial.forecasts, self.actual, strict=True)])
            for trial in (self, other)
        )
        widths = np.array([(f.steps.upper - f.steps.lower)[:, -1].mean() for f in other.forecasts])
        scored = ~np.isnan(ours + theirs)
        if np.count_nonzero(usable := (widths > 0) & scored.any(axis=1)) < 2:
            return Gain(0, 0)
        ours, theirs = (
            np.where(scored, loss, 0).sum(axis=1)[usable] / widths[usable] for loss in (ours, theirs)
        )
        gains = theirs - ours
        error = gains.std(ddof=1) / math.sqrt(len(gains))
        return Gain(float(gains.sum() / theirs.sum()), float(gains.mean() / error)) if error else Gain(0, 0)

    def widths(self, horizon: int) -> Floats | None:
        """For each step, the factor on the intervals' width that would make the 80% ones hold 80%.

        It is a power of the step, fitted to the octaves of the held-out steps and constant after them.
        """
        ratios = []
        for forecast, actual in zip(self.forecasts, self.actual, strict=True):
            _, median, lower, upper = forecast.steps
            reach = np.where(actual > median, upper[:, -1] - median, median - lower[:, -1])
            if forecast.explanation.likelihood == "gaussian" and (reach > 0).all():
                ratios.append(np.abs(actual - median) / reach)
        steps = np.arange(1, self.actual.shape[1] + 1)
        table, octaves = np.reshape(ratios, (-1, len(steps))), np.log2(steps).astype(int)
        points = []
        for octave in np.unique(octaves):
            errors = table[:, octaves == octave]
            if len(errors := errors[errors > 0]) >= MIN_POINTS:
                place = np.log(steps[octaves == octave]).mean()
                points.append(
                    (place, math.log(np.quantile(errors, DECILE_LEVELS[-1] / 100)), len(errors) ** 0.25)
                )
        if not points:
            return None
        places, logarithms, weights = np.transpose(points)
        line = np.polyfit(places, logarithms, min(1, len(points) - 1), w=weights)
        found = np.polyval(line, np.log(np.minimum(np.arange(1, horizon + 1), len(steps))))
        error = math.sqrt(SHARED_ERROR**2 + 0.5 / len(table))
        factors: Floats = np.exp(TRUST * (found - np.clip(found, -error, error)))
        return None if (factors == 1).all() else factors
