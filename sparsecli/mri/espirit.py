"""Coil maps from the calibration region by ESPIRiT (Uecker et al., Magn. Reson. Med. 71, 2014).

At each pixel the maps are the eigenvectors of eigenvalue 1 of the projector onto the centre's patches.
They are smooth, so the eigenproblem is solved on a coarse grid and the answer interpolated.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from sparsecli.core.arrays import Array
from sparsecli.mri.coils import orthonormalise, unit_phase

MIN_CALIBRATION_SIDE = 5
MAX_SETS = 2
# Points along each side of the coarse grid. Time grows with its square; 16 blurs small coils' maps.
GRID = 32
# Patch directions weaker than this share of the strongest are not signal. Lower follows the maps more
# closely, until noise and motion get in.
SIGNAL_THRESHOLD = 2e-5
# Some null space must remain, or every vector would pass for a map.
MAX_SIGNAL_SHARE = 0.6
# Anatomy folds over where the second eigenvalue passes this, and a second set of maps is added if it does in
# this share of the image. A needless set costs half as much time again; a missing one leaves the fold-over.
FOLDED_EIGENVALUE, FOLDED_SHARE = 0.97, 0.03


def espirit_maps(centres: Sequence[Array], shape: tuple[int, ...], noise: float) -> Array:
    """One or two orthonormal sets of maps [coil, set, row, column] from centres [coil, row, column].

    The centres may show different images, as long as the same coils saw them.
    """
    shortest = min(min(centre.shape[1:]) for centre in centres)
    kernel = 5 if shortest >= 12 else 4 if shortest >= 7 else 3
    projector = _signal_projector(centres, kernel, noise)
    values, vectors = np.linalg.eigh(_pixel_operators(projector, kernel))
    is_folded = len(projector) > 1 and (values[..., -2] > FOLDED_EIGENVALUE).mean() > FOLDED_SHARE
    coarse = vectors[..., ::-1][..., : MAX_SETS if is_folded else 1]
    coarse = (coarse * unit_phase(coarse[:, :, :1]).conj()).transpose(2, 3, 0, 1)
    maps = _interpolate(coarse.astype(np.complex64), shape)
    return orthonormalise(maps)


def _signal_projector(centres: Sequence[Array], kernel: int, noise: float) -> Array:
    """The projector onto the patches that the scan can produce, as [coil, y, x, coil, y, x]."""
    coils = len(centres[0])
    windows = (sliding_window_view(centre, (kernel, kernel), axis=(1, 2)) for centre in centres)
    blocks = [window.transpose(0, 3, 4, 1, 2).reshape(coils * kernel**2, -1) for window in windows]
    patches = np.hstack(blocks, dtype=np.complex128)
    size, count = patches.shape
    # The smaller of the two Gram matrices has the same eigenvalues.
    gram = patches @ patches.conj().T if size <= count else patches.conj().T @ patches
    energy, vectors = np.linalg.eigh(gram)
    noise_edge = noise**2 * (size**0.5 + count**0.5) ** 2  # Marchenko and Pastur's.
    above = int((energy > max(SIGNAL_THRESHOLD * energy[-1], noise_edge)).sum())
    kept = max(1, min(above, int(MAX_SIGNAL_SHARE * size)))
    basis = vectors[:, -kept:] if size <= count else np.linalg.qr(patches @ vectors[:, -kept:]).Q
    projector: Array = basis @ basis.conj().T
    return projector.reshape(2 * (coils, kernel, kernel))


def _pixel_operators(projector: Array, kernel: int) -> Array:
    """Averaged over all patches the projector is a convolution: a matrix [coil, coil] per grid point."""
    coils = len(projector)
    correlations = np.zeros((GRID, GRID, coils, coils), projector.dtype)
    offsets = np.arange(kernel)
    for row, column in np.ndindex(kernel, kernel):
        lags = np.ix_(row - offsets, column - offsets)
        correlations[lags] += projector[:, row, column].transpose(2, 3, 0, 1)
    operators: Array = fft.ifft2(correlations / kernel**2, axes=(0, 1), norm="forward")
    return operators


def _interpolate(coarse: Array, shape: tuple[int, ...]) -> Array:
    """Periodic Catmull-Rom interpolation, from a grid whose first point is the centre of the image."""
    matrices = []
    for length in shape:
        position = (np.arange(length) - length // 2) * GRID / length
        distance = np.abs((position[:, None] - np.arange(GRID) + GRID / 2) % GRID - GRID / 2)
        near, far = np.polyval([1.5, -2.5, 0, 1], distance), np.polyval([-0.5, 2.5, -4, 2], distance)
        matrices.append(np.select([distance < 1, distance < 2], [near, far]).astype(np.float32))
    fine: Array = matrices[0] @ coarse @ matrices[1].T
    return fine
