"""Write the sample scans of head-like phantoms: undersampled with a reference, full, and beating.

Run `python sample_data/make_scan.py`. The same seed gives the same files.
"""

from pathlib import Path

import h5py
import numpy as np
from scipy import fft, ndimage

# The phantom is drawn this much finer than it is measured, so that its edges ring as real ones do.
OVERSAMPLING = 2


def smooth_field(generator: np.random.Generator, shape: tuple[int, int], width: float) -> np.ndarray:
    """Gaussian noise of unit variance, correlated over `width` of the field of view."""
    spectrum = ndimage.fourier_gaussian(fft.fft2(generator.normal(size=shape)), width * np.array(shape))
    field = fft.ifft2(spectrum).real
    return (field - field.mean()) / field.std()


def anatomy(generator: np.random.Generator, rows: np.ndarray, columns: np.ndarray, beat: float) -> np.ndarray:
    """Scalp, folded cortex, ventricles, vessels, a row of shrinking dots and a grating, all textured."""
    shape = rows.shape

    def ellipse(row: float, column: float, height: float, width: float, tilt: float = 0.0) -> np.ndarray:
        across = columns - column - tilt * (rows - row)
        return np.hypot((rows - row) / height, across / width)

    radius = ellipse(0, 0, 0.9, 0.8) + 0.008 * smooth_field(generator, shape, 0.05)
    brain = radius < 0.85
    folds = np.abs(smooth_field(generator, shape, 0.02)) + 5 * np.clip(0.68 - radius, 0, None)
    image = np.where(brain, np.select([folds < 0.14, folds < 0.6], [0.18, 0.45], 0.68), 0.0)
    image[(radius >= 0.85) & (radius < 0.93)] = 0.1
    image[(radius >= 0.93) & (radius < 1)] = 0.9
    for side in (-1, 1):
        image[ellipse(-0.08, 0.09 * side, 0.22, 0.05, -0.2 * side) < 1 + 0.6 * np.sin(np.pi * beat) ** 2] = (
            0.15
        )
    image[(np.abs(smooth_field(generator, shape, 0.07)) < 0.015) & brain] = 0.85
    for column, size in zip(np.linspace(-0.2, 0.2, 5), np.geomspace(0.035, 0.009, 5), strict=True):
        image[ellipse(0.24, column, size, size) < 1] = 1.0
    grating = ellipse(0.39, 0, 0.07, 0.2) < 1
    image[grating] = 0.68 + 0.2 * np.cos(90 * (columns + 0.6 * rows))[grating]
    return image * (
        1 + 0.04 * smooth_field(generator, shape, 0.004) + 0.05 * smooth_field(generator, shape, 0.03)
    )


def full_scan(
    shape: tuple[int, int], coils: int, *, noise: float = 0.01, seed: int = 0, beat: float = 0.0
) -> np.ndarray:
    """Centred k-space [coil, readout, phase] from a ring of coils. The brightest tissue is near 1.

    The ventricles swell and shrink as `beat` goes from 0 to 1.
    """
    generator = np.random.default_rng(seed)
    fine = [OVERSAMPLING * length for length in shape]
    rows, columns = np.meshgrid(
        *(np.linspace(-1, 1, length, endpoint=False) for length in fine), indexing="ij"
    )
    image = anatomy(generator, rows, columns, beat) * np.exp(0.5j * smooth_field(generator, rows.shape, 0.08))
    if beat:
        generator = np.random.default_rng([seed, round(1e6 * beat)])  # Each frame has its own noise.

    # A coil's field falls off as that of a wire, 1/(z − position).
    positions = 1.5 * np.exp(2j * np.pi * (np.arange(coils) + 0.25) / coils)
    plane = columns + 1j * rows
    total = np.sqrt(sum(np.abs(plane - position) ** -4 for position in positions))
    measured = tuple(slice(big // 2 - small // 2, None) for big, small in zip(fine, shape, strict=True))
    kspace = np.empty((coils, *shape), np.complex64)
    for coil, position in enumerate(positions):
        sensitivity = 1 / ((plane - position) * np.abs(plane - position) * total)
        spectrum = fft.fftshift(fft.fft2(fft.ifftshift(image * sensitivity), norm="ortho")) / OVERSAMPLING
        real, imaginary = generator.normal(scale=noise / np.sqrt(2), size=(2, *shape))
        kspace[coil] = spectrum[measured][: shape[0], : shape[1]] + real + 1j * imaginary
    return kspace


def beating_scan(shape: tuple[int, int], coils: int, frames: int, *, seed: int = 0) -> np.ndarray:
    """Full k-space [frame, coil, readout, phase] of one beat."""
    return np.stack([full_scan(shape, coils, seed=seed, beat=frame / frames) for frame in range(frames)])


def random_lines(count: int, acceleration: float, *, seed: int = 0) -> np.ndarray:
    """A mask [phase] of the central 8% of the lines, and others drawn evenly at random."""
    distance = np.abs(np.arange(count) - count // 2 + 0.25)
    rank = np.where(distance < 0.04 * count, -1, np.random.default_rng(seed).random(count))
    return np.isin(np.arange(count), np.argsort(rank)[: round(count / acceleration)])


def root_sum_of_squares(kspace: np.ndarray) -> np.ndarray:
    images = fft.fftshift(fft.ifft2(fft.ifftshift(kspace, axes=(-2, -1)), norm="ortho"), axes=(-2, -1))
    return np.linalg.norm(images, axis=-3)


def main() -> None:
    folder = Path(__file__).parent
    kspace = full_scan((256, 224), coils=8)[None]
    mask = random_lines(kspace.shape[-1], acceleration=4)
    with h5py.File(folder / "phantom.h5", "w") as file:
        file.create_dataset("kspace", data=kspace * mask, compression="gzip", chunks=kspace.shape)
        file["mask"] = mask
    with h5py.File(folder / "phantom_reference.h5", "w") as file:
        file["reconstruction_rss"] = root_sum_of_squares(kspace)
    for seed, name in enumerate(("full_train.h5", "full_test.h5"), 1):
        with h5py.File(folder / name, "w") as file:
            file["kspace"] = full_scan((112, 144), coils=4, seed=seed)[None]
    masks = np.array([random_lines(96, acceleration=6, seed=frame) for frame in range(10)])
    with h5py.File(folder / "beating.h5", "w") as file:
        kspace = beating_scan((96, 96), coils=4, frames=10) * masks[:, None, None]
        file.create_dataset("kspace", data=kspace, compression="gzip", chunks=kspace.shape)


if __name__ == "__main__":
    main()
