"""Compressed sensing with several coils: the images u of a group of calibrated frames, by ADMM.

    min Σ ‖y − X·maps·u‖²/2 − log prior(u)    over the frames, with X each one's mask·FFT or NUFFT

The data term is SENSE (Pruessmann et al., Magn. Reson. Med. 42, 1999), and the prior is sparse, as in
Lustig, Donoho and Pauly (Magn. Reson. Med. 58, 2007). `image_prior.py` builds it for one frame, and
`joint_prior.py` carries it across several.
"""

import contextlib
import dataclasses
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress
from sparsecli.kernels.coils import seen_by
from sparsecli.linear.admm import LeastSquaresStep, LocalTerm, Schedule, Solution, TermMap, admm
from sparsecli.linear.frame_prior import FramePrior
from sparsecli.linear.least_squares import ExactStep, LinearisedStep
from sparsecli.mri.calibration import Calibration
from sparsecli.mri.encoding import Encoding, PhasedFourier, Sense
from sparsecli.mri.frames import Frame
from sparsecli.mri.image_prior import choose_frame, image_prior, penalty_of
from sparsecli.mri.joint_prior import JointPenalty, shared_basis

# The maps are never exact, so the misfit stays above this share of the signal however low the noise is.
MODEL_ERROR = 0.007
# ADMM's first penalty ρ, in units of the noise, where the mask leaves whole lines out. Scattered samples
# make a better conditioned problem, which a larger one solves sooner.
LINE_PENALTY, SCATTERED_PENALTY = 0.35, 0.012
# Related frames fill each other's gaps, which allows this multiple of the penalty and of the tolerance.
JOINT_HASTE = 2
# Faster growth stops the ringing sooner, and the progress with it.
PENALTY_GROWTH = 1.12
# Residuals must fall below this share of the noise, and below the cap. Less trades time for about 0.1 dB.
TOLERANCE, MAX_TOLERANCE = 0.13, 3e-3
MAX_ITERATIONS = 200
# Reweighting costs about one iteration. More often gains nothing, because the estimate needs time to follow.
REWEIGHT_EVERY = 4


@dataclass(frozen=True)
class ReconstructionSettings:
    """The user's choices."""

    prior: str = "student-t"
    wavelet: str | None = None
    weight_scale: float = 1.0
    iterations: int | None = None
    """Run exactly this many, in place of the stopping rule."""
    uncertainty: bool = False
    seed: int = 0
    is_joint: bool = True
    is_variational: bool = False
    """Whether the double loop follows, which takes each frame alone."""


@dataclass(frozen=True)
class Fit:
    """ADMM's estimate [frame, set, row, column], and the model that it belongs to."""

    frames: Sequence[Frame]
    maps: list[Array]
    """Each frame's. They may have fewer sets than the estimate."""
    is_real: bool
    """Whether they have absorbed the images' smooth phase."""
    prior: FramePrior
    solution: Solution

    def coil_images(self, index: int) -> tuple[Array, float]:
        """A frame's [virtual coil, row, column] with its measured samples put back, and their misfit."""
        maps, frame = self.maps[index], self.frames[index]
        images = seen_by(maps, self.solution.estimate[index, : maps.shape[1]])
        return images, put_back_samples(images, frame.encoding, frame.calibration)


def put_back_samples(images: Array, encoding: Encoding, calibration: Calibration) -> float:
    """Add to the coils' images what they leave of the data. Returns its size, in units of `misfit_level`."""
    energy = 0.0
    for image, samples in zip(images, encoding.data, strict=True):
        residual = samples - encoding.transform.forward(image)
        image += encoding.transform.adjoint(residual)
        energy += float(np.vdot(residual, residual).real)
    return float(np.sqrt(energy / (len(images) * encoding.total_weight))) / misfit_level(calibration)


