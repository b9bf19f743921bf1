"""What the benchmark of `restore` compares with. Each peer is told the true noise level, blur and shifts."""

import sys

import bm3d
import numpy as np
from scipy import fft

TV_WEIGHTS = (0.004, 0.002, 0.001, 0.0005, 0.00025)
TV_ITERATIONS, PRIMAL_STEP, DUAL_STEP = 400, 1.2, 0.04
# The unmeasured border around a blurred picture, in which its opposite edges can meet smoothly.
BORDER = 16


def one_thread():
    profile = bm3d.BM3DProfile()
    profile.num_threads = 1
    return profile


def bm3d_denoised(picture, noise):
    return (bm3d.bm3d_rgb if picture.ndim == 3 else bm3d.bm3d)(picture, noise, one_thread())


def total_variation_path(misfit_gradient, start):
    """The minimum of misfit + weight·TV for each weight, by Condat and Vũ's primal-dual iteration.

    The misfit's gradient must have a Lipschitz constant of at most 1.
    """
    picture, dual = start.astype(np.float32), np.zeros((2, *start.shape), np.float32)
    for weight in TV_WEIGHTS:
        for _ in range(TV_ITERATIONS):
            divergence = sum(part - np.roll(part, 1, axis) for axis, part in enumerate(dual))
            step = PRIMAL_STEP * (divergence - misfit_gradient(picture))
            picture, ahead = picture + step, picture + 2 * step
            dual[0, :-1] += DUAL_STEP * np.diff(ahead, axis=0)
            dual[1, :, :-1] += DUAL_STEP * np.diff(ahead, axis=1)
            dual /= np.maximum(1, np.sqrt(dual[0] ** 2 + dual[1] ** 2) / weight)
        yield picture


def deblurred(given, blur, noise):
    """Total variation at each weight, then BM3D's deblurring."""
    padded, inside = np.pad(given, BORDER, "edge").astype(np.float32), np.s_[BORDER:-BORDER, BORDER:-BORDER]
    measured = np.pad(np.ones(given.shape, bool), BORDER)
    kernel = np.zeros_like(padded)
    kernel[: len(blur), : len(blur)] = blur
    spectrum = fft.rfft2(np.roll(kernel, -(len(blur) // 2), (0, 1)))

    def filtered(picture, response):
        return fft.irfft2(fft.rfft2(picture) * response)

    def misfit_gradient(picture):
        return filtered(measured * (filtered(picture, spectrum) - padded), spectrum.conj())

    path = list(total_variation_path(misfit_gradient, padded))
    yield from (picture[inside] for picture in path)
    # BM3D takes the blur to be circular. A border that was blurred in that way spares it the ringing.
    circular = np.where(measured, padded, filtered(path[len(path) // 2], spectrum))
    np.trapz = np.trapezoid  # noqa: NPY201 (bm4d 4.2 calls it by the name that NumPy 2.4 removed)
    yield bm3d.bm3d_deblurring(circular[..., None], noise, blur, one_thread())[inside]


def fused(frames, rows, columns, start):
    """Total variation at each weight, where frame k is rows[k] @ picture @ columns[k].T plus noise."""
    frames, rows, columns = (np.asarray(array, np.float32) for array in (frames, rows, columns))
    # A product of numbers that are almost zero would be denormal, which is very slow.
    rows, columns = (np.where(np.abs(array) > 1e-6, array, 0) for array in (rows, columns))
    lipschitz = frames.size / start.size

    def misfit_gradient(picture):
        return (rows.mT @ (rows @ picture @ columns.mT - frames) @ columns).sum(axis=0) / lipschitz

    return total_variation_path(misfit_gradient, start)


if __name__ == "__main__":  # PICTURE.npy NOISE, as a process to time.
    np.save("bm3d", bm3d_denoised(np.load(sys.argv[1]), float(sys.argv[2])))
