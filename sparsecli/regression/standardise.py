"""Features in any units, with gaps and repeats, as standardised columns that differ from each other."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array

# A column is constant if it varies by less than this share of its size, and repeats another if they differ,
# once standardised, by less than this.
CONSTANT, REPEAT = 1e-13, 1e-7


@dataclass(frozen=True, eq=False)
class Scaling:
    """The standardised columns are (x − centres)/scales of the features `used`."""

    used: Array
    fills: Array
    centres: Array
    scales: Array
    constant: Array
    repeats: dict[int, int]
    """Each feature that repeats an earlier one, in any units, and that one."""

    def apply(self, x: Array) -> Array:
        """A gap gets the column's mean."""
        values = x.take(self.used, axis=1).astype(np.result_type(x, self.centres), copy=False)
        np.copyto(values, self.fills, where=np.isnan(values))
        values -= self.centres
        values /= self.scales
        return values


def standardised(x: Array, *, centre: bool = True) -> tuple[Array, Scaling]:
    """The columns with a mean square of 1 and, if `centre`, a mean of 0."""
    fills = x.mean(axis=0)
    if np.isnan(fills).any():
        gaps = np.isnan(x)
        fills = np.nansum(x, axis=0) / np.maximum((~gaps).sum(axis=0), 1)
        x = np.where(gaps, fills, x)
    centres = fills * centre
    columns = x - centres
    scales = np.sqrt(np.einsum("ij,ij->j", columns.conj(), columns).real / len(x))
    varies = scales > CONSTANT * np.abs(centres)
    columns /= np.where(varies, scales, 1)
    repeats = _repeats(columns, np.flatnonzero(varies))
    used = np.setdiff1d(np.flatnonzero(varies), list(repeats)).astype(int)
    scaling = Scaling(used, fills[used], centres[used], scales[used], np.flatnonzero(~varies), repeats)
    return columns if len(used) == len(scales) else columns[:, used], scaling


def _repeats(columns: Array, candidates: Array) -> dict[int, int]:
    """Sorting by a random projection puts equal columns side by side."""
    keys = np.abs(np.random.default_rng(0).standard_normal(len(columns)) @ columns)[candidates]
    order, repeats = np.argsort(keys, kind="stable"), {}
    edges = np.flatnonzero(
        np.diff(keys[order], prepend=-np.inf, append=np.inf) > REPEAT * len(columns) ** 0.5
    )
    for run in np.flatnonzero(np.diff(edges) > 1):
        originals: list[int] = []
        for feature in np.sort(candidates[order[edges[run] : edges[run + 1]]]).tolist():
            overlaps = np.abs(columns[:, feature].conj() @ columns[:, originals]) / len(columns)
            if (overlaps > 1 - 1e-12).any():
                repeats[feature] = originals[overlaps.argmax()]
            else:
                originals.append(feature)
    return repeats