def solve(
    frames: Sequence[Frame],
    settings: ReconstructionSettings,
    *,
    threads: int = 1,
    progress: Progress = no_progress,
) -> Fit:
    """Solve the frames together. They share a grid, a scale and a noise level."""
    encodings, shape = [frame.encoding for frame in frames], frames[0].calibration.maps.shape[2:]
    frame_spectrum = choose_frame(settings.wavelet).spectrum((shape[0], shape[1]))
    is_diagonal = all(f.encoding.spectrum is not None and (f.calibration.maps == 1).all() for f in frames)
    phases = _smooth_phases(frames)
    has_centre = bool(phases)
    # A phase between the sparsifying frame and the FFT keeps one coil's step exact only if BᵀB = I.
    is_real = has_centre and not (is_diagonal and np.ndim(frame_spectrum))
    maps = [frame.calibration.maps * (phases[at] if is_real else 1) for at, frame in enumerate(frames)]
    noise = misfit_level(frames[0].calibration) * float(np.mean([one.noise_gain for one in encodings]))
    prior = chosen_prior(settings, noise, is_real=is_real, has_centre=has_centre)

    plain = np.zeros((len(frames), max(own.shape[1] for own in maps), *shape), np.complex64)
    misfits: list[LocalTerm] = []
    for index, (encoding, own) in enumerate(zip(encodings, maps, strict=True)):
        place = index, slice(own.shape[1])
        plain[place] = encoding.plain_estimate(own)
        if not is_diagonal:
            misfits += [(term, place) for term in encoding.misfits(own, plain[place])]
    are_related = len(frames) > 1 and shared_basis(plain, noise) is not None
    start = _shared_start(encodings, maps, plain.shape) if are_related else plain
    step: LeastSquaresStep = LinearisedStep()
    if is_diagonal:
        step = ExactStep(
            PhasedFourier(np.concatenate(maps)),
            data_spectrum=np.array([[encoding.spectrum] for encoding in encodings], np.float32),
            frame_spectrum=frame_spectrum,
            back_projection=plain,
            start=start,
        )
    has_lines = encodings[0].lines is not None
    penalty = min(LINE_PENALTY * noise, SCATTERED_PENALTY) if has_lines else SCATTERED_PENALTY
    with contextlib.ExitStack() as stack:
        map_terms: TermMap = map
        if threads > 1 and misfits:
            map_terms = stack.enter_context(ThreadPoolExecutor(threads)).map
        solution = admm(
            [penalty_of(prior) if len(frames) == 1 else JointPenalty(prior, start.shape)],
            step,
            start=start,
            schedule=schedule(penalty, noise, settings, JOINT_HASTE if are_related else 1),
            local_terms=misfits,
            map_terms=map_terms,
            progress=progress,
        )
    return Fit(frames, maps, is_real, prior, solution)


def chosen_prior(
    settings: ReconstructionSettings, noise: float, *, is_real: bool, has_centre: bool = True
) -> FramePrior:
    """The prior that the user chose, at this noise."""
    return image_prior(
        choose_frame(settings.wavelet),
        settings.prior,
        noise=noise,
        weight_scale=settings.weight_scale,
        is_real=is_real,
        has_centre=has_centre,
    )


def misfit_level(calibration: Calibration) -> float:
    """The standard deviation of a sample about the model: its noise, and the error of the maps."""
    return float(np.hypot(calibration.noise, MODEL_ERROR))


def _smooth_phases(frames: Sequence[Frame]) -> list[Array]:
    """Each frame's, or the nearest one's if its centre is too small. None at all if every centre is."""
    found = (frame.encoding.smooth_phase(frame.calibration.maps) for frame in frames)
    own = {at: phase for at, phase in enumerate(found) if phase is not None}
    if not own:
        return []
    nearest = (min((abs(other - at), other) for other in own)[1] for at in range(len(frames)))
    # A neighbour may have another number of sets.
    return [np.resize(own[at], f.calibration.maps.shape[1:]) for at, f in zip(nearest, frames, strict=True)]


def _shared_start(encodings: Sequence[Encoding], maps: Sequence[Array], shape: tuple[int, ...]) -> Array:
    """Each frame's own samples, and in its gaps the others'. A first lap gathers those into one image."""
    start, shared = np.empty(shape, np.complex64), np.zeros(shape[1:], np.complex64)

    def fit_to(index: int, image: Array) -> None:
        sense, own = Sense(encodings[index].transform, maps[index]), image[: maps[index].shape[1]]
        own += sense.adjoint(encodings[index].data - sense.forward(own))

    for index in range(len(start)):
        fit_to(index, shared)
    start[...] = shared
    for index, image in enumerate(start):
        fit_to(index, image)
    return start


def schedule(penalty: float, noise: float, settings: ReconstructionSettings, haste: float) -> Schedule:
    """ADMM's penalties, from the first on, and its stopping rule."""
    automatic = Schedule(
        haste * penalty,
        MAX_ITERATIONS,
        haste * min(TOLERANCE * noise, MAX_TOLERANCE),
        growth=PENALTY_GROWTH,
        reweight_every=REWEIGHT_EVERY,
    )
    if settings.iterations is None:
        return automatic
    return dataclasses.replace(automatic, max_iterations=settings.iterations, stop_early=False)
