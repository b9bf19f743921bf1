"""What the rows before and after say of a row."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array

# A neighbour's weight falls so with each row. None is 1: a mean of all other rows would give a row away.
DECAYS = (0.3, 0.7, 0.9, 0.98)
# A column follows the rows' order from this correlation of neighbours on, and this many standard errors.
MIN_CORRELATION, SIGNIFICANT = 0.15, 4.0


@dataclass(frozen=True, eq=False)
class RowOrder:
    """For rows that are sorted by `series`, and by `times` within each."""

    series: Array
    times: Array

    def shifted(self, values: Array, step: int) -> Array:
        """Each row's value from `step` rows later; NaN past the end of its series."""
        return self._at(values, np.arange(len(values)), np.full(len(values), step), np.nan)

    def is_followed_by(self, values: Array) -> bool:
        """Whether a standardised column is like itself in the next row."""
        products = values * self.shifted(values, 1)
        pairs = np.count_nonzero(~np.isnan(products))
        return bool(np.nansum(products) > max(MIN_CORRELATION * pairs, SIGNIFICANT * np.sqrt(pairs)))

    def reaches(self, observed: Array) -> Array:
        """[2, row]: how many rows before and after it the nearest other observed ones are."""
        count, rows = len(observed), np.arange(len(observed))
        places = np.concatenate([[-count], np.flatnonzero(observed), [2 * count]])
        before, after = np.searchsorted(places, rows) - 1, np.searchsorted(places, rows, "right")
        return np.array([rows - places[before], places[after] - rows])

    def interpolated(self, values: Array, rows: Array, reaches: Array) -> Array:
        """The straight line in time between the nearest values at these reaches or beyond. NaN if none."""
        nearest = self.reaches(~np.isnan(values)) * np.isnan(values)
        sides = []
        for side, sign in enumerate((-1, 1)):
            steps = reaches[side] + nearest[side, np.clip(rows + sign * reaches[side], 0, len(values) - 1)]
            value, time = (self._at(part, rows, sign * steps, np.nan) for part in (values, self.times))
            sides.append((value, np.abs(time - self.times[rows])))
        (before, since), (after, until) = sides
        share = np.divide(since, since + until, out=np.full(len(rows), 0.5), where=since + until > 0)
        line = before + share * (after - before)
        return np.where(np.isnan(line), np.where(np.isnan(before), after, before), line)

    def averages(self, values: Array, rows: Array, reaches: Array) -> Array:
        """[row, decay]: means of the values at these reaches and beyond, which fade to 0 in a long gap."""
        averages = []
        for decay in DECAYS:
            sums = np.zeros((2, len(rows)))
            for reach, sign in zip(reaches, (-1, 1), strict=True):
                for total, part in zip(sums, (np.nan_to_num(values), 1.0 - np.isnan(values)), strict=True):
                    running = self._running_sums(part, decay, sign)
                    total += decay ** (reach - 1) * self._at(running, rows, sign * reach, 0)
            averages.append(sums[0] / (sums[1] + 1))
        return np.transpose(averages)

    def _running_sums(self, values: Array, decay: float, sign: int) -> Array:
        """Σ decayᵏ·values[i + sign·k] over k ≥ 0 within a series. Each pass doubles the number of terms."""
        sums, series, reach = values[::sign].copy(), self.series[::sign], 1
        while reach < len(sums) and (weight := decay**reach) > 1e-6:
            sums[:-reach] += weight * sums[reach:] * (series[reach:] == series[:-reach])
            reach *= 2
        return sums[::sign]

    def _at(self, values: Array, rows: Array, steps: Array, outside: float) -> Array:
        places = np.clip(rows + steps, 0, len(values) - 1)
        inside = (places == rows + steps) & (self.series[places] == self.series[rows])
        return np.where(inside, values[places], outside)
