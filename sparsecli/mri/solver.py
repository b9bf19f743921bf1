"""Compressed sensing with several coils: the image u of a calibrated slice, by ADMM.

    min ‖y − mask·FFT·maps·u‖²/2 − log prior(u)

The data term is SENSE (Pruessmann et al., Magn. Reson. Med. 42, 1999), and the prior is sparse, as in
Lustig, Donoho and Pauly (Magn. Reson. Med. 58, 2007). `image_prior.py` builds it.
"""

import contextlib
import dataclasses
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy import fft

from sparsecli.core.arrays import Array
from sparsecli.core.progress import Progress, no_progress
from sparsecli.kernels.coils import seen_by
from sparsecli.linear.admm import LeastSquaresStep, Schedule, Solution, Term, TermMap, admm
from sparsecli.linear.frame_prior import FramePrior
from sparsecli.linear.least_squares import ExactStep, LinearisedStep, Misfit
from sparsecli.mri.calibration import Calibration
from sparsecli.mri.coils import smooth_phase
from sparsecli.mri.encoding import PhasedFourier, SampledFourier, Sense
from sparsecli.mri.image_prior import choose_frame, image_prior, penalty_of
from sparsecli.mri.sampling import has_lines
from sparsecli.mri.strips import StripMisfit

# The maps are never exact, so the misfit stays above this share of the signal however low the noise is.
MODEL_ERROR = 0.007
# ADMM's first penalty ρ, in units of the noise, where the mask leaves whole lines out. Scattered samples
# make a better conditioned problem, which a larger one solves sooner.
LINE_PENALTY, SCATTERED_PENALTY = 0.35, 0.012
# Faster growth stops the ringing sooner, and the progress with it.
PENALTY_GROWTH = 1.12
# Residuals must fall below this share of the noise, and below the cap. Less trades time for about 0.1 dB.
TOLERANCE, MAX_TOLERANCE = 0.13, 3e-3
MAX_ITERATIONS = 200
# Reweighting costs about one iteration. More often gains nothing, because the estimate needs time to follow.
REWEIGHT_EVERY = 4
# Coils in one term of the objective, which is what a thread takes at a time.
COILS_PER_TERM = 4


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


def solve(
    calibration: Calibration,
    settings: ReconstructionSettings,
    *,
    threads: int = 1,
    progress: Progress = no_progress,
) -> tuple[Array, Solution]:
    """The coil images [virtual coil, row, column] with the measured samples put back, and ADMM's record."""
    mask, frame = calibration.mask, choose_frame(settings.wavelet)
    maps, is_real = solving_maps(calibration, settings)
    fourier = SampledFourier(mask)
    data = fourier.samples(calibration.kspace)
    start = Sense(fourier, maps).adjoint(data)
    noise = misfit_level(calibration)

    terms: list[Term] = [penalty_of(slice_prior(calibration, settings, is_real=is_real))]
    step: LeastSquaresStep
    if (calibration.maps == 1).all():
        step = ExactStep(
            PhasedFourier(maps[0]),
            data_spectrum=fft.ifftshift(mask).astype(np.float32),
            frame_spectrum=frame.spectrum(mask.shape),
            back_projection=start,
            start=start,
        )
    elif fourier.has_whole_rows:
        step = LinearisedStep()
        terms.append(StripMisfit(fourier.measured, maps, data))
    else:
        step = LinearisedStep()
        terms += [Misfit(Sense(fourier, maps[block]), data[block]) for block in coil_blocks(len(maps))]
    solution = minimise(
        terms, step, start, schedule(_penalty(mask, noise), noise, settings), threads, progress
    )

    images = seen_by(maps, solution.estimate)
    for image, samples in zip(images, data, strict=True):
        image += fourier.adjoint(samples - fourier.forward(image))
    return images, solution


def solving_maps(calibration: Calibration, settings: ReconstructionSettings) -> tuple[Array, bool]:
    """The maps that the solver's images go with, and whether they have absorbed the images' smooth phase."""
    maps, frame_spectrum = calibration.maps, choose_frame(settings.wavelet).spectrum(calibration.mask.shape)
    # A phase between the frame and the FFT keeps one coil's step exact only if BᵀB = I.
    if not calibration.has_centre or (np.ndim(frame_spectrum) and (maps == 1).all()):
        return maps, False
    return maps * smooth_phase(calibration.kspace, maps, calibration.region), True


def slice_prior(calibration: Calibration, settings: ReconstructionSettings, *, is_real: bool) -> FramePrior:
    """The prior that the user chose, at this slice's noise."""
    return image_prior(
        choose_frame(settings.wavelet),
        settings.prior,
        noise=misfit_level(calibration),
        weight_scale=settings.weight_scale,
        is_real=is_real,
        has_centre=calibration.has_centre,
    )


def misfit_level(calibration: Calibration) -> float:
    """The standard deviation of a sample about the model: its noise, and the error of the maps."""
    return float(np.hypot(calibration.noise, MODEL_ERROR))


def coil_blocks(coils: int) -> list[slice]:
    """The coils of each term of the objective."""
    return [slice(first, first + COILS_PER_TERM) for first in range(0, coils, COILS_PER_TERM)]


def minimise(
    terms: list[Term], step: LeastSquaresStep, start: Array, plan: Schedule, threads: int, progress: Progress
) -> Solution:
    """Run ADMM, with the terms spread over the threads."""
    with contextlib.ExitStack() as stack:
        map_terms: TermMap = map
        if min(threads, len(terms)) > 1:
            map_terms = stack.enter_context(ThreadPoolExecutor(threads)).map
        return admm(terms, step, start=start, schedule=plan, map_terms=map_terms, progress=progress)


def schedule(penalty: float, noise: float, settings: ReconstructionSettings) -> Schedule:
    """ADMM's penalties, from the first on, and its stopping rule."""
    automatic = Schedule(
        penalty,
        MAX_ITERATIONS,
        min(TOLERANCE * noise, MAX_TOLERANCE),
        growth=PENALTY_GROWTH,
        reweight_every=REWEIGHT_EVERY,
    )
    if settings.iterations is None:
        return automatic
    return dataclasses.replace(automatic, max_iterations=settings.iterations, stop_early=False)


def _penalty(mask: Array, noise: float) -> float:
    return min(LINE_PENALTY * noise, SCATTERED_PENALTY) if has_lines(mask) else SCATTERED_PENALTY
