"""Blind deconvolution: the blur k of a picture, by maximising a variational bound on the evidence.

From coarse to fine, it takes turns between the posterior N(μ, V) of the sharp gradients and

    k = argmin over k ≥ 0 of ‖∇y − k∗μ‖² + ‖k‖²·ΣV

Each pixel's two gradients share a normal-Jeffreys prior. Without the posterior variance V the best answer
would always be no blur at all (Levin et al., CVPR 2011; Wipf and Zhang, JMLR 15, 2014).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import fft, ndimage
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from sparsecli.core.arrays import Array
from sparsecli.imaging.blur_choice import best_on_hidden_pixels
from sparsecli.imaging.blur_evidence import BlurEvidence
from sparsecli.imaging.camera import Camera, Optics
from sparsecli.linear.conjugate_gradients import conjugate_gradients

# The blur is taken to be the same everywhere, so the most detailed window of this side serves.
WINDOW = 320
# A level first settles the gradients, and then takes turns between them and the blur.
SETTLING_UPDATES, ROUNDS, UPDATES, STEPS = 8, 8, 2, 5
# The gradients' noise over the picture's. It also takes up the texture that a sparse prior cannot.
NOISE_MARGIN, MIN_GRADIENT_NOISE = 2.0, 0.015
# Below this noise the evidence would heed every ripple of the picture's own spectrum.
MIN_NOISE = 0.008
# Taps under these shares of the largest are noise: after a level, and at the end.
FAINT, FAINT_AT_LAST = 0.1, 0.03
# The prior on the taps tightens in steps, as a tight one would freeze the first guess.
SPARSITIES = (0.003, 0.007, 0.015, 0.03, 0.06)
# A picture is sharp if its edges give one tap this share. The spectrum alone takes a texture for a blur.
SHARP_EDGES = 0.145
# It is also sharp if one tap takes more than a share SHARP, under a prior this tight for each frequency
# that stands out from the noise.
SHARP_SPARSITY, SHARP = 0.045, 0.6
# That prior is hard on a winding shake. So this lead under a looser one counts too, in nats a frequency.
CLEAR_LEAD = 0.004
# The blur's error grows so many times for each unit of cosine by which the candidates differ.
DISAGREEMENT = 3.0


@dataclass(frozen=True)
class Start:
    """One way to run the search. Each fails on other pictures."""

    precision: float
    """Of the gradients, as each level starts. Started from the blurred ones, it would stay near no blur."""
    noise_factor: float


STARTS = (Start(1e4, 1.0), Start(300, 0.75))


@dataclass(frozen=True, eq=False)
class FoundBlur:
    """`blur` is None if the picture is sharp, or if it is not and no blur passed the test."""

    blur: Array | None
    is_sharp: bool
    error: float = 0.0
    """The noise that the blur's own error acts like. Undone under less, it rings."""


def find_blur(plane: Array, noise: float, size: int) -> FoundBlur:
    """The blur, at most `size` pixels across, of a grey picture of unit contrast."""
    plane = _most_detailed(plane)
    if not np.ptp(plane) or (first := _from_edges(plane, noise, size, STARTS[0])).max() > SHARP_EDGES:
        return FoundBlur(None, is_sharp=True)
    evidence = BlurEvidence(plane, noise, len(first), MIN_NOISE)
    thinner = _ever_thinner(first, evidence)
    if not _beats_no_blur(widest := next(thinner), evidence):
        return FoundBlur(None, is_sharp=True)
    candidates = [widest, *thinner]
    for start in STARTS[1:]:
        candidates += _ever_thinner(_from_edges(plane, noise, size, start), evidence)
    if (blur := best_on_hidden_pixels(plane, max(noise, MIN_NOISE), candidates)) is None:
        return FoundBlur(None, is_sharp=False)
    likeness = float(np.median([_likeness(blur, other) for other in candidates]))
    return FoundBlur(blur, is_sharp=False, error=MIN_GRADIENT_NOISE * (1 + DISAGREEMENT * (1 - likeness)))


def _likeness(blur: Array, other: Array) -> float:
    """The cosine between two blurs, at the best shift."""
    overlap = ndimage.correlate(blur, other, mode="constant").max()
    return float(overlap / np.linalg.norm(blur) / np.linalg.norm(other))


def _ever_thinner(blur: Array, evidence: BlurEvidence) -> Iterator[Array]:
    """The best blur under each prior but the first, which only settles it."""
    for number, sparsity in enumerate(SPARSITIES):
        blur = _tidied(evidence.best_near(blur, sparsity).blur, FAINT_AT_LAST)
        if number:
            yield blur


