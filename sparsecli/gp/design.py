"""From a series to the vectors that the evidence sees, and from the model's answers back."""

from dataclasses import dataclass
from functools import cached_property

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


@dataclass(frozen=True, eq=False)
class SeriesDesign:
    """A series under one transform, with its spikes set aside and its level shifts as regressors.

    The modelled steps run from `first` to `stop`, the first and last that are observed and not spikes.
    """

    series: Series
    horizon: int
    transform: BoxCox = BoxCox()  # noqa: RUF009
    spikes: tuple[int, ...] = ()
    shifts: tuple[int, ...] = ()
    differenced: bool = True

    @cached_property
    def kept(self) -> Flags:
        """Which of the series' steps are modelled as observations."""
        kept = ~np.isnan(self.series.values)
        kept[list(self.spikes)] = False
        return kept

    @cached_property
    def first(self) -> int:
        """The first modelled step."""
        return int(self.kept.argmax())

    @cached_property
    def stop(self) -> int:
        """The step after the last modelled one."""
        return len(self.kept) - int(self.kept[::-1].argmax())

    @cached_property
    def sampling(self) -> Sampling:
        """The pattern of the modelled steps."""
        return Sampling(self.kept[self.first : self.stop], self.differenced)

    @cached_property
    def levels(self) -> Floats:
        """The transformed values of the modelled steps."""
        return self.transform.forward(
            fill_gaps(self.series.values[self.first : self.stop], self.sampling.observed)
        )

    @cached_property
    def scale(self) -> float:
        """The unit of the modelled vector: the root mean square of the values, or of their ordinary steps."""
        vector = self.levels[self.sampling.observed]
        if self.differenced:
            vector = vector[1:] - vector[:-1]
            if self.shifts:
                ranks = np.searchsorted(np.flatnonzero(self.kept), self.shifts)
                vector = np.delete(vector, ranks[(ranks > 0) & (ranks <= len(vector))] - 1)
        return float(np.sqrt(vector @ vector / max(1, len(vector))))

    @cached_property
    def regressor_units(self) -> Floats:
        """What each of the series' regressors is multiplied by; 0 for one that never varied."""
        if self.series.regressors is None:
            return np.zeros(0)
        history = self.series.regressors[:, self.first : self.stop]
        variation = np.diff(history) if self.differenced else history - history.mean(axis=1, keepdims=True)
        size = np.sqrt(np.square(variation).mean(axis=1))
        varies = np.ptp(history, axis=1) > 0
        units: Floats = np.divide(EFFECT_STD, size, out=np.zeros_like(size), where=varies)
        return units

    @cached_property
    def effects(self) -> dict[str, Floats]:
        """The scaled regressors of each kind, from `first` to the end of the horizon."""
        steps = slice(self.first, len(self.kept) + self.horizon)
        effects = {}
        if self.series.regressors is not None:
            regressors = self.series.regressors[:, steps]
            centre = regressors[:, : self.stop - self.first].mean(axis=1, keepdims=True)
            effects["regressors"] = (regressors - centre) * self.regressor_units[:, None]
        if self.series.holidays is not None:
            effects["holidays"] = EFFECT_STD * self.series.holidays[:, steps]
        if self.shifts:
            width = EFFECT_STD * max(1.0, float(np.ptp(self.levels)) / self.scale)
            effects["shifts"] = width * (np.arange(steps.start, steps.stop) >= np.array(self.shifts)[:, None])
        return effects

    @cached_property
    def observations(self) -> Observations:
        """What the evidence sees."""
        count = len(self.levels)
        none = np.zeros((0, len(self.kept) + self.horizon - self.first))
        regressors = np.concatenate([none, *self.effects.values()])
        vectors, future = (
            np.concatenate((self.levels[None] / self.scale, regressors[:, :count])),
            regressors[:, count:],
        )
        if self.differenced:
            vectors, future = vectors[:, 1:] - vectors[:, :-1], future - regressors[:, count - 1, None]
        return Observations(vectors, self.sampling, future)

    def effect_paths(self, coefficients: Floats) -> dict[str, Floats]:
        """The sum of each kind of regressor under these coefficients, in the modelled vector's unit."""
        paths, start = {}, 0
        for name, rows in self.effects.items():
            paths[name] = coefficients[start : start + len(rows)] @ rows
            start += len(rows)
        return paths
