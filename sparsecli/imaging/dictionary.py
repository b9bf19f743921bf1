"""Sparse coding of patches over an over-complete dictionary D, learned from the picture.

Each patch y takes the fewest atoms for which ‖y − Dα‖² is no more than noise (Elad and Aharon, IEEE Trans.
Image Processing 15, 2006). D is fitted by the method of optimal directions (Engan et al., ICASSP 1999).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.fft import idctn

from sparsecli.core.arrays import Array
from sparsecli.imaging.patch_prior import ROUNDS, TRAINING_PATCHES, PatchPosterior
from sparsecli.imaging.patches import Grid
from sparsecli.kernels.patches import BLOCK

ATOMS = 256
# A patch takes atoms until its residual is within a standard error of pure noise, up to a limit.
MAX_ATOMS = 20
# Patches' worth of trust in an atom as it was, which keeps a rarely used one from fitting noise.
INERTIA = 5.0


@dataclass(frozen=True, eq=False)
class Code:
    """The atoms [patch, step] that matching pursuit chose, and an orthonormal basis of their span."""

    chosen: Array
    basis: Array
    counts: Array
    residual: Array


class Dictionary:
    """A `PatchPrior`. `atoms` [atom, channel·row·column] have unit length."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self.atoms = np.empty((0, 0), np.float32)

    def learn(self, picture: Array, grid: Grid, *, noise: float, level: float) -> None:
        """The method of optimal directions: code the patches, then fit all atoms by least squares."""
        patches = grid.patches(picture)
        rounds = 1 if self.atoms.size else ROUNDS
        if not self.atoms.size:
            self.atoms = _starting_atoms(grid, self._random)
        worth_coding = np.flatnonzero(_beyond_noise(patches, level))
        for _ in range(rounds if len(worth_coding) else 0):
            sample = patches[self._random.permutation(worth_coding)[:TRAINING_PATCHES]]
            blocks = np.split(sample, range(BLOCK, len(sample), BLOCK))
            usage = sparse.vstack([self._coefficients(block, level) for block in blocks])
            inertia = INERTIA * level**2 * sample.shape[1]
            gram = (usage.T @ usage).toarray() + inertia * np.eye(ATOMS)
            self.atoms = _unit(np.linalg.solve(gram, usage.T @ sample + inertia * self.atoms))

    def shrink(
        self, picture: Array, grid: Grid, level: float, *, variances: bool
    ) -> Iterator[PatchPosterior]:
        padded, count = grid.padded(picture), len(grid.corners)
        for block in np.split(np.arange(count), range(BLOCK, count, BLOCK)):
            patches = grid.cut(padded, block)
            code, pixel_variances = pursue(patches, self.atoms, level), None
            if variances:
                # The noise along the chosen atoms stays in, and the signal along all others is lost.
                lost = (np.sum(code.residual**2, axis=1) / level**2 + code.counts + 1) / patches.shape[1] - 1
                kept = np.einsum("psd,psd->pd", code.basis, code.basis)
                pixel_variances = kept + np.maximum(lost, 0, dtype=np.float32)[:, None]
            yield PatchPosterior(block, patches - code.residual, code.counts, pixel_variances)

    def _coefficients(self, patches: Array, level: float) -> Array:
        code = pursue(patches, self.atoms, level)
        unused = np.arange(code.chosen.shape[1]) >= code.counts[:, None]
        triangle = np.triu(code.basis @ self.atoms[code.chosen].mT) + unused[:, None] * np.eye(
            unused.shape[1]
        )
        values = np.linalg.solve(triangle, code.basis @ patches[..., None])[..., 0]
        matrix: Array = sparse.csr_array(
            (values[~unused], (np.nonzero(~unused)[0], code.chosen[~unused])), (len(patches), ATOMS)
        )
        return matrix


def pursue(patches: Array, atoms: Array, level: float) -> Code:
    """Orthogonal matching pursuit of all patches at once."""
    residual, counts, active = patches.copy(), np.zeros(len(patches), int), np.arange(len(patches))
    chosen = np.zeros((len(patches), MAX_ATOMS), int)
    basis = np.zeros((len(patches), MAX_ATOMS, patches.shape[1]), patches.dtype)
    for step in range(MAX_ATOMS):
        active = active[_beyond_noise(residual[active], level)]
        if not len(active):
            break
        left, earlier = residual[active], basis[active, :step]
        chosen[active, step] = np.abs(left @ atoms.T).argmax(axis=1)
        new = atoms[chosen[active, step]]
        basis[active, step] = new = _unit(new - (new[:, None] @ earlier.mT @ earlier)[:, 0])
        residual[active] = left - new * np.vecdot(new, left)[:, None]
        counts[active] += 1
    return Code(chosen[:, : counts.max()], basis[:, : counts.max()], counts, residual)


def _beyond_noise(patches: Array, level: float) -> Array:
    return np.asarray(np.mean(patches**2, axis=1) > level**2 * (1 + (2 / patches.shape[1]) ** 0.5))


def _starting_atoms(grid: Grid, random: np.random.Generator) -> Array:
    """The cosine basis, which can code anything, and then smooth random mixtures of it."""
    shape = (grid.depth, grid.side, grid.side)
    channel, row, column = np.indices(shape).reshape(3, -1)
    varying = row + column > 0
    mixtures = (
        random.standard_normal((ATOMS, len(row))) * varying / ((1 + row + column) ** 2 * (1 + 3 * channel))
    )
    spectra = np.vstack([np.eye(len(row))[varying], mixtures])[:ATOMS]
    return _unit(idctn(spectra.reshape(-1, *shape), axes=(1, 2, 3), norm="ortho").reshape(ATOMS, -1))


def _unit(rows: Array) -> Array:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12), np.float32)