def _beats_no_blur(blur: Array, evidence: BlurEvidence) -> bool:
    def wins(sparsity: float, lead: float) -> bool:
        found, none = (
            evidence.best_near(start, sparsity) for start in (blur, np.pad([[1.0]], len(blur) // 2))
        )
        return bool((found if found.cost + lead <= none.cost else none).blur.max() <= SHARP)

    return wins(SHARP_SPARSITY * evidence.above_noise, 0) or wins(SPARSITIES[1], CLEAR_LEAD)


def _from_edges(plane: Array, noise: float, size: int, start: Start) -> Array:
    """From coarse to fine."""
    variance, blur = (
        (start.noise_factor * max(NOISE_MARGIN * noise, MIN_GRADIENT_NOISE)) ** 2,
        np.pad([[1.0]], 1),
    )
    scales = 2 ** (np.arange(-math.ceil(2 * math.log2(size / 3) - 0.5), 1) / 2)
    for level, scale in enumerate(scales):
        blur = _resized(blur, max(math.ceil(size * scale) | 1, 3), math.sqrt(2) if level else 1)
        smooth = ndimage.gaussian_filter(plane, 0.5 * math.sqrt(scale**-2 - 1))
        small = ndimage.zoom(smooth, scale, order=1, mode="reflect", grid_mode=True)
        gradients = np.array([np.diff(small, axis=0)[:, 1:], np.diff(small, axis=1)[1:]], np.float32)
        blur = _tidied(_fitted(gradients, blur, variance, start.precision), FAINT)
    return blur


def _fitted(gradients: Array, blur: Array, noise_variance: float, first_precision: float) -> Array:
    measured = np.ones((1, *gradients.shape), bool)
    (data,) = Camera(measured, Optics(blur)).pad_frames(gradients[None])
    mean, precision = data, np.full_like(data[0], first_precision)
    for updates in (SETTLING_UPDATES, *[UPDATES] * (ROUNDS - 1)):
        camera = Camera(measured, Optics(blur))
        target, energy = camera.adjoint(data[None]), float(np.sum(blur**2))
        for _ in range(updates):
            mean = _solve(camera, noise_variance * precision, energy, target, mean)
            variance = noise_variance / (energy + noise_variance * precision)
            precision = 1 / (np.mean(mean**2, axis=0) + variance)
        blur = _best_blur(data, camera.measured[0] * mean, 2 * float(camera.crop(variance[None]).sum()), blur)
    return blur


def _solve(camera: Camera, ridge: Array, energy: float, target: Array, start: Array) -> Array:
    return conjugate_gradients(
        lambda values: camera.normal(values) + ridge * values,
        target,
        start=start,
        steps=STEPS,
        precondition=partial(np.multiply, 1 / (energy + ridge)),
    ).estimate


def _best_blur(blurred: Array, sharp: Array, total_variance: float, before: Array) -> Array:
    """Minimise E‖blurred − blur∗sharp‖² over blurs without a negative tap."""
    spectrum, shape = fft.rfft2(sharp), sharp.shape[1:]
    auto, cross = (
        fft.irfft2((part * spectrum.conj()).sum(axis=0), shape).astype(float)
        for part in (spectrum, fft.rfft2(blurred))
    )
    row, column = np.indices(before.shape).reshape(2, -1) - len(before) // 2
    gram = auto[row[:, None] - row, column[:, None] - column] + total_variance * np.eye(before.size)
    root = np.linalg.cholesky(gram)
    taps = nnls(root.T, solve_triangular(root, cross[row, column], lower=True), maxiter=30 * before.size)[0]
    return np.asarray(taps.reshape(before.shape) / taps.sum()) if taps.any() else before


def _tidied(blur: Array, faint: float) -> Array:
    """Without its faint taps, and with its centre of mass in the middle."""
    blur = blur * (blur >= faint * blur.max())
    blur = ndimage.shift(blur, np.round(len(blur) // 2 - np.array(ndimage.center_of_mass(blur))), order=0)
    return np.asarray(blur / blur.sum())


def _resized(blur: Array, side: int, stretch: float) -> Array:
    places = (np.indices((side, side)) - side // 2) / stretch + len(blur) // 2
    resized = ndimage.map_coordinates(blur, places, order=1, mode="grid-constant")
    return np.asarray(resized / resized.sum())


def _most_detailed(plane: Array) -> Array:
    starts = [range(0, max(length - WINDOW, 0) + 1, WINDOW // 2) for length in plane.shape]
    windows = (plane[top : top + WINDOW, left : left + WINDOW] for top in starts[0] for left in starts[1])
    return max(
        windows, key=lambda part: min(np.var(part[4:] - part[:-4]), np.var(part[:, 4:] - part[:, :-4]))
    )
