"""Virtual coils, and what is done to coil maps [coil, set, row, column] wherever they come from."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.kernels.coils import add_combined
from sparsecli.mri.sampling import Region

# The share of the centre's signal energy that compression may discard. Time is linear in the coils kept.
DISCARDED_ENERGY = 1e-3
# A coil with less of the strongest coil's energy is dead, and would pass for a noiseless one.
DEAD_ENERGY = 1e-7
# Whitening takes no mixture of coils to be quieter than this share of the mean variance.
MIN_NOISE_SHARE = 1e-3


def live_coils(kspace: Array) -> Array:
    """Which coils hold anything."""
    energy = np.array([np.vdot(coil, coil).real for coil in kspace])
    live: Array = energy > DEAD_ENERGY * energy.max()
    return live


def whitening(covariance: Array) -> tuple[Array, Array]:
    """The matrix that makes the coils' noise equal and uncorrelated at its mean variance, and its inverse."""
    variances, vectors = np.linalg.eigh(covariance / covariance.diagonal().real.mean())
    deviations = np.sqrt(np.maximum(variances, MIN_NOISE_SHARE))
    forward, inverse = ((vectors * deviations**power) @ vectors.conj().T for power in (-1, 1))
    return forward.astype(np.complex64), inverse.astype(np.complex64)


def compression(samples: Array, noise: float, colouring: Array | None = None) -> Array:
    """The matrix [virtual coil, coil] of the principal components of samples [coil, sample].

    If they were whitened, what is discarded must also be small once `colouring` has undone that.
    """
    energy, vectors = np.linalg.eigh(samples @ samples.conj().T)
    signal = np.maximum(energy - samples.shape[1] * noise**2, 0)
    gains = [1] if colouring is None else [1, np.linalg.norm(colouring @ vectors, axis=0) ** 2]
    shares = [np.cumsum(gain * signal) for gain in gains]
    kept = max(1, *(int((share > DISCARDED_ENERGY * share[-1]).sum()) for share in shares))
    matrix: Array = vectors[:, ::-1][:, :kept].conj().T
    # An eigenvector's phase is arbitrary; fixing it keeps the image's phase independent of LAPACK.
    largest = np.take_along_axis(matrix, np.abs(matrix).argmax(axis=1)[:, None], axis=1)
    matrix *= unit_phase(largest).conj()
    return matrix


def orthonormalise(maps: Array) -> Array:
    """Make each pixel's sets orthonormal over the coils, in place, so that ‖A‖ ≤ 1. Zero stays zero."""
    for index in range(maps.shape[1]):
        current = maps[:, index]
        before = _length(current)
        for earlier in maps[:, :index].swapaxes(0, 1):
            current -= earlier * (earlier.conj() * current).sum(axis=0)
        length = _length(current) if index else before
        # What is left of a set that repeats an earlier one is rounding error.
        current *= np.divide(1, length, out=np.zeros_like(length), where=length > 1e-3 * before)
    return maps


def combined(maps: Array, coil_images: Array) -> Array:
    """mapsᴴ·coil_images, as [set, row, column]."""
    total = np.zeros(maps.shape[1:], np.complex64)
    add_combined(maps, coil_images, total)
    return total


def smooth_phase(centre: Array, region: Region, maps: Array) -> Array:
    """The phase [set, row, column] of the image of the Hann-windowed `centre`, which is k-space in `region`.

    With it absorbed into the maps the image is nearly real, which ties each sample to its mirror image.
    """
    waves = []
    for length, side in zip(maps.shape[2:], region, strict=True):
        reach = min(length // 2 - side.start + 1, side.stop - length // 2)
        frequency, position = np.arange(side.start, side.stop) - length // 2, np.arange(length) - length // 2
        window = np.where(np.abs(frequency) < reach, np.cos(np.pi / 2 * frequency / reach) ** 2, 0)
        turns = np.outer(position, frequency) / length
        waves.append((window * np.exp(2j * np.pi * turns)).astype(np.complex64))
    return unit_phase(combined(maps, waves[0] @ centre @ waves[1].T))


def unit_phase(values: Array) -> Array:
    """values/|values|, and 1 where they vanish."""
    magnitude = np.abs(values)
    phase: Array = np.divide(values, magnitude, out=np.ones_like(values), where=magnitude > 1e-30)
    return phase


def _length(vectors: Array) -> Array:
    length: Array = np.sqrt(sum(np.square(np.abs(component)) for component in vectors))
    return length
