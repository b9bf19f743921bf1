"""From a series to the vectors that the evidence sees, and from the model's answers back."""

import copy
import math

import numpy as np

from sparsecli.core.arrays import Flags, Floats
from sparsecli.gp.evidence import Observations
from sparsecli.gp.precision import Sampling
from sparsecli.gp.series import Series
from sparsecli.gp.transform import BoxCox

# An effect's prior standard deviation, in typical steps of the series: for a holiday, a typical step of a
# regressor, or a shift across the series' range. Narrower would shrink an effect that was seen only once.
EFFECT_STD = 3.0


def fill_gaps(values: Floats, observed: Flags) -> Floats:
    """Straight lines across the gaps."""
    if observed.all():
        return values
    steps = np.arange(len(values))
    return np.interp(steps, steps[observed], values[observed])


class SeriesDesign:
    """A series under one transform, with its spikes set aside and its level shifts as regressors.

    The modelled steps run from `first` to `stop`, the first and last that are observed and not spikes.
    """

    def __init__(
        self,
        series: Series,
        horizon: int,
        transform: BoxCox = BoxCox(),  # noqa: B008
        *,
        spikes: tuple[int, ...] = (),
        shifts: tuple[int, ...] = (),
        differenced: bool = True,
    ) -> None:
        self.series, self.horizon, self.differenced = series, horizon, differenced
        self.spikes, self.shifts = spikes, shifts
        self.kept: Flags = ~np.isnan(series.values)
        """Which of the series' steps are modelled as observations."""
        if spikes:
            self.kept[list(spikes)] = False
        self.first, self.stop = int(self.kept.argmax()), len(self.kept) - int(self.kept[::-1].argmax())
        self.sampling = Sampling(self.kept[self.first : self.stop], differenced)
        self._values = fill_gaps(series.values[self.first : self.stop], self.sampling.observed)
        self.regressor_units = self._regressor_units()
        """What each of the series' regressors is multiplied by; 0 for one that never varied."""
        self._set_transform(transform)

    def under(self, transform: BoxCox) -> "SeriesDesign":
        """This design with another transform."""
        if transform == self.transform:
            return self
        design = copy.copy(self)
        design._set_transform(transform)
        return design

    def without(self, spikes: tuple[int, ...], shifts: tuple[int, ...]) -> "SeriesDesign":
        """This design with further anomalies set aside."""
        return SeriesDesign(
            self.series,
            self.horizon,
            self.transform,
            spikes=self.spikes + spikes,
            shifts=self.shifts + shifts,
        )

    def effect_paths(self, coefficients: Floats) -> dict[str, Floats]:
        """The sum of each kind of regressor under these coefficients, in the modelled vector's unit."""
        paths, start = {}, 0
        for name, rows in self._effects.items():
            paths[name] = coefficients[start : start + len(rows)] @ rows
            start += len(rows)
        return paths

    def _set_transform(self, transform: BoxCox) -> None:
        self.transform = transform
        self.levels = transform.forward(self._values)
        """The transformed values of the modelled steps."""
        self.scale = self._scale()
        """The unit of the modelled vector: the root mean square of the values, or of their ordinary steps."""
        self._effects = self._scaled_effects()
        self.observations = self._observations()

    def _scale(self) -> float:
        vector = self.levels[self.sampling.observed]
        if self.differenced:
            vector = vector[1:] - vector[:-1]
            if self.shifts:
                ranks = np.searchsorted(np.flatnonzero(self.kept), self.shifts)
                vector = np.delete(vector, ranks[(ranks > 0) & (ranks <= len(vector))] - 1)
        return math.sqrt(vector @ vector / max(1, len(vector)))

    def _regressor_units(self) -> Floats:
        if self.series.regressors is None:
            return np.zeros(0)
        history = self.series.regressors[:, self.first : self.stop]
        variation = np.diff(history) if self.differenced else history - history.mean(axis=1, keepdims=True)
        size = np.sqrt(np.square(variation).mean(axis=1))
        varies = np.ptp(history, axis=1) > 0
        units: Floats = np.divide(EFFECT_STD, size, out=np.zeros_like(size), where=varies)
        return units

    def _scaled_effects(self) -> dict[str, Floats]:
        """The regressors of each kind, from `first` to the end of the horizon."""
        steps = slice(self.first, len(self.kept) + self.horizon)
        effects = {}
        if self.series.regressors is not None:
            regressors = self.series.regressors[:, steps]
            centre = regressors[:, : self.stop - self.first].mean(axis=1, keepdims=True)
            effects["regressors"] = (regressors - centre) * self.regressor_units[:, None]
        if self.series.holidays is not None:
            effects["holidays"] = EFFECT_STD * self.series.holidays[:, steps]
        if self.shifts:
            width = EFFECT_STD * max(1.0, float(np.ptp(self.levels)) / (self.scale or 1))
            effects["shifts"] = width * (np.arange(steps.start, steps.stop) >= np.array(self.shifts)[:, None])
        return effects

    def _observations(self) -> Observations:
        count = len(self.levels)
        vectors, future = (
            self.levels[None] / (self.scale or 1),
            np.zeros((0, self.horizon + len(self.kept) - self.stop)),
        )
        if self._effects:
            regressors = np.concatenate(list(self._effects.values()))
            vectors = np.concatenate((vectors, regressors[:, :count]))
            future = regressors[:, count:] - self.differenced * regressors[:, count - 1, None]
        if self.differenced:
            vectors = vectors[:, 1:] - vectors[:, :-1]
        return Observations(vectors, self.sampling, future)
