"""The levels of signal and noise in a slice, from its own samples [coil, row, column]."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.mri.fourier import root_sum_of_squares, to_image
from sparsecli.mri.sampling import CALIBRATION_SIDE, central_region

# The outermost share of the samples gives the noise. More steadies the estimate and lets more signal in.
OUTER_SHARE = 0.12
# Strips of the image whose noise is compared. Narrow ones find background more often, but scatter more.
STRIPS = 16
QUIET_SHARE = 0.15


def signal_level(kspace: Array) -> float:
    """The brightness of bright tissue: the 99th percentile of the image of the centre of k-space."""
    centre = kspace[:, *central_region(kspace.shape[1:])]
    padded = np.zeros((len(kspace), 2 * CALIBRATION_SIDE, 2 * CALIBRATION_SIDE), kspace.dtype)
    padded[:, : centre.shape[1], : centre.shape[2]] = centre  # An offset changes only the image's phase.
    image = root_sum_of_squares(to_image(padded))
    return float(np.percentile(image, 99) * np.sqrt(image.size / kspace[0].size))


def noise_level(kspace: Array, mask: Array) -> float:
    """The standard deviation σ of one complex sample.

    Even the outermost samples hold signal, but not in every mixture of coils and not everywhere in the
    image. So take a quiet mixture (the lower-quartile eigenvector of their covariance), and in its image a
    quiet strip. The strips run down the columns, along which undersampled rows alias.
    """
    radius = np.hypot(*np.meshgrid(*(np.linspace(-1, 1, n) for n in mask.shape), indexing="ij", sparse=True))
    outer = mask & (radius >= np.quantile(radius[mask], 1 - OUTER_SHARE))
    samples = kspace[:, outer]
    mixture = np.linalg.eigh(samples @ samples.conj().T).eigenvectors[:, len(kspace) // 4]
    quiet = np.zeros_like(kspace[0])
    quiet[outer] = mixture.conj() @ samples
    power = np.square(np.abs(to_image(quiet))) / outer.mean()
    # The median passes over edges. That of the power of complex Gaussian noise is σ²·ln 2.
    strips = [np.median(strip) for strip in np.array_split(power, min(STRIPS, power.shape[1]), axis=1)]
    return float(np.sqrt(np.quantile(strips, QUIET_SHARE) / np.log(2)))


def outer_samples(points: Array) -> Array:
    """Which of these positions [..., axis] lie furthest out."""
    radii = np.linalg.norm(points, axis=-1)
    # Spokes tie, but for rounding.
    return np.asarray(radii >= np.quantile(radii, 1 - OUTER_SHARE) - 1e-6 * radii.max())


def outer_noise_level(outer: Array) -> float:
    """σ from the outermost samples [coil, sample] off the grid: their size in a quiet mixture of coils."""
    exact = outer.astype(np.complex128)
    variance = float(np.linalg.eigvalsh(exact @ exact.conj().T)[len(outer) // 4]) / outer.shape[1]
    return float(np.sqrt(max(variance, 1e-14)))
