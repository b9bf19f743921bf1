"""Gradient delays, from how spokes disagree near the centre of k-space.

A spoke along the unit vector n is measured at k + S·n, for a small symmetric S (Peters et al., Magn. Reson.
Med. 50, 2003). Near the centre all spokes sample the same smooth function, many times over. S is the matrix
under which one band-limited function fits them best, found by variable projection (Golub and Pereyra, 1973).
The shifts along and across a spoke get a matrix each, since some scanners correct one of the two.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.mri.trajectories import sample_step, spoke_directions

MIN_SPOKES, MAX_SPOKES, MAX_COILS = 12, 256, 4
# The samples that are fitted lie within this many cells of the centre. More cost time, and overlap less.
REACH = {2: 2.5, 3: 1.5}
# The fit's ridge, as a share of its largest eigenvalue.
RIDGE = 1e-7
# The coarse image reaches this many fields of view from the centre, with so many points to spare.
FIELD, SPARE_POINTS = 0.7, 3
MAX_STEPS = 12
# Delays are corrected only if they explain this share of the disagreement. Motion explains some too.
MIN_EXPLAINED = 0.2


@dataclass(frozen=True)
class Delays:
    """The weights of `_shift_patterns`, in cycles per pixel."""

    weights: Array
    dimensions: int
    largest: float
    """The largest shift of a spoke, in samples."""

    def corrected(self, trajectory: Array) -> Array:
        """Where the samples [shot, sample, axis] were really taken."""
        own, corrected = trajectory[..., : self.dimensions], trajectory.copy()
        spans = own[:, -1] - own[:, 0]
        directions = spans / np.maximum(np.linalg.norm(spans, axis=1, keepdims=True), 1e-30)
        corrected[..., : self.dimensions] += np.tensordot(self.weights, _shift_patterns(directions), 1)[
            :, None
        ]
        return corrected


def estimate_delays(kspace: Array, trajectory: Array, side: int) -> Delays | None:
    """From spokes [coil, shot, sample] in cycles per pixel, of a body that is about `side` pixels wide."""
    step = sample_step(trajectory)
    is_central = np.linalg.norm(trajectory, axis=-1).min(axis=1) <= 2 * step
    if trajectory.shape[-1] == 3 and np.ptp(trajectory[..., 2], axis=1).max() == 0:
        is_central &= np.abs(trajectory[:, 0, 2]) == np.abs(trajectory[:, 0, 2]).min()
        trajectory = trajectory[..., :2]
    chosen = np.flatnonzero(is_central)
    # Every so-many-th spoke could point the same way.
    chosen = np.random.default_rng(0).permutation(chosen)[:MAX_SPOKES]
    if len(chosen) < MIN_SPOKES or (directions := spoke_directions(trajectory[chosen])) is None:
        return None
    cells, values = side * trajectory[chosen], kspace[:, chosen].astype(np.complex128)
    # The echo's peak gives the delay that all spokes share, which may be several samples.
    along = np.einsum("snd,sd->sn", cells, directions)
    peaks = np.linalg.norm(values, axis=0).argmax(axis=1)
    shared = -float(np.median(along[np.arange(len(along)), peaks]))
    reach = REACH[cells.shape[-1]]
    spokes, samples = np.nonzero(np.abs(along + shared) <= reach)
    inner = values[:, spokes, samples].T
    if not inner.any():
        return None
    left, strengths, _ = np.linalg.svd(inner, full_matrices=False)
    patterns = _shift_patterns(directions)
    fit = _CentreFit(cells[spokes, samples], (left * strengths)[:, :MAX_COILS], patterns[:, spokes], reach)
    if not fit.is_redundant:
        return None
    start = np.zeros(len(patterns))
    undelayed = fit.step(start)[0]
    start[: cells.shape[-1]] = shared
    misfit, weights = fit.minimum(start)
    if misfit > (1 - MIN_EXPLAINED) * undelayed:
        return None
    largest = np.linalg.norm(np.tensordot(weights, patterns, 1), axis=1).max() / (side * step)
    return Delays(weights / side, cells.shape[-1], float(largest))


def _shift_patterns(directions: Array) -> Array:
    """[pattern, spoke, axis]: each entry of S along the spokes, the diagonal first, and then across them."""
    dimensions = directions.shape[1]
    pairs = [(a, a) for a in range(dimensions)] + list(itertools.combinations(range(dimensions), 2))
    shifts = np.zeros((len(pairs), *directions.shape))
    for shift, (a, b) in zip(shifts, pairs, strict=True):
        shift[:, a], shift[:, b] = directions[:, b], directions[:, a]
    along = (shifts * directions).sum(axis=-1, keepdims=True) * directions
    # The diagonal's shifts across a spoke add up to none.
    return np.concatenate([along, (shifts - along)[1:]])


class _CentreFit:
    """Samples [sample, coil] near the centre, as the Fourier sum of a coarse image."""

    def __init__(self, cells: Array, values: Array, patterns: Array, reach: float) -> None:
        self._cells, self._values, self._patterns = cells, values, patterns
        nodes = np.linspace(-FIELD, FIELD, round(2 * FIELD * 2 * reach) + SPARE_POINTS)
        self._places = np.array(list(itertools.product(nodes, repeat=cells.shape[1])))
        self._places = self._places[np.linalg.norm(self._places, axis=1) <= 1.1 * FIELD]
        self.is_redundant = len(cells) > 1.5 * len(self._places)

    def minimum(self, weights: Array) -> tuple[float, Array]:
        """The least misfit that Gauss-Newton steps reach from these weights, and its weights."""
        best = np.inf, weights
        for _ in range(MAX_STEPS):
            misfit, change = self.step(weights)
            has_settled = misfit > 0.999 * best[0]
            best = min(best, (misfit, weights), key=lambda pair: pair[0])
            if has_settled:
                break
            weights = weights + change
        return best

    def step(self, weights: Array) -> tuple[float, Array]:
        """The misfit at these weights, and their change, by Kaufman's Jacobian."""
        cells = self._cells + np.tensordot(weights, self._patterns, 1)
        waves = np.exp(-2j * np.pi * (cells @ self._places.T))
        gram = waves.conj().T @ waves
        solver = np.linalg.solve(gram + RIDGE * gram.trace().real * np.eye(len(gram)), waves.conj().T)
        image = solver @ self._values
        residual = (self._values - waves @ image).ravel()
        gradients = waves @ (-2j * np.pi * self._places.T[..., None] * image)
        slopes = np.einsum("psd,dsc->psc", self._patterns, gradients)
        slopes = (slopes - waves @ (solver @ slopes)).reshape(len(slopes), -1)
        change = np.linalg.lstsq((slopes.conj() @ slopes.T).real, (slopes.conj() @ residual).real, 1e-8)[0]
        return float(np.vdot(residual, residual).real), change
