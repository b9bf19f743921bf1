"""One image's prior, carried across the frames of a group by a basis that each tile learns.

In a tile, an orthonormal matrix Q turns the T frames into T components, and each component has the prior of
a single image. Q holds the principal axes of the tile's gradients. A component that holds nothing learns a
variance near zero, pixel by pixel, and so is switched off. This is the temporal basis of Liang (ISBI 2007),
made local as in Trzasko and Manduca (ISMRM 2011), with no rank to choose.
"""

import itertools

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.kernels.shifts import neighbourhood_sum
from sparsecli.linear.frame_prior import FramePrior
from sparsecli.linear.penalties import HaarPenalty
from sparsecli.mri.image_prior import penalty_of

# A tile's side, and its border: as far as two Haar levels and a neighbourhood reach.
TILE, BORDER = 40, 4
# The pixels' own covariance, next to their gradients'. It orders the components where a tile has no edge.
PIXEL_SHARE = 0.02
# The reweightings at which a basis is learned. It must come to rest for ADMM to converge.
LEARNING_TURNS = (0, 1, 2, 3, 4, 5, 6, 8)


class JointPenalty:
    """The prior's term for images [frame, set, row, column].

    A tile keeps only its own coefficients, and none of its border's, so the frame stays tight.
    """

    def __init__(self, prior: FramePrior, shape: tuple[int, ...]) -> None:
        frames, _, *sides = shape
        self._tiles: list[tuple[tuple[slice, ...], _Tile]] = []
        # Only the Haar kernel can leave a border out. Any other prior has one basis for the whole image.
        self._border = border = BORDER if isinstance(penalty_of(prior), HaarPenalty) else 0
        edges = (np.linspace(0, side, (-(-side // TILE) if border else 1) + 1, dtype=int) for side in sides)
        for (top, bottom), (left, right) in itertools.product(*map(itertools.pairwise, edges)):
            own = np.pad(np.ones((bottom - top, right - left), np.float32), border)
            place = np.s_[:, :, top : bottom + 2 * border, left : right + 2 * border]
            self._tiles.append((place, _Tile(prior, frames, own)))

    def advance(self, estimate: Array, penalty: float, *, reweight: bool) -> Array:
        border = self._border
        padded = np.pad(estimate, [(0, 0)] * 2 + [(border, border)] * 2, "wrap")
        total = np.zeros_like(padded)
        for place, tile in self._tiles:
            total[place] += tile.advance(np.ascontiguousarray(padded[place]), penalty, reweight=reweight)
        for axis in (-1, -2) if border else ():
            lines = total.swapaxes(0, axis)
            lines[border : 2 * border] += lines[-border:]
            lines[-2 * border : -border] += lines[:border]
            total = lines[border:-border].swapaxes(0, axis)
        return np.ascontiguousarray(total)


class _Tile:
    def __init__(self, prior: FramePrior, frames: int, own: Array) -> None:
        self._penalty, self._unit = penalty_of(prior, own), prior.unit
        self._basis: Array = np.eye(frames, dtype=np.float32)
        self._turns = itertools.count()

    def advance(self, images: Array, penalty: float, *, reweight: bool) -> Array:
        if reweight and next(self._turns) in LEARNING_TURNS:
            if (basis := shared_basis(images, self._unit)) is None:
                basis = np.eye(len(images), dtype=np.float32)
            if (multiplier := self._penalty.multiplier).size:
                by_frame = multiplier.reshape(2 * len(multiplier), len(basis), -1)
                by_frame[...] = basis @ self._basis.T @ by_frame
            self._basis = basis
        components = _mixed(self._basis, images)
        return _mixed(self._basis.T, self._penalty.advance(components, penalty, reweight=reweight))


def shared_basis(images: Array, unit: float) -> Array | None:
    """The principal axes [component, frame], unless the frames as they are have the higher evidence."""
    corner = images[..., :-1, :-1]
    gradients = np.stack([images[..., 1:, :-1] - corner, images[..., :-1, 1:] - corner], axis=1)
    edges, pixels = _reals(gradients), _reals(images)
    axes: Array = np.linalg.eigh(edges @ edges.T + PIXEL_SHARE * (pixels @ pixels.T)).eigenvectors.T

    def surprise(components: Array) -> float:
        """−log evidence, up to constants, where each coefficient has its neighbourhood's variance."""
        variances = neighbourhood_sum(np.square(np.abs(components)).sum(axis=1)) / 9
        return float(np.log(variances + unit**2).mean())

    return axes if surprise(_mixed(axes, gradients)) < surprise(gradients) else None


def _mixed(matrix: Array, frames: Array) -> Array:
    return np.asarray(matrix @ _reals(frames)).view(frames.dtype).reshape(frames.shape)


def _reals(frames: Array) -> Array:
    return np.ascontiguousarray(frames).reshape(len(frames), -1).view(frames.real.dtype)
